import { writeJson } from '../base/exact-json.js';
import { canonical, parseJson, sameJson } from '../base/json.js';
import type { Message, MessageItem } from '../cassette/exchange.js';
import type { Part, Result } from '../protocols/dialect.js';

// A conversation as one list of messages, in a form that does not depend on how an API or an SDK spells it.

/** A piece of a conversation in the order of the request: the user's words, context or a system message, or a part. */
export type Piece = string | Pick<MessageItem, 'context' | 'system'> | (Part & { byModel?: boolean });

const isCall = (message: Message): message is MessageItem => typeof message === 'object' && message.tool !== undefined;

/** The calls that the results after some messages would answer. */
function openCalls(messages: Message[]): MessageItem[] {
  return messages.slice(messages.findLastIndex((message) => !isCall(message)) + 1).filter(isCall);
}

/** Removes from a set the first item that passes a test, and gives it. */
function takeFrom<T>(items: Set<T>, isIt: (item: T) => boolean): T | undefined {
  for (const item of items) if (isIt(item) && items.delete(item)) return item;
  return undefined;
}

/** The ways in which a result names its call, the surest first. Without a name, it answers the first that is open. */
const NAMES_CALL: ((result: Result, call: MessageItem) => boolean)[] = [
  (result, { id }) => result.id === id,
  ({ name, args }, call) => args !== undefined && name === call.tool && sameJson(args, parseJson(call.args ?? '')),
  ({ name }, { tool }) => name === undefined || name === tool,
];

function resultMessage({ id, text, documents = [], failed }: Result, call?: MessageItem): MessageItem {
  const result = documents.length > 0 ? [text, ...documents].filter(Boolean).join('\n') : text;
  // Where the call is not shown, as when the provider has stored it, only its id tells what the result is of.
  return { result, of: call?.tool, id: call ? undefined : id || undefined, failed: failed || undefined };
}

/** The result that answers each of the open calls, where one does. Those calls leave `open`. */
export function pairWithCalls<Call extends MessageItem>(results: Result[], open: Set<Call>): Map<Call, Result> {
  const unpaired = new Set(results);
  const answers = new Map<Call, Result>();
  for (const namesCall of NAMES_CALL)
    for (const result of unpaired) {
      const call = takeFrom(open, (one) => namesCall(result, one));
      if (call && unpaired.delete(result)) answers.set(call, result);
    }
  return answers;
}

/** Results in the order of their calls, since tools that run at once finish in any order. Those calls leave `open`. */
function inCallOrder(results: Result[], open: Set<MessageItem>): MessageItem[] {
  const calls = [...open];
  // As a rule they are in order already.
  if (results.length === calls.length && results.every(({ id }, at) => id === calls[at]?.id)) {
    open.clear();
    return results.map((result, at) => resultMessage(result, calls[at]));
  }
  const answers = pairWithCalls(results, open);
  const paired = new Set(answers.values());
  return [
    ...calls.flatMap((call) => {
      const result = answers.get(call);
      return result ? resultMessage(result, call) : [];
    }),
    ...results.flatMap((result) => (paired.has(result) ? [] : resultMessage(result))),
  ];
}

/** What stands for a part of a reply that is neither text nor a call: a stored item's id, or a provider's own tool. */
function referenceTo(part: Part): string | undefined {
  if (part.kind === 'attachment') return part.data.startsWith('{') ? part.data : part.image ? 'an image' : 'a file';
  if (part.kind !== 'other') return undefined;
  return typeof part.value === 'string' ? part.value : canonical(part.value);
}

/** A reply as messages: its text, its calls, and then the rest. */
function replyMessagesOf(parts: Part[]): MessageItem[] {
  let assistant = '';
  const calls: MessageItem[] = [];
  const references: MessageItem[] = [];
  for (const part of parts) {
    const reference = referenceTo(part);
    if (reference) references.push({ reference });
    else if (part.kind === 'text') assistant += part.text;
    else if (part.kind === 'call') {
      const args = typeof part.args === 'string' ? part.args : writeJson(part.args ?? {});
      calls.push({ tool: part.name, id: part.id || undefined, args: args || '{}' });
    }
  }
  const said: MessageItem[] = assistant.trim() ? [{ assistant }] : [];
  return said.concat(calls, references);
}

const isReasoning = (part: Part): boolean => part.kind === 'reasoning' || (part.kind === 'other' && !!part.isReasoning);

