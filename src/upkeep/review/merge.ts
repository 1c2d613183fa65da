import { digest } from '../../base/digest.js';
import { MockllmError } from '../../base/errors.js';
import { type Json, sameJson } from '../../base/json.js';
import { type Cassette, readCassette } from '../../cassette/cassette.js';
import { isBlank, splitDocuments, withLineEnds, withoutSeal } from '../../cassette/documents.js';
import { followsAnyReply, withPrevious } from '../../cassette/echoes.js';
import { commentsOf, relinked } from '../../cassette/edit.js';
import type { Entry } from '../../cassette/entry.js';
import { type Exchange, type RequestRecord, SHARED_FIELDS } from '../../cassette/exchange.js';
import { isRange, messagesIn, plainFormOf, transcriptOf } from '../../cassette/messages.js';
import { ECHOED_KEYS } from '../../cassette/take-line.js';
import { StoredRequests } from '../../match/stored-request.js';
import type { MatchRules } from '../../request/rules.js';
import { planMerge, type Row, type Sides } from './merge-plan.js';

/** A merged cassette. Each conflict is between git's markers. */
export interface Merged {
  content: Buffer;
  conflicts: number;
}

/** The shared values, such as system prompts, that the documents written so far hold, by field and id. */
type Stored = Map<string, Json>;

const linesIn = (text?: Buffer): string[] => (text?.length ? text.toString().split(/(?<=\n)/) : []);

/** The lines that a branch has added to some comments, unless they are among those that are kept. */
function addedLines(base: string[], branch: string[], kept: string[]): string[] {
  const known = new Set([...base, ...kept]);
  return branch.filter((line) => !known.has(line));
}

/** The comments that stand apart from any exchange, with the additions and removals of both branches. */
function looseComments(sides: Sides<Cassette>): string {
  const [base = [], ours = [], theirs = []] = [sides.base, sides.ours, sides.theirs].map(({ bytes }) =>
    splitDocuments(bytes).flatMap((document) =>
      document.includes('\nwire:') || !isBlank(document) ? [] : linesIn(commentsOf(document)),
    ),
  );
  const kept = ours.filter((line) => theirs.includes(line) || !base.includes(line));
  return [...kept, ...addedLines(base, theirs, ours)].join('');
}

/**
 * An entry's request as the merged file needs it. It holds a shared value only if no document above does, and the value
 * gets a new id where the two branches have used one id for different values.
 */
function withSharedOnce({ document, cassette }: Entry, stored: Stored): RequestRecord | undefined {
  if (!document.request) return undefined;
  const request = { ...document.request };
  const { systemChanges, ...plain } = request;
  const { request: whole = {} } = cassette.links.withShared({ request: plain });
  for (const field of SHARED_FIELDS) {
    let id = request[`${field}Id`];
    const value = whole[field];
    if (id === undefined || value === undefined) continue;
    const isTaken = (): boolean => stored.has(field + id) && !sameJson(stored.get(field + id), value);
    // In format 1, texts that differ by per-run values share an id.
    while ((document.mockllm ?? 1) > 1 && isTaken()) id = digest(id);
    delete request[field];
    delete request[`${field}Id`];
    Object.assign(request, { [`${field}Id`]: id, [field]: stored.has(field + id) ? undefined : value });
    if (!stored.has(field + id)) stored.set(field + id, value);
  }
  return request;
}

/** Writes the rows of a merge, with links that lead to the exchanges that are kept. */
class Writer {
  readonly #rowOf: Map<Entry, Row>;
  readonly #refs = new Map<Row, string>();
  /** The rows to write without their checksum, which marks them as edited. See `#findEchoes`. */
  readonly #unsealed = new Set<Row>();
  /** For each entry that is kept, what it should echo of the reply before it. */
  readonly #echoes = new Map<Entry, RequestRecord>();

  constructor(rows: Row[], rowOf: Map<Entry, Row>) {
    this.#rowOf = rowOf;
    const taken = new Set<string>();
    const linked = new Set([...rowOf.keys()].map((entry) => entry.link('continues')));
    for (const [at, row] of rows.entries()) {
      let ref = (row.kept ?? row.ours ?? row.theirs)?.link('ref') ?? row.theirs?.link('ref');
      // The two branches may have given the same ref to different exchanges.
      while (ref !== undefined && linked.has(ref) && taken.has(ref)) ref = digest(`${ref} ${at}`, 8);
      if (ref !== undefined && taken.add(ref)) this.#refs.set(row, ref);
      if (row.kept) this.#findEchoes(row, row.kept);
    }
  }

