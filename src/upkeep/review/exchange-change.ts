import { usageOfExchange } from '../../answer/reply-in.js';
import { canonical, type Json, sameJson } from '../../base/json.js';
import type { Entry } from '../../cassette/entry.js';
import type { Exchange } from '../../cassette/exchange.js';
import { folded } from '../../cassette/take-line.js';
import { AUDIO, type Comparison, compare } from '../../match/compare.js';
import type { StoredRequests } from '../../match/stored-request.js';
import { changedPaths, type ResponseContent } from '../../record/response.js';
import { isOfRequest } from '../../record/restate.js';
import type { ExchangeChange, PartChange, TokenChange } from '../../views/review.js';
import { withoutDigests } from '../../views/transcript.js';
import { type Answer, allParts, answerOf, changedParts, describeContent, isModelReply, type Part } from './parts.js';

function tokensOf(exchange?: Exchange): TokenChange['before'] {
  const usage = exchange && usageOfExchange(exchange);
  return usage && { input: usage.input ?? 0, output: usage.output ?? 0 };
}

/** Where an exchange stands in its conversation. */
export function positionOf({ http, turn, step = 0, when, queue }: Exchange): string {
  if (http !== undefined && turn === undefined) return 'request';
  return queue ? 'queued' : when && turn === undefined ? 'rule' : `${turn ? `turn ${turn} ` : ''}step ${step}`;
}

/** What the model is shown now that it was not before. `withHistory` includes its own earlier replies. */
function shownChanges({ differences, aligner }: Comparison, withHistory: boolean): PartChange[] {
  // What a reply quotes, and the signatures that come back with it, are no change of the app's.
  const told = differences.filter(
    (one) =>
      isOfRequest(one) &&
      one.part !== AUDIO &&
      one.kind !== 'quotes' &&
      one.kind !== 'reasoning' &&
      (withHistory || one.kind !== 'history'),
  );
  return told.map(({ kind, part, whole, recorded, live, summary }) => {
    const [before, after] = whole ?? [recorded, live || (summary ?? '')];
    const name =
      part === 'it has another caller' || (kind === 'instructions' && part.startsWith('system prompt'))
        ? 'system prompt'
        : part;
    return {
      about: 'shown',
      part: name,
      before: withoutDigests(aligner.rebinder(before).any(before)),
      after: withoutDigests(after),
    };
  });
}

/** The outermost of the fields that one response has and another lacks. */
function fieldsOnlyIn(content?: ResponseContent, other?: ResponseContent): string[] {
  const only = new Set([...(content?.fields ?? [])].filter((path) => other && !other.fields.has(path)));
  return [...only].filter((path) => !only.has(path.replace(/(?:\[\])*\.[^.]*$/, '')) || !path.includes('.'));
}

/** Equal for answers of one kind. Those of two kinds, such as text and a call, have other fields in any case. */
const kindOf = ({ parts }: Answer, { wire }: Exchange): string =>
  canonical([
    wire?.status,
    wire?.framing,
    [...new Set(parts.map(({ about, part }) => (about === 'said' ? part : about)))].sort(),
  ]);

/** What decides which requests an exchange answers, besides the parts that `compare` reports. */
const rulesOf = ({ when, label, varies, request }: Exchange): Part[] =>
  Object.entries({
    when,
    label,
    API: request?.api,
    streamed: request?.stream,
    [AUDIO]: request?.audio,
    'per-run values': varies?.map(({ value: _, ...mark }) => mark),
  }).flatMap(([part, value]) => (value === undefined ? [] : { about: 'shown', part, text: canonical(value as Json) }));

/** Whether two replies have the same frame templates and differ only in padding. Their frames then need no parsing. */
function differOnlyInPadding(one: Exchange, other: Exchange): boolean {
  const isPlain = (exchange: Exchange): boolean =>
    isModelReply(exchange) &&
    (exchange.wire?.noise?.split(' ') ?? []).every((value) => /^(?:"\w{0,100}"|\d+)$/.test(value));
  const framesOf = (exchange: Exchange): Json => {
    const { shapes, repeats } = folded(exchange).wire ?? {};
    return [shapes, repeats];
  };
  return isPlain(one) && isPlain(other) && sameJson(framesOf(one), framesOf(other));
}

/** How an exchange has changed, or nothing if that is only in its ids, timing and per-run values. */
export function changeBetween(
  was: Entry,
  is: Entry,
  stored: StoredRequests,
  withHistory = true,
): ExchangeChange | undefined {
  const comparison = compare(stored.of(was), stored.of(is), { rules: stored.rules });
  const [before, after] = [answerOf(was.exchange, comparison.rebinder), answerOf(is.exchange)];
  const isAlike = kindOf(before, was.exchange) === kindOf(after, is.exchange);
  const [then, now] = differOnlyInPadding(was.exchange, is.exchange) ? [] : [before.content(), after.content()];
  const fields = { added: isAlike ? fieldsOnlyIn(now, then) : [], dropped: isAlike ? fieldsOnlyIn(then, now) : [] };
  const paths = then && now && changedPaths(then, now);
  const responseOf = (content?: ResponseContent): Part[] => {
    const text = content && (paths || !content.isReply) ? describeContent(content, paths) : '';
    return text ? [{ about: 'said', part: 'response', text }] : [];
  };
  const changes = [
    ...shownChanges(comparison, withHistory),
    ...changedParts(
      [...rulesOf(was.exchange), ...before.parts, ...responseOf(then)],
      [...rulesOf(is.exchange), ...after.parts, ...responseOf(now)],
    ),
  ];
  const tokens = { before: tokensOf(was.exchange), after: tokensOf(is.exchange) };
  const isSame =
    changes.length + fields.added.length + fields.dropped.length === 0 &&
    canonical(tokens.before) === canonical(tokens.after);
  return isSame
    ? undefined
    : { status: 'changed', position: positionOf(is.exchange), line: is.line, changes, tokens, fields };
}

/** An exchange that only one version has. */
export function wholeChange(entry: Entry, status: 'added' | 'removed'): ExchangeChange {
  const side = status === 'added' ? 'after' : 'before';
  return {
    status,
    position: positionOf(entry.exchange),
    line: entry.line,
    changes: allParts(entry).map(({ text, ...part }) => ({ ...part, before: '', after: '', [side]: text })),
    tokens: { [side]: tokensOf(entry.exchange) },
    fields: { added: [], dropped: [] },
  };
}
