import { digest } from '../base/digest.js';
import { str } from '../base/json.js';
import type { Conversation, Message, Part } from '../protocols/dialect.js';
import { textOf } from '../protocols/shared/parts.js';
import type { MatchRules } from './rules.js';

/** A tool's result. */
export interface Result {
  /** `turn.step.index`: the same in every run of a conversation. */
  at: string;
  text: string;
  failed?: boolean;
}

/** How far a conversation has come. It is all that a request which continues a stored reply needs of the past. */
export interface ConversationState {
  /** The user's messages, the latest prompt among them. Attachments appear as digests. */
  words: string[];
  /** The index of the latest prompt in `words`; -1 where the user has said nothing. */
  promptAt: number;
  marker?: string;
  /** Every marker in the words. */
  markers: string[];
  turn: number;
  step: number;
  /** Whether the model has called a tool and not yet replied to its result. */
  inRound: boolean;
  /** Injected context and tool results, where per-run values are looked for. */
  context: string[];
  results: Result[];
  /** Whether its past was read from a cassette, and so holds the recorded run's values and not this run's. */
  recalled?: boolean;
}

/** Where a request stands in its conversation, and what else it holds. */
export interface Position extends ConversationState {
  system: string;
  /** System messages after the conversation began. */
  notes: string[];
  /** What the model said, and attachments sent inside tool rounds. */
  history: Part[];
  /** How many of `context` and `results` came from a stored reply, and not from this request. */
  inherited: { context: number; results: number };
  images: number;
}

const START: ConversationState = {
  words: [],
  promptAt: -1,
  markers: [],
  turn: 0,
  step: 0,
  inRound: false,
  context: [],
  results: [],
};

/** Text without the context injected into it, which goes to `context`. */
function stripContext(text: string, opening: RegExp, context: string[]): string {
  if (!text.includes('</')) return text.trim();
  const unclosed = new Set<string>();
  let said = '';
  let at = 0;
  for (const match of text.matchAll(opening)) {
    const closing = `</${match[1] ?? match[2]}>`;
    if (match.index < at || unclosed.has(closing)) continue;
    const end = text.indexOf(closing, match.index);
    if (end < 0) unclosed.add(closing);
    else {
      said += text.slice(at, match.index);
      at = end + closing.length;
      context.push(text.slice(match.index, at));
    }
  }
  return (said + text.slice(at)).trim();
}

/** A prompt's marker: the one it starts with, or else its last. One that is new comes before one that it quotes. */
function markerOf(text: string, found: string[], seen: Set<string>): string | undefined {
  const fresh = found.filter((marker) => !seen.has(marker));
  const choices = fresh.length > 0 ? fresh : found;
  return choices.find((marker) => text.startsWith(marker)) ?? choices.at(-1);
}

function addWords(position: Position, text: string, rules: MatchRules, seen: Set<string>): void {
  const found = text.match(rules.marker)?.filter(Boolean) ?? [];
  const marker = found.length > 0 ? markerOf(text, found, seen) : undefined;
  const isNew = marker !== undefined && !seen.has(marker);
  for (const one of found) seen.add(one);
  position.words.push(text);
  if (position.inRound && !isNew) return;
  // Messages in a row are one turn, unless each has a marker of its own.
  const sameTurn = position.turn > 0 && position.step === 0 && !(isNew && position.marker);
  position.promptAt = position.words.length - 1;
  position.marker = sameTurn ? (marker ?? position.marker) : marker;
  position.turn += sameTurn ? 0 : 1;
  position.step = 0;
  position.inRound = false;
}

/** The port in the address of an attachment that a test serves itself. */
const LOOPBACK_PORT = /^(.{0,40}\/\/(?:localhost|127\.0\.0\.1)):\d+/;

