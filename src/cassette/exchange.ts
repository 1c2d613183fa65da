import type { Json, JsonObject } from '../base/json.js';
import type { Block, Usage } from '../protocols/dialect.js';

/** The cassette format that this release writes. It reads every version up to this one. */
export const FORMAT_VERSION = 2;

/** How a reply ended: whole, cleanly but `early`, with an `error` event, by a `drop`, or by the client's `abort`. */
export const ENDINGS = ['complete', 'early', 'error', 'drop', 'abort'] as const;
export type Ending = (typeof ENDINGS)[number];

/** Text, whole or as the deltas to send. */
export type Chunked = string | string[];

/** A block as people write it: one of `text`, `reasoning`, `refusal` or `tool`. */
export interface BlockSpec extends Omit<Block, 'text' | 'reasoning' | 'refusal' | 'args'> {
  text?: Chunked;
  reasoning?: Chunked;
  refusal?: Chunked;
  /** A mapping, or JSON text, whole or in fragments. */
  args?: Chunked | JsonObject;
  /** In Chat, the key that carries reasoning: `reasoning` (the default) or `reasoning_content`. */
  as?: string;
}

/** Something to go wrong with a reply. Counts are of deltas. */
export interface Fault {
  /** Kill the socket after this many. */
  drop?: number;
  /** Fall silent after this many: for `ms`, or until the client gives up. */
  stall?: number;
  ms?: number;
  /** End cleanly after this many, without the terminal event. */
  end?: number;
  /** Send an error event after this many. */
  error?: number;
  /** Send a frame that cannot be parsed after this many. */
  malformed?: number;
  /** Answer with this status. With `error`, the status that the event stands for. */
  status?: number;
  message?: string;
  /** Cut the bytes anew: inside characters, keys and separators. */
  recut?: boolean;
  /** Strike only the first this many attempts of a request. */
  times?: number;
  /** Strike at random, this share of the time (0 to 1). */
  rate?: number;
  seed?: number;
}

/** One reply as people write it, in YAML or in code. */
export interface Step extends Pick<BlockSpec, 'reasoning' | 'text' | 'tool' | 'args'> {
  /** The blocks in order, or just text. `reasoning`, `text` and `tool` on the step itself are short for blocks. */
  reply?: string | BlockSpec[];
  /** A file whose text is the reply. */
  file?: string;
  /** A body in the provider's own form, in place of `reply`. Text is sent as it is. */
  raw?: Json;
  /** An error in place of `reply`, in the provider's own form unless it has a `body`. */
  error?: { status: number; message?: string; body?: Json; requestId?: string };
  /** The response id. */
  id?: string;
  requestId?: string;
  headers?: Record<string, string>;
  finish?: string;
  /** `null` reports none. */
  usage?: Usage | null;
  end?: Ending;
  /** Milliseconds before the headers. */
  delay?: number;
  /** Milliseconds before each delta. */
  pace?: number;
  fault?: Fault;
  /** Answer every later step of the turn as well. */
  repeat?: boolean;
}

/** What a rule asks of a request. All given must hold. Text is looked for anywhere; a model must be equal. */
export interface When<Pattern = string> {
  prompt?: Pattern;
  system?: Pattern;
  transcript?: Pattern;
  model?: Pattern;
}

/** A message that is not the user's own words. It has one of the keys that have a comment. */
export interface MessageItem {
  /** What the model said earlier. */
  assistant?: string;
  /** A tool that the model called. */
  tool?: string;
  id?: string;
  args?: string;
  /** What a tool returned. */
  result?: string;
  of?: string;
  failed?: boolean;
  /** The id of a stored item that stands for a part of an earlier reply. */
  reference?: string;
  /** That a reply or a result had an `image` or a `file`. */
  attachment?: string;
  /** What an agent added to the user's words. */
  context?: string;
  /** A system message after the conversation began. */
  system?: string;
  /** Some messages of the exchange that this one continues, by their numbers: `3-14`. */
  again?: string;
}

/** A message of a conversation. The user's words are plain text. */
export type Message = string | MessageItem;

/** The shapes that a marked value may have. docs/matching.md describes each. */
export const MARK_SHAPES = ['number', 'word', 'digits', 'code'] as const;

