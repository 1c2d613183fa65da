import { joinChunks, textOrHex } from './encoding.js';
import type { Format } from './exchange.js';
import { at, decoded, type Field, has, json, list, text } from './field.js';
import { headerMap, joinHeaders, method, status, url } from './http.js';

/** The fixtures of nock's `back` mode, which are also what its recorder gives with `output_objects`. */
export const nockBack: Format = {
  name: 'nock-back',
  entries(root) {
    return Array.isArray(root.value) && (root.value.length === 0 || has(at(root, 0), 'scope')) ? list(root) : undefined;
  },
  read(entry) {
    const requestHeaders = headerMap(at(entry, 'reqheaders'));
    const headers = headersOf(at(entry, has(entry, 'rawHeaders') ? 'rawHeaders' : 'headers'));
    return {
      method: method(at(entry, 'method')),
      url: new URL(url(at(entry, 'scope'))).href.replace(/\/$/, '') + text(at(entry, 'path')).replace(/^\/?/, '/'),
      requestHeaders,
      requestBody: bodyOf(at(entry, 'body'), requestHeaders),
      status: has(entry, 'status') ? status(at(entry, 'status')) : 200,
      headers,
      body: responseOf(entry, headers),
    };
  },
};

/** A mapping from nock 14; before that, names and values alternate in a list. */
function headersOf(field: Field): Record<string, string> {
  if (!Array.isArray(field.value)) return headerMap(field);
  const names = list(field).filter((_, index) => index % 2 === 0);
  return joinHeaders(names.map((name, index) => [text(name), at(field, index * 2 + 1)]));
}

function responseOf(entry: Field, headers: Record<string, string>): Buffer {
  const response = at(entry, 'response');
  const chunks = 'content-encoding' in headers ? joinChunks(response.value, 'hex') : undefined;
  return (
    chunks ?? (at(entry, 'responseIsBinary').value === true ? decoded(response, 'hex') : bodyOf(response, headers))
  );
}

/** nock parses any body that is JSON. */
function bodyOf(field: Field, headers: Record<string, string>): Buffer {
  if (field.value === undefined) return Buffer.alloc(0);
  return typeof field.value === 'string' ? textOrHex(field.value, headers) : json(field);
}
