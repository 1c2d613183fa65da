import { homedir, tmpdir } from 'node:os';
import { escapeRegExp } from '../base/text.js';
import { credentialsInEnvironment, credentialsInUrl } from '../secrets/credentials.js';
import { SecretPolicy } from '../secrets/policy.js';
import { isTempRoot } from './masks.js';

/** The kinds of difference that `--allow` turns into drift. */
export const ALLOWANCES = ['results', 'history', 'quotes', 'instructions'] as const;
export type Allowance = (typeof ALLOWANCES)[number];

/** What the options say about reading requests. Every pattern has the `g` flag. */
export interface MatchRules {
  marker: RegExp;
  /** The opening of a span of injected context. */
  context: RegExp;
  /** The same for only the tags of `--context`, which older recordings may hold among the user's words. */
  ownContext?: RegExp;
  masks: RegExp[];
  redact: RegExp[];
  /** The one policy of the run, which all that is compared, saved or shown goes through. */
  secrets: SecretPolicy;
  /** This run's values by name: those from `--var`, and the working, home and temp folders. */
  vars: Record<string, string>;
  allow: readonly Allowance[];
  /** How tool results are stored. */
  results: 'text' | 'digest';
  /** Read requests as they were read when format 1 was written. */
  format1?: boolean;
}

/** The options that `matchRules` reads. */
export interface RuleOptions {
  marker?: RegExp;
  context?: string[];
  mask?: RegExp[];
  redact?: RegExp[];
  var?: Record<string, string>;
  allow?: Allowance[];
  results?: MatchRules['results'];
  upstream?: string[];
  token?: string;
  /** A policy to share, in place of a new one. */
  secrets?: SecretPolicy;
  /** The user's environment, where `process.env` has dummies in place of its keys. */
  env?: NodeJS.ProcessEnv;
}

/** Tags in which agents wrap what they add to the user's messages. */
const CONTEXT_TAGS = ['system-reminder', 'environment_context', 'session_context', 'environment_details'];

/** Codex heads a project's instructions this way, and closes them with `</INSTRUCTIONS>`. */
const AGENTS_FILE = String.raw`^# AGENTS\.md instructions.*\s*<(INSTRUCTIONS)>`;

const openingOf = (tags: string[]): string =>
  `<(${tags.map((tag) => escapeRegExp(tag.replace(/^<|>$/g, ''))).join('|')})(?: [^<>]{0,200})?>`;

/** The rules that some options give. */
export function matchRules(options: RuleOptions = {}): MatchRules {
  const { context = [], redact = [], upstream = [], token = '', env = process.env } = options;
  const inUpstreams = upstream.flatMap((target) => credentialsInUrl(target.replace(/^[\w-]+=/, '')));
  return {
    marker: options.marker ?? /\bU\d+-[a-z0-9]+\b/g,
    context: new RegExp(`${openingOf([...CONTEXT_TAGS, ...context])}|${AGENTS_FILE}`, 'gm'),
    ownContext: context.length > 0 ? new RegExp(openingOf(context), 'g') : undefined,
    masks: options.mask ?? [],
    redact,
    allow: options.allow ?? [],
    results: options.results ?? 'text',
    secrets: options.secrets ?? new SecretPolicy(redact, [token, ...inUpstreams, ...credentialsInEnvironment(env)]),
    vars: { home: homedir(), project: process.cwd(), ...(!isTempRoot(tmpdir()) && { tmp: tmpdir() }), ...options.var },
  };
}
