import { isUtf8 } from 'node:buffer';
import { awsEvents } from '../../wire/aws-framing.js';
import { dataText, type Framing } from '../../wire/framing.js';
import type { Dialect } from '../dialect.js';

const PATH = /\/model\/(.+)\/(converse|invoke)(-stream|-with-response-stream)?$/;

/** What a Bedrock path says: the operation, the model and whether to stream. */
export function readPath(path: string): { operation?: string; model: string; stream: boolean } {
  const [, model = '', operation, stream] = PATH.exec(path) ?? [];
  return { operation, model: model.replace(/%3A/gi, ':').replace(/%2F/gi, '/'), stream: stream !== undefined };
}

const EXCEPTIONS: Record<number, string> = {
  401: 'UnrecognizedClientException',
  403: 'AccessDeniedException',
  404: 'ResourceNotFoundException',
  408: 'ModelTimeoutException',
  424: 'ModelErrorException',
  429: 'ThrottlingException',
  503: 'ServiceUnavailableException',
};

/** A stream has fewer exceptions than a response. */
const STREAM_EXCEPTIONS: Record<number, string> = {
  424: 'modelStreamErrorException',
  429: 'throttlingException',
  503: 'serviceUnavailableException',
};

const exception = (status: number): string =>
  EXCEPTIONS[status] ?? (status >= 500 ? 'InternalServerException' : 'ValidationException');

/** Bedrock's errors, whatever the model. */
export const bedrockErrors: Pick<Dialect, 'provider' | 'requestIdHeader' | 'error' | 'errorEvent'> = {
  provider: 'bedrock',
  requestIdHeader: 'x-amzn-requestid',
  error: ({ status, message }) => ({ body: { message }, headers: { 'x-amzn-errortype': exception(status) } }),
  errorEvent: ({ status, message }) => ({
    name: STREAM_EXCEPTIONS[status] ?? (status >= 500 ? 'internalServerException' : 'validationException'),
    data: { message },
    error: true,
  }),
};

const OPENING = '\n\n{"bytes":';
const CLOSING = /(?:,"p":"\w*")?\}$/;

/** Where the model's own JSON lies in a chunk's text. */
function innerSpan(text: string): { start: number; end: number } | undefined {
  const start = text.indexOf(OPENING) + OPENING.length;
  return start >= OPENING.length && text[start] === '{' ? { start, end: text.search(CLOSING) } : undefined;
}

/** InvokeModel's stream: AWS events that each hold the model's own event as base64. Its text form has that decoded. */
export const awsChunks: Framing = {
  ...awsEvents,
  name: 'aws-chunks',
  decode(frame) {
    const text = awsEvents.decode(frame)?.replace(/(?<=\n\n\{"bytes":)"([^"]*)"/, (quoted, base64: string) => {
      const inner = Buffer.from(base64, 'base64');
      return isUtf8(inner) ? inner.toString() : quoted;
    });
    return text !== undefined && this.encode(text).equals(frame) ? text : undefined;
  },
  encode(text) {
    const span = innerSpan(text);
    if (!span) return awsEvents.encode(text);
    const base64 = Buffer.from(text.slice(span.start, span.end)).toString('base64');
    return awsEvents.encode(`${text.slice(0, span.start)}"${base64}"${text.slice(span.end)}`);
  },
  payload: (text) => innerSpan(text) ?? awsEvents.payload(text),
  write: (event, index) =>
    awsEvents.write(event.error ? event : { name: 'chunk', data: `{"bytes":${dataText(event)}}` }, index),
};
