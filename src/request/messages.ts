import { digest } from '../base/digest.js';
import { writeJson } from '../base/exact-json.js';
import { str } from '../base/json.js';
import type { Message, MessageItem } from '../cassette/exchange.js';
import type { Part } from '../protocols/dialect.js';

// A conversation as one list of messages, in a form that does not depend on how an API or an SDK spells it.

/** A piece of a conversation in the order of the request: the user's words, context or a system message, or a part. */
export type Piece = string | Pick<MessageItem, 'context' | 'system'> | Part;

const isCall = (message: Message | undefined): boolean => typeof message === 'object' && message.tool !== undefined;

/** The calls that the results after some messages would answer. */
function openCalls(messages: Message[]): MessageItem[] {
  return messages.slice(messages.findLastIndex((message) => !isCall(message)) + 1) as MessageItem[];
}

/** Results in the order of their calls, since tools that run at once finish in any order. */
function inCallOrder(results: Extract<Part, { kind: 'result' }>[], calls: MessageItem[]): MessageItem[] {
  const open = new Set(calls.keys());
  const take = (isIt: (call: MessageItem) => boolean): number | undefined => {
    for (const at of open) if (isIt(calls[at] as MessageItem) && open.delete(at)) return at;
    return undefined;
  };
  return results
    .map((result) => ({ result, call: result.id ? take(({ id }) => id === result.id) : undefined }))
    .map(({ result, call }) => ({
      result,
      call: call ?? take(({ tool }) => tool === (result.name ?? tool)) ?? calls.length,
    }))
    .sort((a, b) => a.call - b.call)
    .map(({ result, call }) => ({
      result: result.text,
      of: calls[call]?.tool ?? result.name,
      failed: result.failed || undefined,
    }));
}

/** The messages of some pieces, after those that the provider already holds. Reasoning is no part of them. */
export function messagesOf(pieces: Piece[], before: Message[]): Message[] {
  const messages = before.slice();
  let calls = openCalls(before);
  let said: Part[] = [];
  let results: Extract<Part, { kind: 'result' }>[] = [];
  let beside: MessageItem[] = [];

  function flush(): void {
    if (said.length > 0) {
      const text = said.map((part) => (part.kind === 'text' ? part.text : '')).join('');
      calls = said.flatMap((part) =>
        part.kind === 'call'
          ? {
              tool: part.name,
              id: part.id || undefined,
              args: typeof part.args === 'string' ? part.args : writeJson(part.args ?? {}),
            }
          : [],
      );
      if (text.trim()) messages.push({ assistant: text });
      messages.push(...calls);
      for (const part of said) if (part.kind === 'other') messages.push({ reference: str(part.value) });
    }
    if (results.length + beside.length > 0) messages.push(...inCallOrder(results, calls), ...beside);
    [said, results, beside] = [[], [], []];
  }

  for (const piece of pieces) {
    if (typeof piece === 'string') {
      flush();
      messages.push(piece);
    } else if (!('kind' in piece)) beside.push(piece);
    else if (piece.kind === 'result') results.push(piece);
    else if (piece.kind === 'attachment') beside.push({ attachment: piece.image ? 'image' : 'file' });
    else if (piece.kind !== 'reasoning' && (piece.kind !== 'other' || piece.value)) {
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
  /** The ids of stored items that stand for parts of it. */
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

/** Stands for the reasoning that a request sends back: its signatures, or else its plain words, which rebinding leaves alone. */
export function reasoningDigestOf(pieces: Piece[]): string | undefined {
  const told = pieces.flatMap((piece) => {
    if (typeof piece === 'string' || !('kind' in piece) || piece.kind !== 'reasoning') return [];
    return piece.signature
      ? piece.signature.slice(-40).replace(/[\W_]/g, '').slice(-24)
      : (piece.text.match(/(?<!\S)\p{Ll}+(?!\S)/gu) ?? []);
  });
  return told.length > 0 ? digest(told.join(' '), 8) : undefined;
}
