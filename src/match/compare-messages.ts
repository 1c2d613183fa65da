import { isObject, parseJson } from '../base/json.js';
import type { MessageItem } from '../cassette/exchange.js';
import { withoutDoubtfulKeys } from '../request/http-words.js';
import { nounOf } from '../request/ids.js';
import type { Round } from '../request/messages.js';
import type { Part } from './aligner.js';
import type { Sides } from './compare-settings.js';

// Compares the messages of two requests in order, so that a pair found in one holds for those after it.

const REPLY: Part = { kind: 'history', outcome: 'miss', part: "the model's earlier reply", source: 'history' };

const describeCall = ({ tool, args }: MessageItem): string => `${tool} ${args}`;

const describeRound = ({ text, calls, references }: Round): string =>
  [text, ...calls.map(describeCall), ...references].filter(Boolean).join('\n');

/** For each recorded call, the live call that it is, or nothing if the two replies call other tools. */
function pairCalls({ aligner, redactor }: Sides, was: MessageItem[], is: MessageItem[]): number[] | undefined {
  const open = [...is.keys()];
  const take = (call: MessageItem, exactly: boolean): number | undefined => {
    const isIt = ({ tool = '', args = '' }: MessageItem): boolean =>
      (tool === call.tool || redactor.text(tool) === call.tool) &&
      (!exactly ||
        was.length === 1 ||
        args === call.args ||
        aligner.align(call.args ?? '', args, REPLY).changes.length === 0);
    const at = open.findIndex((live) => isIt(is[live] as MessageItem));
    return at < 0 ? undefined : open.splice(at, 1)[0];
  };
  const order = was.map((call) => take(call, true)).map((live, at) => live ?? take(was[at] as MessageItem, false));
  return open.length > 0 || order.includes(undefined) ? undefined : (order as number[]);
}

/** A result without the object, or the list of one, that some APIs want around it. */
function unwrapped(result: string): string {
  const parsed = parseJson(result);
  const json = Array.isArray(parsed) && parsed.length === 1 ? parsed[0] : parsed;
  const { name: _, ...rest } = isObject(json) ? json : {};
  const [only, other] = Object.entries(rest);
  if (!only || other || !/^(?:content|output|result)$/.test(only[0])) return result;
  return typeof only[1] === 'string' ? only[1] : JSON.stringify(only[1]);
}

function compareResult(sides: Sides, was: MessageItem, is: MessageItem, call?: MessageItem): void {
  const { aligner, recorded, live } = sides;
  if (was.result === is.result && was.failed === is.failed) return;
  const sameApi = recorded.api === live.api;
  const owner = nounOf(was.of ?? '');
  const part: Part = {
    kind: 'results',
    outcome: 'miss',
    part: `the result of ${was.of ?? 'a tool'}`,
    source: 'data',
    owner,
  };
  const [before = '', now = ''] = [was, is].map(({ result = '' }) => (sameApi ? result : unwrapped(result)));
  if (sameApi && was.failed !== is.failed) {
    aligner.differ({ ...part, part: `${part.part}, ${is.failed ? 'now' : 'no longer'} an error` }, [before, now]);
    aligner.changes.push({ recorded: before, live: now });
    return;
  }
  // An id that was asked for is no new one, so a result with another is about something else.
  for (const pair of aligner.text(before, now, part)) {
    const wasAskedFor =
      aligner.stillUses(pair, call?.args ?? '', owner) || live.words.some((text) => aligner.stillUses(pair, text));
    if (wasAskedFor) aligner.contradiction(pair, part);
  }
}