/** The messages of some pieces, after those that the provider already holds. Reasoning is no part of them. */
export function messagesOf(pieces: Piece[], before: Message[]): Message[] {
  const messages = before.slice();
  let open = new Set(openCalls(before));
  let said: Part[] = [];
  let results: Result[] = [];
  let beside: MessageItem[] = [];

  function flush(): void {
    if (said.length > 0) {
      const reply = replyMessagesOf(said);
      open = new Set(reply.filter(isCall));
      messages.push(...reply);
    }
    if (results.length > 0) messages.push(...inCallOrder(results, open));
    messages.push(...beside);
    said = [];
    results = [];
    beside = [];
  }

  for (const piece of pieces) {
    if (typeof piece === 'string') {
      flush();
      messages.push(piece);
    } else if (!('kind' in piece)) beside.push(piece);
    else if (piece.kind === 'result') results.push(piece);
    else if (piece.kind === 'attachment' && !piece.byModel) beside.push({ attachment: piece.image ? 'image' : 'file' });
    else if (!isReasoning(piece)) {
      if (results.length > 0 || said.length === 0) flush();
      said.push(piece);
    }
  }
  flush();
  return messages;
}

/** One reply of the model's as the app sends it back, with what answered its calls. */
export interface Round {
  /** How many of the user's messages come before it. */
  after: number;
  text: string;
  calls: MessageItem[];
  /** Its other parts: the ids of stored items, and the work of the provider's own tools. */
  references: string[];
  results: MessageItem[];
  attachments: number;
}

/** Some messages by who they come from. */
export interface Sorted {
  words: string[];
  rounds: Round[];
  context: string[];
  /** System messages after the conversation began. */
  notes: string[];
}

/**
 * A round's results in the order of its calls, and then those whose call is not shown, by id. Where a recorded reply
 * has been edited, a result follows its call if that was moved or renamed, and goes if that was removed.
 */
function resultsByCall({ calls, results }: Round): MessageItem[] {
  if (results.every(({ of }, at) => of !== undefined && of === calls[at]?.tool)) return results;
  const named = new Set(results.filter(({ of }) => of !== undefined));
  const paired = calls
    .map(({ tool }) => takeFrom(named, ({ of }) => of === tool))
    .flatMap((result) => result ?? takeFrom(named, () => true) ?? []);
  const byId = ({ id: one = '' }: MessageItem, { id: other = '' }: MessageItem): number =>
    one.localeCompare(other, 'en');
  return [...paired, ...results.filter(({ of }) => of === undefined).sort(byId)];
}

/** Sorts messages by who they come from. */
export function sortMessages(messages: Message[]): Sorted {
  const sorted: Sorted = { words: [], rounds: [], context: [], notes: [] };
  for (const message of messages) {
    if (typeof message === 'string') sorted.words.push(message);
    else if (message.context !== undefined) sorted.context.push(message.context);
    else if (message.system !== undefined) sorted.notes.push(message.system);
    else {
      const isReply = message.result === undefined && message.attachment === undefined;
      let round = sorted.rounds.at(-1);
      if (!round || (isReply && (round.results.length > 0 || round.after < sorted.words.length))) {
        round = { after: sorted.words.length, text: '', calls: [], references: [], results: [], attachments: 0 };
        sorted.rounds.push(round);
      }
      round.text += message.assistant ?? '';
      if (message.tool !== undefined) round.calls.push(message);
      else if (message.result !== undefined) round.results.push(message);
      else if (message.reference !== undefined) round.references.push(message.reference);
      else if (message.attachment !== undefined) round.attachments++;
    }
  }
  for (const round of sorted.rounds) round.results = resultsByCall(round);
  return sorted;
}

/** The results that the model has not yet seen. */
export function latestResults({ words, rounds }: Sorted, promptAt: number): MessageItem[] {
  const round = rounds.at(-1);
  return round && (round.after > promptAt || words.length === 0) ? round.results : [];
}

const READS_AS_ERROR =
  /^\s*(?:(?:an? )?error\b|\w*(?:Error|Exception):|Traceback|ENOENT|EACCES|\{\s*"error"\s*:\s*(?!null|false|""))|^(?:Process exited with code|Exit [Cc]ode:?) [1-9]/im;

/** How many of some results are errors. Where the API has no flag for it, a result's first lines tell. */
export function countFailed(results: MessageItem[]): number {
  return results.filter(({ failed, result = '' }) => failed || READS_AS_ERROR.test(result.slice(0, 160))).length;
}
