import { dataText, type Framing, type Payload, utf8 } from './framing.js';

/** The offset after each occurrence of some bytes. */
function endsOf(body: Buffer, boundary: Buffer): number[] {
  const ends: number[] = [];
  for (let at = body.indexOf(boundary); at >= 0; at = body.indexOf(boundary, at + boundary.length))
    ends.push(at + boundary.length);
  return ends;
}

const [LINE_END, BLANK_LINE] = [Buffer.from('\n'), Buffer.from('\n\n')];
const ANY_BLANK_LINE = /(?:\r\n|\n|\r(?!\n)){2}/g;

const everything = (text: string): Payload => ({ start: 0, end: text.length });

/** Server-sent events. A line ends in CRLF, LF or CR, and a blank line ends the frame (WHATWG HTML, 9.2.5). */
export const sse: Framing = {
  ...utf8,
  name: 'sse',
  lines: true,
  contentType: 'text/event-stream; charset=utf-8',
  split: (body) =>
    body.includes(0x0d)
      ? Array.from(body.toString('latin1').matchAll(ANY_BLANK_LINE), (match) => match.index + match[0].length)
      : endsOf(body, BLANK_LINE),
  payload(text) {
    const data = /(?:^\uFEFF?|[\r\n])data: ?([^\r\n]*)/.exec(text);
    // Some providers end a stream with a JSON error that has no `data:` before it.
    if (!data) return /^\s*\{/.test(text) ? everything(text) : undefined;
    const end = data.index + data[0].length;
    const name = /(?:^\uFEFF?|[\r\n])event: ?([^\r\n]*)/.exec(text)?.[1];
    return { name, start: end - (data[1] ?? '').length, end };
  },
  write: (event) => `${event.name ? `event: ${event.name}\n` : ''}data: ${dataText(event)}\n\n`,
};

/** One JSON value on each line. */
export const ndjson: Framing = {
  ...utf8,
  name: 'ndjson',
  lines: true,
  contentType: 'application/x-ndjson',
  split: (body) => endsOf(body, LINE_END),
  payload: everything,
  write: (event) => `${dataText(event)}\n`,
};

/** A JSON array sent element by element. A frame is an element with the bracket or comma before it. */
export const jsonArray: Framing = {
  ...utf8,
  name: 'array',
  contentType: 'application/json',
  split(body) {
    const ends: number[] = [];
    let depth = 0;
    let quoted = false;
    for (let i = 0; i < body.length; i++) {
      const char = String.fromCharCode(body[i] as number);
      if (char === '"') quoted = !quoted;
      else if (quoted) i += char === '\\' ? 1 : 0;
      else if (char === '{' || char === '[') depth++;
      else if ((char === '}' || char === ']') && --depth === 1) ends.push(i + 1);
    }
    return ends;
  },
  payload(text) {
    const start = text.indexOf('{');
    return start < 0 ? undefined : { start, end: text.length };
  },
  write: (event, index) => `${index === 0 ? '[' : ',\r\n'}${dataText(event)}`,
  closing: ']',
};

/** A body that is not a stream: one frame. */
export const plain: Framing = {
  ...utf8,
  name: 'body',
  contentType: 'application/json',
  split: () => [],
  payload: everything,
  write: dataText,
};
