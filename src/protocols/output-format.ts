import { isObject, type Json, type JsonObject } from '../base/json.js';

/** The parameters by which each API asks for JSON or a schema, at the top level or in an object of settings. */
const FORMAT_KEY = /^(?:(?:response|output|text)_?format|format|response_?(?:json_?)?schema|response_?mime_?type)$/i;

/** Gemini's Interactions ask for JSON as a `text` format with a MIME type. */
const isPlainText = (value: Json): boolean =>
  !value || /^text(?:\/plain)?$/.test(`${isObject(value) ? (value.mime_type ?? value.type) : value}`);

/** Whether a request's parameters require a format of the reply. */
export function requiresFormat(params: JsonObject, depth = 0): boolean {
  return Object.entries(params).some(([key, value]) =>
    FORMAT_KEY.test(key)
      ? !isPlainText(value)
      : depth === 0 && key !== 'audio' && isObject(value) && requiresFormat(value, 1),
  );
}