  #parentRow(entry: Entry): Row | undefined {
    const parent = entry.cassette.links.parentOf(entry);
    return parent && this.#rowOf.get(parent);
  }

  /** Whether the reply before an entry is the one that the merge keeps. */
  #followsKept(entry: Entry): boolean {
    const [was, is] = [entry.cassette.links.parentOf(entry)?.document, this.#parentRow(entry)?.kept?.document];
    return was !== undefined && was.id === is?.id && sameJson(was.reply as Json, is?.reply as Json);
  }

  /**
   * A request echoes the id and the signatures of the reply before it. They are taken from the version that followed
   * the reply which is kept. If none did, that reply is marked as edited, so that replay checks against its text.
   */
  #findEchoes(row: Row, kept: Entry): void {
    const { request = {} } = kept.document;
    const parent = this.#parentRow(kept);
    if (!parent?.kept || ECHOED_KEYS.every((key) => request[key] === undefined)) return;
    const fitting = [kept, row.ours, row.theirs].find((one) => one && this.#followsKept(one));
    const { previous, reasoning, signatures } = fitting?.document.request ?? request;
    this.#echoes.set(kept, { previous: previous && parent.kept.document.id, reasoning, signatures });
    if (!fitting && !followsAnyReply(request)) this.#unsealed.add(parent);
  }

  /** An entry's messages and link. Its history is spelled out where the link would now stand for the wrong messages. */
  #linked(entry: Entry): Exchange {
    const { document, cassette } = entry;
    const [parent, row] = [cassette.links.parentOf(entry), this.#parentRow(entry)];
    if (!parent || !row) return document;
    const linked = { ...document, continues: this.#refs.get(row) };
    if (!row.kept || row.kept === parent || (row.base && !messagesIn(document).some(isRange))) return linked;
    const [was = [], is = []] = [parent, row.kept].map(({ exchange }) => transcriptOf(exchange).map(plainFormOf));
    // A range (`again`) fits as long as the parent has as many messages. A parent that both branches have added must be
    // equal, since each version holds the per-run values of its own run.
    const fits = row.base ? was.length === is.length : sameJson(was, is);
    return fits ? linked : { ...entry.exchange, continues: undefined };
  }

  /** One version of a row as a document, after the comments that only a discarded version has gained. */
  write(row: Row, entry: Entry, stored: Stored): Buffer {
    const shared = withSharedOnce(entry, stored);
    const linked = this.#linked(entry);
    // Without its link, a document goes on from its own branch's reply, and needs the digests in full.
    const { previous, reasoning, signatures } = linked.request ?? {};
    const echoes = (linked.continues !== undefined && this.#echoes.get(entry)) || { previous, reasoning, signatures };
    const request = shared && { ...shared, ...echoes };
    const written = relinked(entry, { ...withPrevious(linked, echoes.previous), ref: this.#refs.get(row), request });
    const comments = (one?: Entry): string[] => linesIn(one && commentsOf(one.bytes));
    const other = entry === row.ours ? row.theirs : row.ours;
    const gained = row.isConflict ? [] : addedLines(comments(row.base), comments(other), comments(entry));
    const start = /^---\s/.test(written.toString('latin1', 0, 4)) ? '' : '---\n';
    const [opening = '', ...rest] = linesIn(
      Buffer.concat([Buffer.from(start), this.#unsealed.has(row) ? withoutSeal(written) : written]),
    );
    return Buffer.from([opening, ...gained, ...rest].join(''));
  }
}

/** Groups neighbouring conflicts, so that they make one hunk. Every other row is a group of its own. */
function hunksOf(rows: Row[]): Row[][] {
  const hunks: Row[][] = [];
  for (const row of rows) {
    if (row.isConflict && hunks.at(-1)?.[0]?.isConflict) hunks.at(-1)?.push(row);
    else hunks.push([row]);
  }
  return hunks;
}

function merge(sides: Sides<Cassette>, rules: MatchRules): Merged {
  const entries = { base: sides.base.entries, ours: sides.ours.entries, theirs: sides.theirs.entries };
  const plan = planMerge(entries, new StoredRequests(rules));
  const rows = plan.rows.filter(({ kept, isConflict }) => kept ?? isConflict);
  const writer = new Writer(rows, plan.rowOf);
  const stored: Stored = new Map();
  const hunks = hunksOf(rows);
  const parts = hunks.map((hunk) => {
    if (hunk[0]?.kept) return writer.write(hunk[0], hunk[0].kept, stored);
    // Either side may be deleted, so each holds what it needs, and what follows relies on neither.
    const side = (name: 'ours' | 'theirs'): string => {
      const own = new Map(stored);
      return hunk.map((row) => (row[name] ? writer.write(row, row[name], own) : '')).join('');
    };
    return Buffer.from(`<<<<<<< ours\n${side('ours')}=======\n${side('theirs')}>>>>>>> theirs\n`);
  });
  const content = Buffer.concat([Buffer.from(looseComments(sides)), ...parts]);
  return { content, conflicts: hunks.filter(([row]) => row?.isConflict).length };
}

/** Merges two versions of a cassette by exchange. Gives nothing if one of the three is broken, or is no cassette. */
export function mergeCassettes(contents: Sides<Buffer>, rules: MatchRules): Merged | undefined {
  const read = (side: keyof typeof contents): Cassette => readCassette('', side, contents[side], true);
  const sides = { base: read('base'), ours: read('ours'), theirs: read('theirs') };
  try {
    if (Object.values(sides).some(({ fault }) => fault !== undefined)) return undefined;
    const { content, conflicts } = merge(sides, rules);
    return { content: withLineEnds(content, contents.ours.includes('\r\n')), conflicts };
  } catch (error) {
    if (error instanceof MockllmError) return undefined;
    throw error;
  }
}
