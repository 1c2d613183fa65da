import type { IncomingHttpHeaders } from 'node:http';
import type { Json, JsonObject } from '../base/json.js';
import type { Framing, WireEvent } from '../wire/framing.js';

/** The head of a request, without any `/@name` prefix. */
export interface Route {
  path: string;
  /** The query string, without its `?`. */
  query: string;
  headers?: IncomingHttpHeaders;
}

/** A piece of a message in a request. */
export type Part =
  | { kind: 'text'; text: string }
  | Attachment
  /** It is `unchecked` in the APIs whose rules for sending reasoning back mockllm does not check. */
  | { kind: 'reasoning'; text: string; signature?: string; unchecked?: boolean }
  | { kind: 'call'; id: string; name: string; args: Json; signature?: string }
  | Result
  /** Anything else on the model's side: a provider's own tool, or the id of a stored item, which may be reasoning. */
  | { kind: 'other'; value: Json; isReasoning?: boolean };

/** Content that is not plain text. */
export interface Attachment {
  kind: 'attachment';
  /** What identifies it, however it was sent: base64, a URL or a file id. */
  data: string;
  /** What identified it in format 1, where that was something else. */
  dataInFormat1?: string;
  image: boolean;
  /** What the model reads of it, if it is a document in words. */
  text?: string;
}

/** A tool's result. The attachments in it follow it as parts. */
export interface Result {
  kind: 'result';
  /** Its call's id. APIs without ids give the call's `name`, and perhaps its `args`. */
  id: string;
  name?: string;
  args?: Json;
  text: string;
  /** The text of the documents in it. */
  documents?: string[];
  /** Set only where the API has a flag for it. */
  failed?: boolean;
}

/** A message in a request. Tool results have role `user`, whatever the API calls them. */
export interface Message {
  role: 'system' | 'user' | 'model';
  parts: Part[];
}

/** A request in terms that every API shares. */
export interface Conversation {
  model: string;
  stream: boolean;
  /** In order, the system prompt first. */
  messages: Message[];
  /** The names of the tools on offer. */
  tools: string[];
  /** Their definitions, without caching hints. */
  toolDefinitions: Json;
  /** Everything else that shapes the answer. Not the stream flag, nor ids of users, sessions or caches. */
  params: JsonObject;
  /** The id of an earlier reply whose history the provider keeps, and that this request continues. */
  previous?: string;
  /** Whether a later request may continue from this reply by its id. */
  stored?: boolean;
  /** A digest of the audio that the user has streamed since the latest reply. */
  audio?: string;
  /** Anything in the request, beyond model and stream flag, that changes what `render` writes. */
  variant?: string;
}

/** The fields of a block that hold text. */
export const BLOCK_FIELDS = [
  'reasoning',
  'text',
  'refusal',
  'tool',
  'id',
  'args',
  'signature',
  'encrypted',
  'heard',
] as const;
export type BlockField = (typeof BLOCK_FIELDS)[number];

/**
 * One thing that the model said: `text`, `reasoning`, a `refusal`, or a `tool` call with its `id` and `args` (JSON
 * text). `signature` is the provider's for the block; `encrypted` is reasoning that only the provider can read. In a voice
 * session, `heard` is the provider's transcript of what the user said.
 */
export type Block = { [Field in BlockField]?: string } & {
  /** Which of several choices it belongs to; absent for the first. */
  choice?: number;
};

/**
 * Token counts, and cost in the provider's currency. `input` includes `cached`, and `output` includes thinking. Only
 * in a recording, and in what `scan` reports for one, are they the provider's own figures, which may leave those out.
 */
export interface Usage {
  input?: number;
  output?: number;
  cached?: number;
  cost?: number;
}

/** What the model said, apart from how it was delivered. */
export interface Reply {
  blocks: Block[];
  id?: string;
  /** The finish reason, in the provider's own word. */
  finish?: string;
  usage?: Usage;
}

/** A value that belongs to the whole reply. `total` is input plus output, and is derived. */
export type ReplyField = 'id' | 'finish' | `usage.${keyof Usage}` | 'total';

/**
 * Receives a dialect's report of which values in an event carry content. A value is given as the object that holds it
 * and its key. A block is named by any string that is stable within the reply, and is created by its first value.
 * Missing, null and empty values are ignored, so a dialect need not test for them.
 */
