import { isObject, parseJson } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { sharedLength } from '../base/search.js';
import type { MessageItem } from '../cassette/exchange.js';
import { isMcpLine } from '../protocols/mcp/detect.js';
import { withoutDoubtfulKeys } from '../request/http-words.js';
import { isCreation, subjectOf } from '../request/labels.js';
import type { Round } from '../request/messages.js';
import type { ModelInput } from '../request/model-input.js';
import type { Aligner, Part } from './aligner.js';
import type { Sides } from './compare-settings.js';
import { Mentions } from './mentions.js';
import { isId, type Pair } from './pairing.js';

// Compares the messages of two requests in order, so that a pair found in one holds for those after it.

const REPLY: Part = { kind: 'history', outcome: 'miss', part: "the model's earlier reply", source: 'history' };

const RESULTS = { kind: 'results', outcome: 'miss' } as const;

const describeCall = ({ tool, args }: MessageItem): string => `${tool} ${args}`;

const describeRound = ({ text, calls, references }: Round): string =>
  [text, ...calls.map(describeCall), ...references].filter(Boolean).join('\n');

/** The stored items of a reply and the calls that the provider ran, without the ids of those calls. */
const referencesOf = ({ references }: Round): string =>
  references.join(' ').replace(/(?<="(?:id|tool_use_id|call_id)":")[^"\\]*/g, '');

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

/** The two requests, and what the live user's words mention. */
type Context = Sides & { userMentions(): Mentions };

/** A call of the live request, with the pairs by which its arguments differ from the recorded ones. */
type Call = MessageItem & { pairs: Pair[] };

/** The ids by which a result is about something other than what was asked for. `fresh` are those that it has changed. */
function unaskedIds({ userMentions }: Context, result: string, fresh: Pair[], call?: Call): Pair[] {
  const { tool, args = '', pairs = [] } = call ?? {};
  const [owner, created] = [subjectOf(tool, args), isCreation(tool, args)];
  const [inCall, inResult] = [lazy(() => new Mentions(args)), lazy(() => new Mentions(result))];
  const wasAskedFor = (pair: Pair): boolean =>
    inCall().names(pair, owner, created) || (!created && userMentions().names(pair, owner));
  // The call has the new id, and the result still has the old one.
  const isIgnored = (pair: Pair): boolean =>
    !inResult().has(pair.to) && inResult().names({ ...pair, listed: false }, owner, true);
  return [...fresh.filter(isId).filter(wasAskedFor), ...pairs.filter(isId).filter(isIgnored)];
}

function compareResult(context: Context, was: MessageItem, is: MessageItem, call?: Call): void {
  const { aligner, recorded, live } = context;
  if (was.result === is.result && was.failed === is.failed && !call?.pairs.length) return;
  const sameApi = recorded.api === live.api;
  const name = `the result of ${was.of ?? 'a tool'}`;
  const part: Part = { ...RESULTS, part: name, source: 'data', owner: subjectOf(was.of, call?.args) };
  const [before = '', now = ''] = [was, is].map(({ result = '' }) => (sameApi ? result : unwrapped(result)));
  if (sameApi && was.failed !== is.failed) {
    aligner.differ({ ...part, part: `${name}, ${is.failed ? 'now' : 'no longer'} an error` }, [before, now]);
    aligner.changes.push({ recorded: before, live: now });
    return;
  }
  const { fresh } = aligner.text(before, now, part);
  const [unasked] = unaskedIds(context, now, fresh, call);
  if (unasked) aligner.contradiction(unasked, part);
}

/** Compares the calls of two replies. Gives, in the recorded order, each live call with its place among the live ones. */
function compareCalls(sides: Sides, was: MessageItem[], is: MessageItem[]): { call: Call; at: number }[] {
  const { aligner } = sides;
  const order = pairCalls(sides, was, is);
  if (!order) {
    const listOf = (calls: MessageItem[]): string => calls.map(describeCall).join('\n');
    aligner.differ({ ...REPLY, part: "the model's earlier calls" }, [listOf(was), listOf(is)]);
    return [];
  }
  return order.map((at, nth) => {
    const [{ tool, id, args = '' } = {}, now = {}] = [was[nth], is[at]];
    // The ids show which of several recordings gave the reply that this request answers.
    if (id !== now.id)
      aligner.differences.push({ kind: 'unnoticed', outcome: 'hit', part: 'call id', recorded: '', live: '' });
    if (args === now.args) return { call: { ...now, pairs: [] }, at };
    const part = { ...REPLY, part: `the model's call to ${tool}`, owner: subjectOf(tool, args) };
    return { call: { ...now, pairs: aligner.text(args, now.args ?? '', part).pairs }, at };
  });
}