/** Says that a value differs between runs. It is known by what it was, by the key or word before it, or by both. */
export interface Mark {
  after?: string;
  value?: string;
  shape: (typeof MARK_SHAPES)[number];
}

/** In format 1, a per-run value that a reply quotes, and where the request had it. */
export interface QuotedValue {
  value: string;
  kind: string;
  /** The part of the request: `words`, `system`, `context`, `tools`, `history`, or `result turn.step.index`. */
  in: string;
  /** The text just before it. */
  after: string;
  /** Which of that part's distinct values of its kind it was, and how many there were. */
  nth: [index: number, count: number];
  /** Digests of its surroundings: its line or JSON object, that without digits, and the text up to its neighbours. */
  around?: string;
}

/** What format 1 kept in place of the messages that it did not store. */
interface Format1Record {
  values?: QuotedValue[];
  /** Of the masked tool definitions, history, tool results, injected context and later system messages. */
  digests?: Partial<Record<'tools' | 'history' | 'results' | 'context' | 'notes', string>>;
  /** How many of the latest tool results were errors. */
  failed?: number;
}

/** The fields of a request that a cassette stores once. Each has an id, which is all that later exchanges hold. */
export const SHARED_FIELDS = ['params', 'definitions', 'system'] as const;
export type SharedField = (typeof SHARED_FIELDS)[number];

/** What a recorded request held besides its messages. */
export interface RequestRecord extends Format1Record, Partial<Record<`${SharedField}Id`, string>> {
  api?: string;
  model?: string;
  stream?: boolean;
  /** The reply that it continued by id. */
  previous?: string;
  /** Per-run values that no pattern could find again: folders, and those from `--var`. */
  vars?: Record<string, string>;
  /** A digest of the audio that the user streamed. */
  audio?: string;
  /** A digest of the reasoning that it sent back. */
  reasoning?: string;
  /** Digests of the signed reasoning that it sent back from the latest reply. */
  signatures?: string[];
  /** The provider's rules that it violated, and the warnings about its shape. Replay does not report these again. */
  violations?: string[];
  /** The names of the tools on offer. */
  tools?: string[];
  params?: JsonObject;
  /** The tools as the request defined them. */
  definitions?: Json[];
  system?: string;
  /** Where its system prompt is nearly the one that `systemId` names: each word there, and what stands for it here. */
  systemChanges?: Record<string, string>;
}

/** How an exchange stands in its WebSocket session. docs/sockets.md describes each field. */
export interface SocketRecord {
  name?: string;
  follows?: string;
  place?: string;
  sent?: string[];
  after?: string;
  pause?: number;
  close?: { code: number; reason?: string };
}

/** How a recorded reply was delivered. docs/cassettes.md describes each field. */
export interface Wire {
  at?: string;
  clock?: string;
  digest?: string;
  origin?: string;
  upstream?: string;
  via?: string;
  status?: number;
  headers?: Record<string, string>;
  framing?: string;
  socket?: SocketRecord;
  wait?: number;
  ms?: string;
  tail?: number;
  cuts?: Record<string, string>;
  order?: string;
  noise?: string;
  escapes?: string;
  spelled?: Record<string, string>;
  separator?: string;
  repeats?: string[];
  shapes?: (string | { base64: string })[];
}

/** The part of a document that says which requests it answers. */
export interface Head extends Pick<Step, 'repeat'> {
  mockllm?: number;
  /** The name by which another document continues this one. */
  ref?: string;
  /** The `ref` of the document whose messages and reply come before this one's. */
  continues?: string;
  marker?: string;
  turn?: number;
  step?: number;
  varies?: Mark[];
  /** The messages before the prompt. */
  earlier?: Message[];
  prompt?: string;
  /** The messages after it: the turn's tool rounds. */
  later?: Message[];
  /** The method, path and query of a request that is no conversation, and its body. */
  http?: string;
  body?: string;
  when?: When;
  label?: string;
  queue?: boolean;
  wire?: object;
}

/** One document of a cassette. With `wire` it is a recording; without, a hand-written reply. */
export interface Exchange extends Head, Step {
  request?: RequestRecord;
  wire?: Wire;
}