export interface Sink {
  /** The next piece of a field. */
  piece(block: string, field: BlockField, holder: JsonObject, key: string): void;
  /** The piece just reported, repeated elsewhere in the same event. */
  echo(block: string, field: BlockField, holder: JsonObject, key: string): void;
  /** A field's whole text: its only appearance, or a snapshot of its pieces. */
  whole(block: string, field: BlockField, holder: JsonObject, key: string): void;
  /** A call's arguments, given as an object and not as text. */
  json(block: string, holder: JsonObject, key: string): void;
  /** Blocks that first appear from now on belong to this choice. */
  choice(index: number): void;
  /** A value of the whole reply. The last one reported stands. */
  meta(field: ReplyField, holder: JsonObject, key: string): void;
  /** An array or object that spells the text out another way, such as logprobs. Redaction empties it. */
  restates(holder: JsonObject, key: string): void;
  /** This event is the last that a client waits for. */
  terminal(): void;
  /** This event reports a failure. */
  error(message: string): void;
}

/** The keys that can carry reasoning in Chat: OpenRouter's, which is the default, and DeepSeek's. */
export const REASONING_KEYS = ['reasoning', 'reasoning_content'] as const;

/** A block to render, with its text, reasoning or arguments cut into the deltas to send. */
export interface DraftBlock extends Block {
  chunks: string[];
  /** The key that carries reasoning, in APIs that have several. */
  as?: string;
}

/** A reply to render afresh. */
export interface Draft extends Reply {
  blocks: DraftBlock[];
  /** Hex digits that are unique within a conversation and the same on a retry. Missing ids are made from them. */
  seed: string;
  /** The usage is a default, so it is sent only where the provider would send it unasked. */
  usageIsDefault?: boolean;
}

/** A rule of the provider's that a request breaks. */
export interface Violation {
  /** A stable name; a recording lists the rules that its own request violated. */
  rule: string;
  /** In the provider's words, naming the path in the request. */
  message: string;
  /** The provider serves the request all the same, so this is a warning. */
  tolerated?: boolean;
  /** Found by comparing the request with the stored reply that it continues. Recordings do not list these. */
  stored?: boolean;
}

/**
 * Looks up what mockllm sent in a reply that a request now sends back, by the id of that reply's first call and whether
 * it is the latest. Gives each acceptable list of digests (see `shared/signature-digests.ts`), or none if it is unknown.
 */
export type SentSignatures = (callId: string | undefined, latest: boolean) => string[][];

/** An error to put in a provider's own form. */
export interface Failure {
  status: number;
  message: string;
  requestId?: string;
}

/** A request as its dialect read it. */
export interface Reading extends Route {
  /** Present if it came over a WebSocket. */
  socket?: object;
  body: JsonObject;
  conversation: Conversation;
}

/** Everything that mockllm knows of one API. It does no I/O. */
export interface Dialect {
  /** The name in cassettes, the journal and `--upstream api=url`. */
  api: string;
  /** The provider (see `providers.ts`) whose clients speak it. */
  provider: string;
  /** Whether a POST is a conversation in this API. */
  accepts(path: string, body: JsonObject): boolean;
  read(body: JsonObject, route: Route): Conversation;
  /** The framing of a streamed reply to this request. */
  framing(route: Route & Pick<Reading, 'socket'>): Framing;
  /** Starts reading a reply. The function is given each event of a stream, or a plain body as one event. */
  scan(sink: Sink): (event: WireEvent) => void;
  /** Keys whose values are signatures, ciphertext or audio, which redaction leaves alone, and events whose `delta` is. */
  opaque: readonly string[];
  /** A reply as a complete stream. Its plain body is `assemble` of the same events. */
  render(draft: Draft, request: Reading): WireEvent[];
  /** A complete stream as the body that the provider would have sent, keeping what it does not know. */
  assemble(events: WireEvent[]): Json;
  /** A plain body as a complete stream, keeping what it does not know. */
  restream(body: JsonObject, request: Reading): WireEvent[];
  /** Whether the API's own figure for input leaves out cached tokens. */
  cachedApart?: boolean;
  /** The header that carries a request id, if it is not `x-request-id`. */
  requestIdHeader?: string;
  error(failure: Failure): { body: Json; headers?: Record<string, string> };
  /** An error in the middle of a stream, as its `index`-th event. */
  errorEvent(failure: Failure, index: number): WireEvent;
  /** Whether `conform` needs to know the signatures of its earlier replies. */
  signs?: boolean;
  /** The ids of the calls that a stored reply leaves to be answered, if its last event or plain body shows them all. */
  awaited?(last: WireEvent): string[] | undefined;
  /** The provider's rules that the request breaks. `awaited` has the call ids of the reply that it continues, if known. */
  conform?(request: Reading, sentSignatures: SentSignatures, awaited?: string[]): Violation[];
}
