import { reboundRecording } from '../../answer/take-renderer.js';
import { digest } from '../../base/digest.js';
import { canonical, type Json } from '../../base/json.js';
import { lazy } from '../../base/lazy.js';
import { groupBy } from '../../base/lists.js';
import type { Entry } from '../../cassette/entry.js';
import type { Exchange, Message } from '../../cassette/exchange.js';
import { isWords, messagesIn } from '../../cassette/messages.js';
import { openRecording, replyOf } from '../../cassette/recording.js';
import type { Rebinder } from '../../match/rebind.js';
import { contentOf, type ResponseContent } from '../../record/response.js';
import { looksGenerated } from '../../request/ids.js';
import type { PartChange } from '../../views/review.js';
import { withoutDigests } from '../../views/transcript.js';

// An exchange as named pieces of text, with none of its ids or timing.

/** One such piece, such as the system prompt or a call to a tool. */
export interface Part extends Pick<PartChange, 'about' | 'part'> {
  text: string;
}

function partsOf(about: Part['about'], texts: [part: string, text: Json][]): Part[] {
  return texts.flatMap(([part, text]) =>
    text === undefined ? [] : { about, part, text: typeof text === 'string' ? withoutDigests(text) : canonical(text) },
  );
}

function nameOf(message: Message): [part: string, text?: string] {
  if (isWords(message)) return ['user', message];
  const { assistant, tool, args, result, of = 'a tool', failed, attachment, system, again } = message;
  if (result !== undefined) return [`the ${failed ? 'error' : 'result'} of ${of}`, result];
  if (tool !== undefined) return [`earlier call to ${tool}`, args];
  if (assistant !== undefined) return ['earlier reply', assistant];
  if (again !== undefined) return ['earlier messages', again];
  return attachment === undefined ? ['system message', system] : ['attachment', attachment];
}

/** What a request showed the model, without what the exchange that it continues has shown already. */
export function shownParts(entry: Entry): Part[] {
  const { request = {}, body, when, varies } = entry.cassette.links.withShared(entry.document);
  const { request: before = {} } = entry.cassette.links.parentOf(entry)?.exchange ?? {};
  const isNew = (key: keyof typeof request): boolean =>
    canonical(request[key] as Json) !== canonical(before[key] as Json);
  const definitions = request.definitions?.map(canonical) ?? request.tools;
  return partsOf('shown', [
    ['model', isNew('model') ? request.model : undefined],
    ['parameters', isNew('params') ? request.params : undefined],
    ['tools', isNew('definitions') ? definitions?.join('\n') : undefined],
    ['system prompt', isNew('system') ? request.system : undefined],
    ...messagesIn(entry.document).map((message) => nameOf(message) as [string, Json]),
    ['body', body],
    ['when', when as Json],
    ['per-run values', varies as Json],
  ]);
}

/** Whether an exchange's words are in its `reply`, and not only in its frames. */
export const isModelReply = ({ reply, http }: Exchange): boolean => reply !== undefined && http === undefined;

/** An exchange's answer. */
export interface Answer {
  parts: Part[];
  /** What its frames hold besides the parts. It is read on demand, since that parses every frame. */
  content(): ResponseContent | undefined;
}

/** Reads an exchange's answer, with the values that a rebinder puts in. */
export function answerOf(exchange: Exchange, rebinder?: Rebinder): Answer {
  const { wire, raw, error, file, finish, end = 'complete', fault, delay, pace, repeat, headers } = exchange;
  const opened = wire && openRecording(exchange, wire);
  const recording = opened && rebinder ? reboundRecording(opened, rebinder) : opened;
  const parts = (recording?.reply ?? replyOf(exchange)).blocks.flatMap((block) => {
    const { tool, args, text, id: _id, signature: _signature, encrypted: _encrypted, choice, ...others } = block;
    const named = (part: string): string => (choice ? `${part}, choice ${choice + 1}` : part);
    if (tool !== undefined) return partsOf('called', [[named(`call to ${tool}`), args || '{}']]);
    const said = Object.entries({ ...others, reply: text });
    return partsOf(
      'said',
      said.map(([kind, words]) => [named(kind), words]),
    );
  });
  const status = wire?.status === 200 ? undefined : wire?.status;
  const outcome = [status && `status ${status}`, finish, end !== 'complete' && `ended: ${end}`].filter(Boolean);
  const played = canonical({ fault: fault as Json, delay, pace, repeat, headers });
  return {
    parts: [
      ...parts,
      ...partsOf('said', Object.entries({ raw, error, file })),
      ...partsOf('outcome', [
        ['outcome', outcome.join(', ') || undefined],
        ['playback', played === '{}' ? undefined : played],
      ]),
    ],
    content: lazy(() => recording && contentOf(recording)),
  };
}

/** A longer value, such as audio or a vector, is shown by its start. Its digest still tells it from another. */
const LONGEST_VALUE = 2000;

/** What a response holds at some paths, or at all of them, a line for each. */
export function describeContent({ values, ids, isReply }: ResponseContent, paths?: string[]): string {
  const names = isReply ? [] : [...ids].filter(([, all]) => paths ?? !all.some(looksGenerated));
  const all = new Map([...names.map(([path, some]) => [path, some.join('\n')] as const), ...values]);
  const lines = (paths ?? [...all.keys()]).flatMap((path) => {
    const value = all.get(path);
    if (value === undefined) return [];
    const isLong = value.length > LONGEST_VALUE && !/\s/.test(value.slice(0, LONGEST_VALUE));
    const shown = isLong ? `${value.slice(0, 60)}… [${value.length} characters, digest ${digest(value, 6)}]` : value;
    return path ? `${path}: ${shown}` : shown;
  });
  return lines.join('\n');
}

/** Every part of an exchange, in the order in which it happened. */
export function allParts(entry: Entry): Part[] {
  const { exchange } = entry;
  const { parts, content: read } = answerOf(exchange);
  const content = isModelReply(exchange) ? undefined : read();
  const response = content?.isReply === false ? describeContent(content) : '';
  return [...shownParts(entry), ...partsOf('said', [['response', response || undefined]]), ...parts];
}

/** The parts that differ between two lists. Those of one name are compared in their order. */
export function changedParts(before: Part[], after: Part[]): PartChange[] {
  const [was, is] = [groupBy(before, ({ part }) => part), groupBy(after, ({ part }) => part)];
  return [...new Set([...before, ...after].map(({ part }) => part))].flatMap((part) => {
    const [olds = [], news = []] = [was.get(part), is.get(part)];
    const longer = olds.length > news.length ? olds : news;
    return longer.flatMap(({ about }, at) =>
      olds[at]?.text === news[at]?.text
        ? []
        : { about, part, before: olds[at]?.text ?? '', after: news[at]?.text ?? '' },
    );
  });
}
