import { digest } from '../base/digest.js';
import { str } from '../base/json.js';
import type { Message as ShownMessage } from '../cassette/exchange.js';
import type { Attachment, Conversation, Message } from '../protocols/dialect.js';
import { textOf } from '../protocols/shared/parts.js';
import { stripContext } from './context.js';
import { UUID } from './masks.js';
import type { Piece } from './messages.js';
import type { MatchRules } from './rules.js';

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
  /** The messages that the provider already holds, and that the request does not repeat. */
  held: ShownMessage[];
  /** Whether its past was read from a cassette, and so holds the recorded run's values and not this run's. */
  recalled?: boolean;
}

/** Where a request stands in its conversation, and what else it holds. */
export interface Position extends ConversationState {
  system: string;
  /** All but the system prompt, in order. */
  pieces: Piece[];
  images: number;
}

const START: ConversationState = {
  words: [],
  promptAt: -1,
  markers: [],
  turn: 0,
  step: 0,
  inRound: false,
  held: [],
};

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
  position.pieces.push(text);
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

/** What stands for an attachment among the user's words. A UUID in its name or address is left readable, to be paired. */
function describeAttachment({ data, dataInFormat1 = data, image }: Attachment, rules: MatchRules): string {
  const content = (rules.format1 ? dataInFormat1 : data).replace(LOOPBACK_PORT, '$1');
  const uuids = (!rules.format1 && content.includes('-') && content.match(UUID)) || [];
  const name = digest(uuids.length > 0 ? content.replace(UUID, '') : content);
  return [`[${image ? 'image' : 'attachment'} ${name}]`, ...uuids].join(' ');
}

/** What a user-role message says, once results and context are taken out. */
function readUserMessage(position: Position, { parts }: Message, rules: MatchRules): string {
  const { pieces } = position;
  for (const part of parts) {
    if (part.kind !== 'result') continue;
    pieces.push(part);
    position.inRound = true;
  }
  let said = '';
  for (const part of parts) {
    let text = '';
    if (part.kind === 'text') text = stripContext(part.text, rules.context, pieces);
    else if (part.kind === 'other') pieces.push({ context: str(part.value) });
    else if (part.kind === 'attachment') {
      if (part.image) position.images++;
      if (position.inRound) pieces.push(part);
      else text = describeAttachment(part, rules);
    }
    if (text) said = said ? `${said}\n${text}` : text;
  }
  // A tag may open in one part and close in another.
  if (rules.ownContext) said = stripContext(said, rules.ownContext, pieces);
  return rules.format1 || !said.includes('\r') ? said : said.replace(/\r\n?/g, '\n');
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
    held: from.held,
    recalled: from.recalled,
    system: '',
    pieces: [],
    images: 0,
  };
  const seen = new Set(from.markers);
  let last: Message['role'] = 'system';
  for (const message of messages) {
    if (message.role === 'system') {
      const text = textOf(message.parts);
      if (!text) continue;
      if (last !== 'system' && position.system)
        position.pieces.push({ system: stripContext(text, rules.context, position.pieces) });
      else position.system = position.system ? `${position.system}\n${text}` : text;
      continue;
    }
    if (message.role === 'user') {
      const said = readUserMessage(position, message, rules);
      if (said) addWords(position, said, rules, seen);
    } else {
      if (last !== 'model') {
        position.step++;
        position.inRound = false;
      }
      for (const part of message.parts) {
        position.pieces.push(part.kind === 'attachment' ? { ...part, byModel: true } : part);
        position.inRound ||= part.kind === 'call';
      }
    }
    last = message.role;
  }
  position.turn ||= 1;
  position.markers = [...seen];
  return position;
}

/** The state of a conversation once the model has replied. `held` are its messages, that reply's included. */
export function stateAfter(
  { words, promptAt, marker, markers, turn, step, recalled }: Omit<ConversationState, 'inRound' | 'held'>,
  held: ShownMessage[],
): ConversationState {
  const last = held.at(-1);
  const inRound = typeof last === 'object' && last.tool !== undefined;
  return { words, promptAt, marker, markers, turn, step: step + 1, inRound, held, recalled };
}

/** The latest prompt. */
export function promptOf({ words, promptAt }: ConversationState): string {
  return words[promptAt] ?? '';
}