/** What a user-role message says, once results and context are taken out. `calls` are the latest reply's, by id. */
function readUserMessage(position: Position, { parts }: Message, rules: MatchRules, calls: string[]): string {
  for (const part of parts) {
    if (part.kind !== 'result') continue;
    // Tools that run at once finish in any order, so a result is numbered after its call where that is known.
    const call = part.id ? calls.indexOf(part.id) : -1;
    if (call >= 0) calls[call] = '';
    const index = call >= 0 ? call : latestResults(position).length;
    position.results.push({ at: `${position.turn}.${position.step}.${index}`, text: part.text, failed: part.failed });
    position.inRound = true;
  }
  let said = '';
  for (const part of parts) {
    let text = '';
    if (part.kind === 'text') text = stripContext(part.text, rules.context, position.context);
    else if (part.kind === 'other') position.context.push(str(part.value));
    else if (part.kind === 'attachment') {
      if (part.image) position.images++;
      if (position.inRound) position.history.push(part);
      else text = `[${part.image ? 'image' : 'attachment'} ${digest(part.data.replace(LOOPBACK_PORT, '$1'))}]`;
    }
    if (text) said = said ? `${said}\n${text}` : text;
  }
  return said;
}

/** The position of a request. Record and replay both use it, so a recording always matches its own request. */
export function positionOf(
  { messages }: Pick<Conversation, 'messages'>,
  rules: MatchRules,
  from: ConversationState = START,
): Position {
  const position: Position = {
    words: from.words.slice(),
    promptAt: from.promptAt,
    marker: from.marker,
    markers: from.markers,
    turn: from.turn,
    step: from.step,
    inRound: from.inRound,
    context: from.context.slice(),
    results: from.results.slice(),
    recalled: from.recalled,
    system: '',
    notes: [],
    history: [],
    inherited: { context: from.context.length, results: from.results.length },
    images: 0,
  };
  const seen = new Set(from.markers);
  let calls: string[] = [];
  let last: Message['role'] = 'system';
  for (const message of messages) {
    if (message.role === 'system') {
      const text = textOf(message.parts);
      if (!text) continue;
      if (last !== 'system' && position.system)
        position.notes.push(stripContext(text, rules.context, position.context));
      else position.system = position.system ? `${position.system}\n${text}` : text;
      continue;
    }
    if (message.role === 'user') {
      const said = readUserMessage(position, message, rules, calls);
      if (said) addWords(position, said, rules, seen);
    } else {
      if (last !== 'model') {
        position.step++;
        calls = [];
      }
      for (const part of message.parts) {
        position.history.push(part);
        if (part.kind === 'call') calls.push(part.id);
      }
      position.inRound = calls.length > 0;
    }
    last = message.role;
  }
  position.turn ||= 1;
  position.markers = [...seen];
  return position;
}

/** The progress of a conversation once the model has replied at a position. */
export function stateAfter(
  { words, promptAt, marker, markers, turn, step, context, results, recalled }: Omit<ConversationState, 'inRound'>,
  calls: boolean,
): ConversationState {
  return { words, promptAt, marker, markers, turn, step: step + 1, inRound: calls, context, results, recalled };
}

/** The latest prompt. */
export function promptOf({ words, promptAt }: ConversationState): string {
  return words[promptAt] ?? '';
}

/** The results that the model has not yet seen. */
export function latestResults({ results, turn, step }: ConversationState): Result[] {
  const round = `${turn}.${step}.`;
  return results.slice(results.findLastIndex(({ at }) => !at.startsWith(round)) + 1);
}

const READS_AS_ERROR =
  /^\s*(?:(?:an? )?error\b|\w*(?:Error|Exception):|Traceback|ENOENT|EACCES|\{\s*"error"\s*:\s*(?!null|false|""))|^(?:Process exited with code|Exit [Cc]ode:?) [1-9]/im;

/** How many of the latest results are errors. Where the API has no flag for it, a result's first lines tell. */
export function failedResults(position: ConversationState): number {
  return latestResults(position).filter(({ failed, text }) => failed || READS_AS_ERROR.test(text.slice(0, 160))).length;
}
