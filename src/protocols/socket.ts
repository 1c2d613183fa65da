import type { JsonObject } from '../base/json.js';
import type { WireEvent } from '../wire/framing.js';
import type { Block, Dialect, Route } from './dialect.js';

// What mockllm knows of an API that is spoken over a WebSocket. A session is a run of exchanges. One in which the model
// is asked, or speaks, is a *reply*. Any other, such as the server's answer to a change of settings, is an *aside*.

/** What a client's message is. */
export interface ClientInput {
  type: string;
  /** Base64 pieces of a stream of audio or video. Such a message counts only by these bytes. */
  media?: string[];
  /** Audio inside any other message, which counts as if it had been streamed just before. */
  attached?: string[];
  /** It asks the model for a reply. */
  asks?: boolean;
  /** It is a whole request, which has no bearing on a reply that is under way. */
  standsAlone?: boolean;
  /** It says that the user has finished speaking. */
  endsSpeech?: boolean;
  /** It changes the session's settings. */
  configures?: boolean;
}

/** What a server's message means for the exchange that it is in. */
export interface ServerRole {
  /** It answers the handshake, whatever the client has sent since. */
  greets?: boolean;
  /** It says that speech has begun or ended. */
  hears?: boolean;
  /** The reply that it begins or goes on with, and the one that it ends. */
  opens?: string;
  closes?: string;
  /** It may also come just after the end of its reply, unless a message that `interrupts` has cut that short. */
  trails?: boolean;
  interrupts?: boolean;
}

/** What the client has sent since the latest reply. */
export interface Sent {
  messages: JsonObject[];
  /** A digest of its audio, if there is any. */
  audio?: string;
}

/** What the server said in a take. */
export interface Said {
  blocks: Block[];
  events(): WireEvent[];
}

/** What the provider remembers of a session. With it, each request is whole, as one over HTTP is. */
export interface History {
  /** The body of the request that some input makes, for the dialect to read. It changes nothing. */
  request(sent: Sent): JsonObject;
  /** Notes a reply, or with `isAside` another take. `isLive` says that the provider sent it on this very socket. */
  add(sent: Sent, said: Said, how: { isAside: boolean; isLive: boolean }): void;
  /** The messages that bring a new connection to where the latest reply left this one. */
  resume(): JsonObject[];
  /** What the provider must be sent in place of a message, where that names a reply which only a cassette holds. */
  restate?(message: JsonObject): JsonObject | undefined;
  /** Whether the server would reply by itself once the user falls silent. */
  detectsSpeech(sent: Sent): boolean;
}

/** An error as a provider's HTTP API would send it. */
export interface SocketFailure {
  status: number;
  error: JsonObject;
}

/** One API on a WebSocket. It does no I/O. */
export interface SocketProtocol {
  dialect: Dialect;
  accepts(path: string): boolean;
  input(message: JsonObject): ClientInput;
  role(event: JsonObject): ServerRole;
  history(route: Route): History;
  /** A request holds all its settings, so any connection could answer it, and nothing follows the end of a reply. */
  isStateless?: boolean;
  /** The key under which a message names one of several runs of exchanges that share the socket. */
  laneKey?: string;
  /** What a server says first, where no recording does. `request` is that of no input. */
  greeting?(request: JsonObject): JsonObject[];
  /** How a server answers a message that asks for no reply. `request` includes that message, and `id` is for new things. */
  acknowledge(message: JsonObject, request: JsonObject, id: string): JsonObject[];
  /** How a server ends a reply that this message interrupts, if it does. `events` are those that it has sent. */
  interrupt?(message: JsonObject, events: WireEvent[]): JsonObject[] | undefined;
  errorMessage(failure: SocketFailure): JsonObject;
  /** The server closes the socket after any error. */
  closesOnError?: boolean;
  /** The audio in a server's message, as base64, and the media type of that or of what follows, if it names one. */
  audioIn?(event: JsonObject): { data?: string; format?: string }[];
}
