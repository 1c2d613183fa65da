import { isObject, type Json, type JsonObject, obj, parseJson } from '../base/json.js';
import type { Exchange, SocketRecord } from './exchange.js';

// On a socket, a recorded frame waits for the client input that came before it. `wire.socket.after` says how much that
// is, and `wire.socket.sent` what the messages were.

/** The name by which other exchanges of its session follow one. */
export const nameOf = ({ wire, id }: Exchange): string | undefined => wire?.socket?.name ?? id;

/** An amount of a client's input, counted from where the previous request ended: messages, and bytes of audio. */
export interface Amount {
  messages: number;
  bytes: number;
}

/** The input that a frame waits for. That of the first frame is the request. */
export interface Cue extends Amount {
  frame: number;
}

/** Cues as `frame:messages+bytes`. */
export const writeCues = (cues: Cue[]): string =>
  cues.map(({ frame, messages, bytes }) => `${frame}:${messages}${bytes > 0 ? `+${bytes}` : ''}`).join(' ');

/** The cues of an exchange. */
export function cuesOf({ after = '' }: SocketRecord): [Cue, ...Cue[]] {
  const [first = { frame: 0, messages: 0, bytes: 0 }, ...rest] = Array.from(
    after.matchAll(/(\d+):(\d+)(?:\+(\d+))?/g),
    ([, frame, messages, bytes = 0]) => ({ frame: Number(frame), messages: Number(messages), bytes: Number(bytes) }),
  );
  return [first, ...rest];
}

/** What a cassette keeps of a client's message besides its content: its type, and the values that a server may echo. */
export interface Brief {
  type: string;
  values: JsonObject;
}

/** The keys of values that a client makes up or reads from its clock. A call's id is the server's. */
export const ECHOED_KEY = /^(?!call_id|previous_response_id)(?:(?:\w+_)?id|audio_end_ms)$/;

/** Those values in a message's objects, by their path. */
export function echoedIn(message: JsonObject, path = ''): JsonObject {
  const entries = Object.entries(message).flatMap(([key, value]): [string, Json][] => {
    if (isObject(value)) return key === 'session' ? [] : Object.entries(echoedIn(value, `${path}${key}.`));
    return ECHOED_KEY.test(key) && (typeof value === 'string' || typeof value === 'number')
      ? [[path + key, value]]
      : [];
  });
  return Object.fromEntries(entries);
}

/** A brief as a line of `wire.socket.sent`. */
export const writeBrief = ({ type, values }: Brief): string =>
  Object.keys(values).length > 0 ? `${type} ${JSON.stringify(values)}` : type;

/** The briefs of an exchange. */
export function briefsOf({ sent = [] }: SocketRecord): Brief[] {
  return sent.map((line) => {
    const at = line.indexOf(' {');
    return at < 0 ? { type: line, values: {} } : { type: line.slice(0, at), values: obj(parseJson(line.slice(at))) };
  });
}
