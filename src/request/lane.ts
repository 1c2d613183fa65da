import { isUtf8 } from 'node:buffer';
import { createHash, type Hash } from 'node:crypto';
import { digest } from '../base/digest.js';
import { parseExact, writeJson } from '../base/exact-json.js';
import { type Json, type JsonObject, obj } from '../base/json.js';
import type { Amount } from '../cassette/cues.js';
import type { ClientInput, History, Said, Sent, SocketProtocol } from '../protocols/socket.js';
import type { SocketMessage } from '../wire/messages.js';
import type { Incoming } from './call.js';

/** A client's message. In an API that mockllm does not know, its `json` is empty and its type is ''. */
export interface ClientMessage {
  raw: SocketMessage;
  json: JsonObject;
  input: ClientInput;
  /** How many bytes of audio the lane had got by the end of it. */
  offset: number;
}

/** An exchange is a reply of the model's, an aside, or the `last` input of a client that left with no answer to it. */
export type ExchangeKind = 'reply' | 'aside' | 'last';

/** The input that makes one request. */
export interface Portion extends Amount {
  received: ClientMessage[];
  /** All the input since the latest reply, this portion included. */
  sent: Sent;
  hash?: Hash;
}

/** How the request line of a `last` exchange ends. */
export const LEFT = ' (then left)';

/** Hex digits as letters. A digest in digits would be taken for a per-run id, and so never differ. */
export const inLetters = (hex: string): string =>
  hex.slice(0, 10).replace(/./g, (digit) => 'bcdfghjklmnpqrst'.charAt(Number.parseInt(digit, 16)));

/** A message of an unknown API as it is compared: JSON, text, or a digest of its bytes. */
function contentOf({ raw: { data, binary } }: ClientMessage): Json {
  const text = isUtf8(data) ? data.toString() : undefined;
  const json = text === undefined ? undefined : parseExact(text);
  if (typeof json === 'object' && json) return binary ? { binary: json } : json;
  return binary ? `[${data.length} bytes ${inLetters(digest(data))}]` : text;
}

/**
 * A run of exchanges on a socket: the client's input that no request has taken yet, and how far the run has come.
 * Record and replay both make their requests here, so a recording always matches its own request.
 */
export class Lane {
  readonly protocol?: SocketProtocol;
  readonly history?: History;
  /** The messages that are waiting, apart from audio. */
  readonly pending: ClientMessage[] = [];
  /** The name of the latest exchange. A take that needs no input is replayed only after the exchange that it followed. */
  follows = '';
  readonly #handshake: Incoming;
  readonly #audio: Buffer[] = [];
  #bytesReceived = 0;
  #bytesTaken = 0;
  /** The messages and audio of the asides since the latest reply. They are part of the next reply's request too. */
  #messagesSince: JsonObject[] = [];
  #hashSince?: Hash;
  #replies = 0;
  /** How many of those asides were caused by audio or by nothing. Their number is all that tells them apart. */
  #asides = 0;

  constructor(handshake: Incoming, protocol?: SocketProtocol, history = protocol?.history(handshake)) {
    this.#handshake = handshake;
    this.protocol = protocol;
    this.history = history;
  }