function compareRound(sides: Sides, was: Round, is: Round): void {
  const { aligner, recorded, live } = sides;
  // Clients join the parts of a reply in their own ways, and another API has other stored items.
  if (was.text !== is.text && was.text.replace(/\s+/g, '') !== is.text.replace(/\s+/g, ''))
    aligner.text(was.text.trim(), is.text.trim(), REPLY);
  if (recorded.api === live.api) aligner.text(was.references.join(' '), is.references.join(' '), REPLY);
  const order = pairCalls(sides, was.calls, is.calls);
  if (!order)
    aligner.differ(
      { ...REPLY, part: "the model's earlier calls" },
      [was, is].map(({ calls }) => calls.map(describeCall).join('\n')) as [string, string],
    );
  order?.forEach((at, nth) => {
    const [before = {}, now = {}] = [was.calls[nth], is.calls[at]];
    if (before.args !== now.args)
      aligner.text(before.args ?? '', now.args ?? '', {
        ...REPLY,
        part: `the model's call to ${before.tool}`,
        owner: nounOf(before.tool ?? ''),
      });
    // The ids show which of several recordings gave the reply that this request answers.
    if (before.id !== now.id)
      aligner.differences.push({ kind: 'unnoticed', outcome: 'hit', part: 'call id', recorded: '', live: '' });
  });
  const results: Omit<Part, 'source'> = { kind: 'results', outcome: 'miss', part: 'the tool results' };
  if (was.results.length !== is.results.length) {
    const whole = [was, is].map((round) => round.results.map(({ result }) => result).join('\n')) as [string, string];
    aligner.differ(
      { ...results, part: `the tool results (${was.results.length} recorded, ${is.results.length} now)` },
      whole,
    );
    aligner.changes.push({ recorded: whole[0], live: whole[1] });
  } else
    was.results.forEach((result, nth) => {
      const at = (order?.length === was.results.length ? order[nth] : nth) ?? nth;
      compareResult(sides, result, is.results[at] as MessageItem, is.calls[at]);
    });
  if (was.attachments !== is.attachments)
    aligner.differ({ ...results, part: 'the attachments of a reply or its results' }, [
      `${was.attachments}`,
      `${is.attachments}`,
    ]);
}

function compareWords({ aligner, recorded, live }: Sides, at: number): void {
  const [stored = '', is = ''] = [recorded.words[at], live.words[at]];
  if (stored === is) return;
  const isHttp = live.http !== undefined;
  const isBody = isHttp && at === 1 && live.sorted.words.length === 0;
  // A value that may have been a credential is absent from a request with a dummy.
  const [was = ''] = isHttp && !/(key|token)=/i.test(is) ? withoutDoubtfulKeys([stored]) : [stored];
  const part = isBody ? 'body' : isHttp && at === 0 ? 'request line' : `user message ${at + Number(!isHttp)}`;
  aligner.text(was, is, { kind: 'words', outcome: 'miss', part, source: isBody ? 'body' : 'words' });
}

/** Compares the user's words, and with `replies` also the model's earlier replies and the tools' results. */
export function compareMessages(sides: Sides, replies: boolean): void {
  const { aligner, recorded, live } = sides;
  const count = Math.max(recorded.words.length, live.words.length);
  // Where the history has been compacted, only the latest turn can be set against the recording.
  const isCompacted = recorded.words.length !== live.words.length;
  const [before = [], now = []] = replies
    ? [recorded, live].map(({ sorted, promptAt }) =>
        sorted.rounds.filter(({ after }) => !isCompacted || after > promptAt),
      )
    : [];
  let compared = 0;
  const compareWordsUpTo = (end: number): void => {
    for (; compared < Math.min(end, count); compared++) compareWords(sides, compared);
  };
  let next = 0;
  for (const round of before) {
    compareWordsUpTo(round.after + Number(live.http !== undefined));
    for (; !isCompacted && (now[next]?.after ?? Infinity) < round.after; next++)
      aligner.differ(REPLY, ['', describeRound(now[next] as Round)]);
    const counterpart = now[next];
    if (counterpart && (isCompacted || counterpart.after === round.after))
      compareRound(sides, round, now[next++] as Round);
    else aligner.differ(REPLY, [describeRound(round), '']);
  }
  for (const round of now.slice(next)) aligner.differ(REPLY, ['', describeRound(round)]);
  compareWordsUpTo(count);
}
