import { canonical, type Json, omit } from '../../base/json.js';
import { pushTo } from '../../base/lists.js';
import { withPrevious } from '../../cassette/echoes.js';
import type { Entry } from '../../cassette/entry.js';
import { SHARED_FIELDS } from '../../cassette/exchange.js';
import { ECHOED_KEYS } from '../../cassette/take-line.js';
import type { StoredRequests } from '../../match/stored-request.js';
import { counterparts, pairBy, requestKey, untouchedTest } from './counterparts.js';
import { changeBetween } from './exchange-change.js';

// Decides which version of each exchange a merge keeps. `merge.ts` writes the result.

/** The entries of a cassette in the common ancestor, and on each branch. */
export type Sides<T> = Record<'base' | 'ours' | 'theirs', T>;

/** One exchange in each version that has it, and what becomes of it. With neither `kept` nor a conflict, it goes. */
export interface Row extends Partial<Sides<Entry>> {
  kept?: Entry;
  isConflict?: boolean;
}

const LINK_KEYS = [...ECHOED_KEYS, ...SHARED_FIELDS.map((field) => `${field}Id`)];

/** What a document itself says, apart from its links and from what it echoes of earlier replies. */
function ownContentOf({ document, cassette }: Entry): string {
  const {
    ref: _ref,
    continues: _continues,
    request = {},
    ...rest
  } = withPrevious(cassette.links.withShared(document), 'previous');
  return canonical({ ...rest, request: omit(request as Record<string, Json>, LINK_KEYS) } as unknown as Json);
}

/** Whether a branch has changed an exchange itself. Changing one that it continues does not count, nor moving text. */
function isChanged(base: Entry, entry: Entry): boolean {
  const isSame =
    base.id === entry.id && canonical(base.exchange.varies as Json) === canonical(entry.exchange.varies as Json);
  return !isSame && ownContentOf(base) !== ownContentOf(entry);
}

/** Which version of a row is kept. `touched` are the entries of either branch whose bytes or shared values have changed. */
function decide(
  { base, ours, theirs }: Row,
  touched: Set<Entry>,
  stored: StoredRequests,
): Pick<Row, 'kept' | 'isConflict'> {
  const [byUs, byThem] = [ours, theirs].map(
    (entry) => entry && touched.has(entry) && (!base || isChanged(base, entry)),
  );
  if (!ours || !theirs) return base ? { isConflict: byUs || byThem } : { kept: ours ?? theirs };
  if (!byThem) return { kept: byUs || !base?.bytes.equals(ours.bytes) ? ours : theirs };
  if (!byUs) return { kept: theirs };
  // Two recordings of the same words differ in their ids and timing, and maybe in their tokens.
  const { changes = [] } = changeBetween(ours, theirs, stored, false) ?? {};
  return changes.length === 0 ? { kept: ours } : { isConflict: true };
}

function rowsOf({ base, ours, theirs }: Sides<Entry[]>, stored: StoredRequests): Map<Entry, Row> {
  const rows = new Map<Entry, Row>(base.map((entry) => [entry, { base: entry }]));
  const join = (side: 'ours' | 'theirs', entry: Entry, other?: Entry): void => {
    rows.set(entry, Object.assign((other && rows.get(other)) ?? {}, { [side]: entry }));
  };
  const [ourPast, theirPast] = [counterparts(base, ours, stored), counterparts(base, theirs, stored)];
  // Each turn of the queue answers any request, so two that were added are the same only if they say the same.
  const keyOf = requestKey(stored);
  const addedByBoth = pairBy(
    ours.filter((entry) => !ourPast.has(entry)),
    theirs.filter((entry) => !theirPast.has(entry)),
    [(entry) => entry.id, (entry) => (entry.queued ? undefined : keyOf(entry))],
  );
  for (const entry of ours) join('ours', entry, ourPast.get(entry));
  for (const entry of theirs) join('theirs', entry, theirPast.get(entry) ?? addedByBoth.get(entry));
  return rows;
}

/**
 * The rows in the order of the `leading` branch. One that only the other branch has goes after the shared row that it
 * follows there, and after any that the leading branch has added at the same place.
 */
function inOrder(leading: Row[], other: Row[]): Row[] {
  const [isLeading, isShared] = [new Set(leading), new Set(other)];
  const following = new Map<Row | undefined, Row[]>();
  let anchor: Row | undefined;
  for (const row of other) {
    if (isLeading.has(row)) anchor = row;
    else pushTo(following, anchor, row);
  }
  const ordered: Row[][] = [];
  anchor = undefined;
  for (const row of leading) {
    if (isShared.has(row)) {
      ordered.push(following.get(anchor) ?? []);
      anchor = row;
    }
    ordered.push([row]);
  }
  return [...ordered.flat(), ...(following.get(anchor) ?? [])];
}

/** Whether a branch has the exchanges of the base in another order. Takes are served in the order of the file. */
const isReordered = (rows: Row[]): boolean =>
  rows.flatMap(({ base }) => base?.bytes.byteOffset ?? []).some((offset, at, all) => offset < (all[at - 1] ?? 0));

/** What a merge does with each exchange, in the order of the result, and the row of each entry. */
export function planMerge(sides: Sides<Entry[]>, stored: StoredRequests): { rows: Row[]; rowOf: Map<Entry, Row> } {
  const rowOf = rowsOf(sides, stored);
  const [ours = [], theirs = []] = [sides.ours, sides.theirs].map((some) =>
    some.flatMap((one) => rowOf.get(one) ?? []),
  );
  const rows = isReordered(theirs) && !isReordered(ours) ? inOrder(theirs, ours) : inOrder(ours, theirs);
  const touched = new Set(
    [sides.ours, sides.theirs].flatMap((entries) => {
      const isUntouched = untouchedTest(sides.base, entries);
      return entries.filter((entry) => !isUntouched(rowOf.get(entry)?.base, entry));
    }),
  );
  for (const row of rows) Object.assign(row, decide(row, touched, stored));
  // An exchange that one branch has removed stays if the other goes on from it.
  const needed = rows.flatMap((row) => (row.isConflict ? [row.ours, row.theirs] : [row.kept]));
  for (const entry of needed) {
    const parent = entry?.cassette.links.parentOf(entry);
    const row = parent && rowOf.get(parent);
    if (!row || row.kept || (row.ours && row.theirs)) continue;
    Object.assign(row, { kept: parent, isConflict: false });
    needed.push(parent);
  }
  return { rows, rowOf };
}
