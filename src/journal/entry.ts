import type { Source } from '../answer/answers.js';
import type { Json } from '../base/json.js';
import type { Rebinding } from '../match/pairing.js';
import type { Usage } from '../protocols/dialect.js';

export type { Source };

/** How far an exchange has got. The client `aborted` it, or mockllm or the provider `dropped` it. */
export type State = 'started' | 'finished' | 'aborted' | 'dropped';

/** A document in a cassette. */
export interface Location {
  cassette: string;
  file: string;
  /** Absent for a recording made in this run. */
  line?: number;
}

/** The facts of an exchange that are known without parsing either body. */
export interface Outline {
  /** Counts from 1, in order of arrival. */
  id: number;
  /** When it arrived, in milliseconds since 1970. */
  time: number;
  method: string;
  /** The scheme and host at which an intercepted request was aimed. Absent for one that came by a base URL. */
  origin?: string;
  /** Without its query, which may hold a key. */
  path: string;
  /** For a message to an MCP server: the server, the method, and the tool or prompt. */
  mcp?: string;
  /** For messages on a WebSocket that ask the model nothing, their request line. The `method` there is `WS`. */
  aside?: string;
  /** The cassette that the request named. */
  cassette?: string;
  /** Absent, with `turn` and `step`, for a request that is no conversation. */
  api?: string;
  model?: string;
  stream?: boolean;
  /** The marker, or the label of the rule or directive that answered. */
  marker?: string;
  turn?: number;
  step?: number;
  source?: Source;
  /** What answered, or where it was saved. For a miss, the nearest recording. */
  recording?: Location;
  status?: number;
  state: State;
  /** Milliseconds from its arrival to its end. */
  latency?: number;
  drift: string[];
  faults: string[];
  /** How a recording was converted for this request. */
  converted?: string;
  /** The explanation of a miss or a refusal, or a remark on how the exchange ended. */
  message?: string;
}

/** One request and what was sent back, with secrets removed. */
export interface JournalEntry extends Outline {
  /** The body: parsed if it is JSON, else as text. `null` once it has been evicted to save memory. */
  request: Json;
  /** The start of the latest prompt. */
  prompt?: string;
  /** The names of the tools on offer. */
  tools: string[];
  images: number;
  /** Whether the request carried a key. */
  keySent: boolean;
  /** What was written to the client, which for an aborted stream is less than the whole reply. */
  text: string;
  reasoning: string;
  toolCalls: { id?: string; name: string; args: string }[];
  deltas: number;
  finish?: string;
  /** `null` where none was reported. */
  usage: Omit<Usage, 'cost'> | null;
  cost: number | null;
  rebindings: Rebinding[];
  /** Unknown keys and wrong types in the request. */
  warnings: string[];
}

/** The sums over all the steps of a turn, failed ones included. */
export interface TurnTotals extends Pick<JournalEntry, 'cassette' | 'marker' | 'prompt' | 'usage' | 'cost'> {
  turn: number;
  /** The ids of its exchanges. */
  exchanges: number[];
}

/** What happened in a run. */
export interface Summary {
  /** How many exchanges each source answered. */
  counts: Partial<Record<Source, number>>;
  /** Each of these lists holds the first hundred of its kind. */
  misses: string[];
  refusals: string[];
  drift: string[];
  /** Changed system prompts in conversations without a marker. They were answered, and fail the run. */
  failingDrift: string[];
  warnings: string[];
  /** What was done to cassettes, or left undone, and what could not be compared. */
  notes: string[];
  /** Broken cassettes and recordings that could not be saved. These fail any run. */
  problems: string[];
  /** The exchanges that answered nothing, as `file:line`. */
  unused: string[];
  /** The hosts that were reached without being intercepted, as `host:port`. */
  tunnelled: string[];
}