/** Whether two rounds are the same but for folders that are already paired, as most are. */
function isSameRound(aligner: Aligner, was: Round, is: Round): boolean {
  const areSame = (these: MessageItem[], those: MessageItem[]): boolean =>
    these.length === those.length &&
    these.every(({ tool, id, failed, args, result }, at) => {
      const now = those[at] as MessageItem;
      const isSameKind = tool === now.tool && id === now.id && failed === now.failed;
      return isSameKind && aligner.isSame(args, now.args) && aligner.isSame(result, now.result);
    });
  return (
    was.attachments === is.attachments &&
    was.references.length + is.references.length === 0 &&
    aligner.isSame(was.text.trim(), is.text.trim()) &&
    areSame(was.calls, is.calls) &&
    areSame(was.results, is.results)
  );
}

/** Whether two texts differ in more than white space. Where they first part nearly always tells. */
function differInWords(was: string, is: string): boolean {
  const at = sharedLength(was, is);
  return (
    /^\S\S$/.test(was.charAt(at) + is.charAt(at)) ||
    was.slice(at).replace(/\s+/g, '') !== is.slice(at).replace(/\s+/g, '')
  );
}

function compareRound(context: Context, was: Round, is: Round): void {
  const { aligner, recorded, live } = context;
  if (isSameRound(aligner, was, is)) return;
  // Clients join the parts of a reply in their own ways, and another API has other stored items.
  if (differInWords(was.text, is.text)) aligner.text(was.text.trim(), is.text.trim(), REPLY);
  if (recorded.api === live.api) aligner.text(referencesOf(was), referencesOf(is), REPLY);
  const calls = compareCalls(context, was.calls, is.calls);
  if (was.results.length === is.results.length) {
    for (const [nth, result] of was.results.entries()) {
      const { call, at = nth } = (calls.length === was.results.length && calls[nth]) || {};
      compareResult(context, result, is.results[at] ?? {}, call);
    }
  } else {
    const [before = '', now = ''] = [was, is].map(({ results }) => results.map(({ result }) => result).join('\n'));
    const part = `the tool results (${was.results.length} recorded, ${is.results.length} now)`;
    aligner.differ({ ...RESULTS, part }, [before, now]);
    aligner.changes.push({ recorded: before, live: now });
  }
  if (was.attachments !== is.attachments) {
    const part = 'the attachments of a reply or its results';
    aligner.differ({ ...RESULTS, part }, [`${was.attachments}`, `${is.attachments}`]);
  }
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

/**
 * Compares the request lines of two messages to MCP servers, and gives whether they differ. Nothing in one is per-run,
 * not even a port, since another server or tool has other answers.
 */
function isForOtherTool({ aligner, recorded, live, redactor }: Sides): boolean {
  const [was = '', is = ''] = [recorded.http, live.http];
  if (was === is || !(isMcpLine(was) || isMcpLine(is)) || was === redactor.text(is)) return false;
  const part = 'the server, method or tool';
  const summary = `${was} → ${redactor.text(is)}`;
  aligner.differences.push({ kind: 'api', outcome: 'miss', foreign: true, part, recorded: was, live: is, summary });
  return true;
}

/** Whether earlier turns have been dropped, or replaced by a summary. */
function hasOtherHistory({ aligner, recorded, live }: Sides): boolean {
  if (recorded.words.length !== live.words.length) return true;
  const isRewritten = (text: string, at: number): boolean =>
    aligner.align(text, live.words[at] ?? '', { source: 'words' }).changes.length > 0;
  return (
    live.sorted.rounds.length < recorded.sorted.rounds.length &&
    recorded.words.slice(0, Math.max(0, recorded.promptAt)).some(isRewritten)
  );
}

/** Compares the user's words, and with `replies` also the model's earlier replies and the tools' results. */
export function compareMessages(sides: Sides, replies: boolean): void {
  const { aligner, recorded, live } = sides;
  if (isForOtherTool(sides)) return;
  const count = Math.max(recorded.words.length, live.words.length);
  // Where the history has been compacted, only the latest turn can be set against the recording.
  const isCompacted = hasOtherHistory(sides);
  const roundsOf = ({ sorted: { rounds }, promptAt }: ModelInput): Round[] =>
    !replies ? [] : isCompacted ? rounds.filter(({ after }) => after > promptAt) : rounds;
  const before = roundsOf(recorded);
  const now = roundsOf(live);
  const userMentions = lazy(() => new Mentions(live.words.join('\n')));
  const context = { recorded, live, aligner, redactor: sides.redactor, userMentions };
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
      compareRound(context, round, now[next++] as Round);
    else aligner.differ(REPLY, [describeRound(round), '']);
  }
  for (const round of now.slice(next)) aligner.differ(REPLY, ['', describeRound(round)]);
  compareWordsUpTo(count);
}
