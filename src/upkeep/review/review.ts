import { MockllmError } from '../../base/errors.js';
import { sameJson } from '../../base/json.js';
import { groupBy } from '../../base/lists.js';
import { oneLine } from '../../base/text.js';
import type { Entry } from '../../cassette/entry.js';
import { StoredRequests } from '../../match/stored-request.js';
import type { MatchRules } from '../../request/rules.js';
import type { CassetteChange, ConversationChange, ExchangeChange, Review, TokenChange } from '../../views/review.js';
import { counterparts, untouchedTest } from './counterparts.js';
import { changeBetween, wholeChange } from './exchange-change.js';
import { changedSince, type Scope, type Versions } from './versions.js';

/** What an exchange's conversation is called: its opening words, its request line, or what its rule asks. */
function titleOf(entry: Entry, stored: StoredRequests): string {
  const { words, marker } = stored.of(entry);
  const { label, when } = entry.exchange;
  const title = words[0] || marker || label || (when && Object.values(when).join(', ')) || 'no prompt';
  return stored.rules.secrets.redactor.text(title).replace(/\s+/g, ' ');
}

/** How many removed exchanges are tried as the former wording of an added one. */
const MOST_REWORDED = 100;

/** The share of its words that a prompt must keep to count as reworded. */
const REWORDED_FROM = 0.6;

/** Pairs added exchanges with removed ones that stand at the same step, and have mostly the same words. */
function pairReworded(removed: Set<Entry>, added: Entry[], stored: StoredRequests, pairs: Map<Entry, Entry>): void {
  const wordsIn = (entry: Entry): Set<string> => new Set(stored.of(entry).words.join(' ').split(/\s+/, 1000));
  const olds = [...removed].slice(0, MOST_REWORDED).map((entry) => ({ entry, words: wordsIn(entry) }));
  for (const entry of olds.length > 0 ? added : []) {
    const [{ turn, step, http }, words] = [stored.of(entry), [...wordsIn(entry)]];
    const shareOf = (old: (typeof olds)[number]): number => {
      const was = stored.of(old.entry);
      if (!removed.has(old.entry) || was.turn !== turn || was.step !== step || was.http !== http) return 0;
      return words.filter((word) => old.words.has(word)).length / Math.max(words.length, old.words.size);
    };
    const shares = olds.map(shareOf);
    const best = olds[shares.indexOf(Math.max(REWORDED_FROM, ...shares))];
    if (best && removed.delete(best.entry)) pairs.set(entry, best.entry);
  }
}

/** The changes to one conversation. What a step inherits from an earlier one is told only there. */
function changesIn(steps: [was: Entry | undefined, is: Entry | undefined][], stored: StoredRequests): ExchangeChange[] {
  const told = new Set<string>();
  let hasNewReply = false;
  return steps.flatMap(([was, is]) => {
    if (!was || !is) return wholeChange((is ?? was) as Entry, is ? 'added' : 'removed');
    const change = changeBetween(was, is, stored, !hasNewReply);
    if (!change) return [];
    hasNewReply ||= change.changes.some(({ about }) => about === 'said' || about === 'called');
    const changes = change.changes.filter(({ about, part, before, after }) => {
      const key = JSON.stringify([part, before, after]);
      return about !== 'shown' || (!told.has(key) && told.add(key));
    });
    const { tokens, fields } = change;
    const isOwn =
      changes.length + fields.added.length + fields.dropped.length > 0 || !sameJson(tokens.before, tokens.after);
    return isOwn ? { ...change, changes } : [];
  });
}

function conversationsOf(before: Entry[], after: Entry[], stored: StoredRequests): ConversationChange[] {
  const pairs = counterparts(before, after, stored);
  const removed = new Set(before);
  for (const old of pairs.values()) removed.delete(old);
  pairReworded(
    removed,
    after.filter((entry) => !pairs.has(entry)),
    stored,
    pairs,
  );
  const isUntouched = untouchedTest(before, after);
  const mayDiffer = (entry: Entry): boolean => !isUntouched(pairs.get(entry), entry);
  const steps = [
    ...after.filter(mayDiffer).map((entry): [Entry | undefined, Entry] => [pairs.get(entry), entry]),
    ...Array.from(removed, (entry): [Entry, undefined] => [entry, undefined]),
  ];
  return [...groupBy(steps, ([was, is]) => titleOf((is ?? was) as Entry, stored))].flatMap(([title, some]) => {
    const exchanges = changesIn(some, stored);
    return exchanges.length > 0 ? { title: oneLine(title, 100), exchanges } : [];
  });
}

function cassetteChange({ before, after }: Versions, ref: string, stored: StoredRequests): CassetteChange[] {
  const { file = '' } = after ?? before ?? {};
  const from = before && after && before.file !== file ? before.file : undefined;
  const status = !before ? 'added' : !after ? 'removed' : from ? 'renamed' : 'changed';
  const change: CassetteChange = { file, status, from, conversations: [] };
  const problem = after?.fault ?? (before?.fault && `in ${ref}: ${before.fault}`);
  if (problem) return [{ ...change, problem }];
  try {
    change.conversations = conversationsOf(before?.entries ?? [], after?.entries ?? [], stored);
  } catch (error) {
    if (!(error instanceof MockllmError)) throw error;
    return [{ ...change, problem: error.message }];
  }
  return status === 'changed' && change.conversations.length === 0 ? [] : [change];
}

function totalOf(all: TokenChange[], side: keyof TokenChange): TokenChange['before'] {
  const known = all.flatMap((tokens) => tokens[side] ?? []);
  const sum = (key: 'input' | 'output'): number => known.reduce((total, tokens) => total + tokens[key], 0);
  return known.length > 0 ? { input: sum('input'), output: sum('output') } : undefined;
}

/** How the cassettes differ from a git ref's, without secrets. */
export function reviewSince(ref: string, scope: Scope, rules: MatchRules): Review {
  const stored = new StoredRequests(rules);
  const cassettes = changedSince(ref, scope).flatMap((versions) => cassetteChange(versions, ref, stored));
  cassettes.sort((one, other) => (one.file < other.file ? -1 : 1));
  const exchanges = cassettes.flatMap(({ conversations }) => conversations.flatMap((one) => one.exchanges));
  const countOf = (status: string): number => exchanges.filter((one) => one.status === status).length;
  const all = exchanges.map(({ tokens }) => tokens);
  const tokens = { before: totalOf(all, 'before'), after: totalOf(all, 'after') };
  const totals = { added: countOf('added'), removed: countOf('removed'), changed: countOf('changed'), tokens };
  return rules.secrets.redactor.deep({ ref, cassettes, totals });
}
