import * as v from 'valibot';
import { messageOf } from '../base/errors.js';
import { oneLine } from '../base/text.js';
import { flag, numeric, only, validate } from '../base/validate.js';
import { ALLOWANCES, type Allowance } from '../request/rules.js';

type OneOrMany<T> = T | T[];

/** The options of a server. Each is also a flag of the CLI and a key of `mockllm.yaml`. */
export interface MockOptions {
  /** Folders or files to serve. Recordings go into the first. */
  cassettes?: OneOrMany<string>;
  /** Default: 0, a free port. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
  /** How much faster than recorded to play; `max` drops the recorded waits. Default: 1. */
  speed?: number | 'max';
  /** Forward requests, and save them. */
  record?: boolean;
  /** Where requests that come by a base URL go: provider names, URLs, or either after `api=`. */
  upstream?: OneOrMany<string>;
  /** More hosts to intercept, each as `host` or `host=url`. With any, `env` holds the proxy's variables too. */
  intercept?: OneOrMany<string>;
  /** Refuse the hosts that are not intercepted, and fail the run. */
  offline?: boolean;
  /** While recording, serve what is already recorded without drift. */
  missing?: boolean;
  /** Serve what has changed, and write it into the recordings once `close` is told that the tests passed. */
  accept?: boolean;
  /** Serve what varies by itself, and mark it in the recordings once `close` is told that the tests passed. */
  learn?: boolean;
  /** The kinds of difference that are only drift. */
  allow?: OneOrMany<Allowance>;
  /** `digest` stores no text of tool results, and still detects a change. Default: `text`. */
  results?: 'text' | 'digest';
  /** While recording, write every new recording: even an error over a good one, or a reply that is the same. */
  force?: boolean;
  /** While recording, path prefixes to forward unrecorded. */
  passthrough?: OneOrMany<string>;
  /** The pattern of a marker in a prompt. */
  marker?: string | RegExp;
  /** More tags that hold injected context. */
  context?: OneOrMany<string>;
  /** Per-run values by name. */
  var?: Record<string, string> | string[];
  /** Patterns of more per-run values. */
  mask?: OneOrMany<string | RegExp>;
  /** Patterns of more secrets. */
  redact?: OneOrMany<string | RegExp>;
  /** Count drift, unused exchanges and request warnings as failures. */
  strict?: boolean;
  /** Refuse what the provider would refuse. Default: true. */
  conformance?: boolean;
  /** Text that answers whatever nothing else does. */
  fallback?: string;
  /** More models for the model list. */
  model?: OneOrMany<string>;
  /** Models that refuse images. */
  blind?: OneOrMany<string>;
  /** Keys that get a 401. */
  rejectKey?: OneOrMany<string>;
  /** Origins beyond loopback that browsers may call from. */
  cors?: OneOrMany<string>;
  /** What the control routes ask for. One is made up if `host` is beyond loopback. */
  token?: string;
  /** A file to which the journal is appended as JSON Lines. */
  log?: string;
  /** Load cassettes again when they change. */
  watch?: boolean;
  /** Milliseconds between a stream's last frame and its drop. Default: 100. */
  dropDelay?: number;
  /** Milliseconds that a recorded abort waits for the client to hang up. Default: 10000. */
  abortGrace?: number;
}

const text = v.pipe(v.union([v.string(), v.number()], 'expected text'), v.transform(String));

const pattern = v.pipe(
  v.union(
    [v.pipe(v.string(), v.nonEmpty('expected a regular expression')), v.instance(RegExp)],
    'expected a regular expression',
  ),
  v.rawTransform(({ dataset: { value }, addIssue, NEVER }) => {
    try {
      return new RegExp(value, `${typeof value === 'string' ? '' : value.flags.replace(/[dgy]/g, '')}dg`);
    } catch (error) {
      addIssue({ message: messageOf(error).replace(/^Invalid/, 'not a') });
      return NEVER;
    }
  }),
);

const listOf = <Output>(item: v.GenericSchema<unknown, Output>) =>
  v.optional(
    v.pipe(
      v.union([v.array(item), item], ({ issues }) => issues?.at(-1)?.message ?? ''),
      v.transform((value) => [value].flat() as Output[]),
    ),
  );

const pairs = v.pipe(
  v.array(
    v.pipe(
      v.string(),
      v.regex(/^[\w-]+=/, ({ input }) => `expected name=value, got "${oneLine(input.slice(0, 20))}"`),
    ),
  ),
  v.transform((list) =>
    Object.fromEntries(list.map((pair) => [pair.slice(0, pair.indexOf('=')), pair.slice(pair.indexOf('=') + 1)])),
  ),
);

const speed = v.pipe(
  v.union([v.string(), v.number()]),
  v.transform((value) => (value === 'max' ? Number.POSITIVE_INFINITY : Number(value))),
  v.check((value) => value > 0, 'expected a number above 0, or max'),
);

const yesNo = v.optional(flag);

/** How each option is read. The config file and the CLI add a few of their own. */
export const OPTION_ENTRIES = {
  cassettes: listOf(text),
  port: v.optional(numeric(0, 65535)),
  host: v.optional(text),
  speed: v.optional(speed),
  record: yesNo,
  upstream: listOf(text),
  intercept: listOf(text),
  offline: yesNo,
  missing: yesNo,
  accept: yesNo,
  learn: yesNo,
  allow: listOf(v.picklist(ALLOWANCES)),
  results: v.optional(v.picklist(['text', 'digest'])),
  force: yesNo,
  passthrough: listOf(v.pipe(v.string(), v.startsWith('/', 'expected a path that starts with /'))),
  marker: v.optional(pattern),
  context: listOf(text),
  var: v.optional(v.lazy((value) => (Array.isArray(value) ? pairs : v.record(v.string(), text)))),
  mask: listOf(pattern),
  redact: listOf(pattern),
  strict: yesNo,
  conformance: yesNo,
  fallback: v.optional(text),
  model: listOf(text),
  blind: listOf(text),
  rejectKey: listOf(text),
  cors: listOf(text),
  token: v.optional(text),
  log: v.optional(text),
  watch: yesNo,
  dropDelay: v.optional(numeric(0, 3_600_000)),
  abortGrace: v.optional(numeric(0, 3_600_000)),
};

const optionsSchema = only(OPTION_ENTRIES);

/** Options once checked: lists are lists, and patterns are compiled. */
export type Settings = v.InferOutput<typeof optionsSchema>;

/** Checks options. */
export function toSettings(options: MockOptions): Settings {
  return validate(optionsSchema, options);
}

/** How the fields that pick out requests are read, for faults, gates, waits and the journal. */
export const TARGET_ENTRIES = {
  marker: v.optional(v.string()),
  turn: v.optional(numeric(1)),
  step: v.optional(numeric(0)),
  cassette: v.optional(v.string()),
};

const filterSchema = only({ ...TARGET_ENTRIES, after: v.optional(numeric(0)) });

/** Checks a filter or the place of a gate. A marker alone is short for one. */
export function toFilter(given: unknown = {}): v.InferOutput<typeof filterSchema> {
  return validate(filterSchema, typeof given === 'string' ? { marker: given } : given);
}
