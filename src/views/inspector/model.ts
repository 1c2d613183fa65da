// What the server tells the page. None of it holds a secret.
import type { Json } from '../../base/json.js';
import type { Outline, State } from '../../journal/entry.js';
import type { Commands } from '../../match/commands.js';
import type { Rebinding } from '../../match/pairing.js';
import type { Usage } from '../../protocols/dialect.js';
import type { Review } from '../review.js';
import type { Saying } from '../transcript.js';

type Outlined = 'id' | 'time' | 'turn' | 'step' | 'marker' | 'model' | 'source' | 'state' | 'status' | 'latency';

/** A response that reports an `error`, or that ends `early`: without its terminal event. */
export type StreamFailure = 'error' | 'early';

/** An exchange in the list. */
export interface Row extends Pick<Outline, Outlined> {
  /** The same for every step of a turn. */
  thread: string;
  /** The cassette that it named, or else the one that answered or was written. */
  cassette?: string;
  /** The start of the prompt, or the request line. */
  title: string;
  /** The start of the reply, or why it missed or drifted. */
  gist: string;
  /** Whether a cassette answered, with a recording or a hand-written reply. */
  hit?: boolean;
  drifted?: boolean;
  /** Whether it is something on a WebSocket that asks the model nothing. */
  aside?: boolean;
  /** How a response failed although its connection ended cleanly. */
  failure?: StreamFailure;
  /** Whether the provider answered, and the exchange did not reach its cassette. */
  unsaved?: boolean;
  /** The page sets this on one that had not ended when the server fell silent. */
  lost?: boolean;
  usage?: Usage;
}

/** The run as a whole. */
export interface RunOverview {
  /** Differs between one server and the next on the same port. */
  id: string;
  version: string;
  mode: 'replay' | 'record';
  /** `null` stands for `max`. */
  speed: number | null;
  folder: string;
  /** The variables that point clients here, each with what follows the server's origin. */
  variables: Record<string, string>;
  /** The id of the oldest exchange that the journal still has; `null` if it has none. */
  oldest: number | null;
  /** Changes when the cassettes do. */
  edition: string;
  unused: number;
  /** How many misses and refusals are no longer in the journal, because it was reset or is full. */
  forgotten: number;
  problems: string[];
}

/** What has happened since the page last asked. */
export interface Update {
  run: RunOverview;
  rows: Row[];
  /** Whether newer rows are waiting. */
  more: boolean;
}

/** A frame of a response. */
export interface TimedFrame {
  /** Milliseconds after the request arrived. Absent if it was never sent. */
  at?: number;
  raw: string;
  /** What it adds to the reply: the index of a saying, and text. */
  adds?: [saying: number, text: string][];
}

/** A silence before a frame, or after the last. */
export interface Stall {
  from: number;
  to: number;
  before: number;
}

/** A response as it was delivered. */
export interface Delivery {
  status?: number;
  headers: [name: string, value: string][];
  /** What the frames that were sent say. */
  reply: Saying[];
  finish?: string;
  error?: string;
  frames: TimedFrame[];
  /** The rest of a very long stream, with the frames of each moment joined and without their `raw` text. */
  later: TimedFrame[];
  /** How many frames were sent, how many there are, and how many of those sent add to the reply. */
  sent: number;
  total: number;
  deltas: number;
  stalls: Stall[];
  /** How many seconds of audio were sent. The audio itself is a resource of its own. */
  audio?: number;
  /** When and how it ended. The page sets `unknown` if the server falls silent before that. */
  endedAt: number;
  ending: State | StreamFailure | 'unknown';
}

/** One aspect of a request, as recorded and now. */
export interface Aspect {
  name: string;
  recorded: string;
  live: string;
  /** Why the two are not shown whole. */
  note?: string;
}

/** Why a request missed or drifted, and what to do about it. */
export interface Diagnosis {
  reasons: string[];
  /** Empty where nothing like it is recorded. */
  aspects: Aspect[];
  commands: Commands;
  yaml?: string;
}

/** All of one exchange. */
export interface ExchangeDetail {
  row: Row;
  api?: string;
  /** `file:line` of what answered, of where it was saved, or for a miss of the nearest recording. */
  place?: string;
  /** Which of those it is, as the words that lead it. */
  relation: string;
  /** That recording's id among the cassettes. */
  recording?: number;
  notes: string[];
  tools: string[];
  /** Absent once the journal has evicted the bodies to save memory. */
  request?: { line: string; headers: Delivery['headers']; body: Json; transcript: Saying[] };
  delivery?: Delivery;
  diagnosis?: Diagnosis;
  rebindings: Rebinding[];
}

/** A cassette in the list. Its id and those of its exchanges stay the same as others come and go. */
export interface CassetteRow {
  id: number;
  name: string;
  file: string;
  problem?: string;
  exchanges: { id: number; line: number; title: string; turn?: number; step?: number }[];
}

/** All of one exchange in a cassette. */
export interface RecordingDetail {
  place: string;
  facts: string[];
  transcript: Saying[];
  reply: Saying[];
  /** What a hand-written exchange answers with in place of a reply: an error, or a body. */
  error?: string;
  body?: string;
  /** At the recorded pace. A hand-written reply has none. */
  delivery?: Delivery;
  yaml: string;
  problem?: string;
}

/** How a run ended. */
export interface Outcome {
  /** Absent where there was no command to pass, and nothing failed. */
  passed?: boolean;
  headline: string;
  command?: string;
  details: string[];
}

/** In a report, a string of this mark and an index stands for that entry of `texts`. */
export const SHARED = '§';

/** The path of an exchange in the journal, or in a cassette. */
export type DetailPath = `exchanges/${number}` | `recordings/${number}`;

/** What the page can load, by its path below `/__mockllm/inspector/`. */
export interface Resources {
  update: Update;
  /** Only a report has this. That of a run which never started or never ended has nothing else. */
  outcome: Outcome;
  /** The page of `mockllm diff --html` has this and nothing else. */
  review: Review;
  cassettes: CassetteRow[];
  unused: number[];
  /** By the id of each exchange in the cassettes, the words by which a search finds it. */
  words: Record<number, string>;
  [exchange: `exchanges/${number}`]: ExchangeDetail;
  [recording: `recordings/${number}`]: RecordingDetail;
  /** A WAV file, in base64. */
  [audio: `${DetailPath}/audio`]: { wav: string };
}

/** A finished run. The details of exchanges and recordings that did not fit are missing. */
export interface Report {
  resources: Partial<Resources>;
  /** Long texts, each once: an agent repeats its whole history in every request. */
  texts: string[];
}