  /** Adds a client's message. */
  receive(raw: SocketMessage, json: JsonObject): ClientMessage {
    const input = this.protocol?.input(json) ?? { type: '' };
    for (const piece of input.media ?? input.attached ?? []) {
      const bytes = Buffer.from(piece, 'base64');
      this.#audio.push(bytes);
      this.#bytesReceived += bytes.length;
    }
    const received = { raw, json, input, offset: this.#bytesReceived };
    if (!input.media) this.pending.push(received);
    return received;
  }

  /** How many bytes of audio are waiting. */
  get bytes(): number {
    return this.#bytesReceived - this.#bytesTaken;
  }

  /** How many of those came before a message. */
  bytesBefore({ offset }: ClientMessage): number {
    return Math.max(0, offset - this.#bytesTaken);
  }

  /** Whether any of a message is still waiting. */
  isWaiting(received: ClientMessage): boolean {
    return received.input.media ? this.bytesBefore(received) > 0 : this.pending.includes(received);
  }

  /** Whether there has been any audio since the latest reply was asked for. */
  get hasAudio(): boolean {
    return this.bytes > 0 || this.#hashSince !== undefined;
  }

  /** Names the lane's position in its session. Only recordings that were made at the same place can answer its input. */
  get place(): string {
    return this.protocol ? `${this.protocol.dialect.api} ${this.#replies}.${this.#asides}` : this.follows;
  }

  /** The first of the waiting input. It changes nothing. Audio has one digest however it was cut. */
  peek({ messages, bytes }: Amount): Portion {
    const received = this.pending.slice(0, messages);
    const hash = this.#hashSince?.copy() ?? (bytes > 0 ? createHash('sha256') : undefined);
    for (let at = 0, left = bytes; left > 0; at++) {
      const chunk = (this.#audio[at] as Buffer).subarray(0, left);
      hash?.update(chunk);
      left -= chunk.length;
    }
    const audio = hash && inLetters(hash.copy().digest('hex'));
    const sent = { messages: this.#messagesSince.concat(received.map(({ json }) => json)), audio };
    return { messages, bytes, received, sent, hash };
  }

  /** Removes a portion from what is waiting. */
  take({ messages, bytes }: Portion): void {
    this.pending.splice(0, messages);
    this.#bytesTaken += bytes;
    let [whole, left] = [0, bytes];
    for (; (this.#audio[whole]?.length ?? Infinity) <= left; whole++) left -= (this.#audio[whole] as Buffer).length;
    this.#audio.splice(0, whole);
    if (this.#audio[0]) this.#audio[0] = this.#audio[0].subarray(left);
  }

  /** The request that a portion makes. */
  requestOf(portion: Portion, kind: ExchangeKind): Incoming {
    const { received, sent } = portion;
    const api = this.protocol?.dialect.api;
    // How much audio a client sends before it leaves is a matter of timing.
    const body = this.history?.request(kind === 'last' ? { messages: sent.messages } : sent);
    const contents = body ? [body] : received.map(contentOf);
    const content = contents.length === 1 ? contents[0] : contents;
    const bytes = Buffer.from(typeof content === 'string' ? content : writeJson(content));
    const socket = { api, line: kind === 'reply' ? undefined : this.#lineOf(portion, kind) };
    return { ...this.#handshake, socket, bytes };
  }

  #lineOf({ received, bytes }: Portion, kind: ExchangeKind): string {
    const types = received.map(({ input }) => input.type);
    if (kind === 'aside' && (bytes > 0 || types.length === 0))
      types.push(`${bytes > 0 ? 'audio' : 'silence'} ${this.#asides + 1}`);
    const cause = this.protocol ? types.join(', ') : `after ${this.follows}`;
    return `WS ${this.#handshake.path} ${cause}`.trim() + (kind === 'last' ? LEFT : '');
  }

  /** Adds an exchange to the history once its take has ended. A reply that `failed` does not count, so it can be retried. */
  settle(portion: Portion, kind: ExchangeKind, said: Said, { isLive = false, failed = false } = {}): void {
    const isAside = kind !== 'reply';
    this.history?.add(portion.sent, failed ? { blocks: [], events: () => [] } : said, { isAside, isLive });
    if (!isAside) {
      [this.#messagesSince, this.#hashSince] = [[], undefined];
      if (!failed) [this.#replies, this.#asides] = [this.#replies + 1, 0];
    } else if (this.protocol) {
      this.#messagesSince = this.protocol.isStateless ? [] : portion.sent.messages;
      this.#hashSince = portion.hash;
      if (portion.bytes > 0 || portion.messages === 0) this.#asides++;
    }
  }
}

/** A message's JSON object, or an empty one. */
export const jsonOfMessage = ({ data }: SocketMessage): JsonObject => obj(parseExact(data.toString()));
