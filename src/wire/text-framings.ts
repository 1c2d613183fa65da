import { dataText, type Framing, type Payload, utf8 } from './framing.js';

function endsOf(body: Buffer, boundary: RegExp): number[] {
  const text = body.toString('latin1');
  const ends: number[] = [];
  while (boundary.test(text)) ends.push(boundary.lastIndex);
  return ends;
}

const everything = (text: string): Payload => ({ start: 0, end: text.length });

/** Server-sent events. A line ends in CRLF, LF or CR, and a blank line ends the frame (WHATWG HTML, 9.2.5). */
export const sse: Framing = {
  ...utf8,
  name: 'sse',
  lines: true,
  contentType: 'text/event-stream; charset=utf-8',
  split: (body) => endsOf(body, body.includes(0x0d) ? /(?:\r\n|\n|\r(?!\n)){2}/g : /\n\n/g),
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
  split: (body) => endsOf(body, /\n/g),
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
