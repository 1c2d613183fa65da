import { dataText, eventIn, type Framing, utf8, type WireEvent } from './framing.js';

/** One WebSocket message. */
export interface SocketMessage {
  data: Buffer;
  binary: boolean;
}

// A frame is a message's bytes, after a word that gives its type. A text message needs that word only where it could
// not be told without: if it is empty, or itself begins like one.
const BINARY = 'binary:';
const TEXT = 'text:';

const typeOf = (text: string): string => (text.startsWith(BINARY) ? BINARY : text.startsWith(TEXT) ? TEXT : '');
const typeOfBytes = (bytes: Buffer): string => typeOf(bytes.toString('latin1', 0, BINARY.length));

/** The messages of a WebSocket. Only their take knows where each ends. */
export const messages: Framing = {
  ...utf8,
  name: 'websocket',
  contentType: 'application/json',
  split: () => [],
  payload: (text) => ({ start: typeOf(text).length, end: text.length }),
  write: dataText,
};

/** The same for a server that sends its JSON in binary messages. */
export const binaryMessages: Framing = { ...messages, write: (event) => BINARY + dataText(event) };

/** A message as a frame. */
export function frameOfMessage({ data, binary }: SocketMessage): Buffer {
  const type = binary ? BINARY : data.length === 0 || typeOfBytes(data) ? TEXT : '';
  return type ? Buffer.concat([Buffer.from(type), data]) : data;
}

/** Whether a framing is that of a WebSocket. */
export const isMessages = ({ name }: Framing): boolean => name === messages.name;

/** The message that a frame makes. In another framing that is its event's data; a comment or `[DONE]` makes none. */
export function messageOfFrame(framing: Framing, frame: Buffer): SocketMessage | undefined {
  if (isMessages(framing)) {
    const type = typeOfBytes(frame);
    return frame.length > 0 ? { data: frame.subarray(type.length), binary: type === BINARY } : undefined;
  }
  const text = framing.decode(frame) ?? '';
  const payload = framing.payload(text);
  const data = payload && text.slice(payload.start, payload.end);
  return data && data !== '[DONE]' ? { data: Buffer.from(data), binary: false } : undefined;
}

/** A socket's frame as a server-sent event, which is named after its `type`. Its text is kept, but for line breaks. */
export function asServerEvent(frame: Buffer): WireEvent {
  const text = frame.toString();
  const type = (eventIn(messages, text)?.data as { type?: unknown } | null)?.type;
  const data = text.slice(typeOf(text).length).replace(/[\r\n]+/g, ' ');
  return { name: typeof type === 'string' && /^[\w.-]+$/.test(type) ? type : undefined, data };
}
