import type { VNode } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { groupBy } from '../../../base/lists.js';
import type { Outcome, Row, RunOverview } from '../model.js';
import { isTrouble, VERDICTS, verdictOf, verdictsOf } from '../verdict.js';
import { Exchange } from './exchange.js';
import { counted, duration, searcher, totalOf, usageText } from './format.js';
import { useKeys } from './hooks.js';
import { type Filter, FilterBar, filterOf, type Line, List } from './list.js';
import { Overview } from './overview.js';
import { Badge, Excerpt, Gone, Pane } from './parts.js';
import { currentRoute, go, type PageRoute } from './route.js';

const stepLine = (row: Row): Line => ({
  kind: row.aside ? 'aside' : 'item',
  id: row.id,
  render: () => (
    <>
      <Badge word={verdictOf(row)} />
      {!row.aside && <span class="dim">{row.step === undefined ? row.status : `step ${row.step}`}</span>}
      <Excerpt text={row.aside ? [row.title, row.gist].filter(Boolean).join(' → ') : row.gist} />
      <span class="dim usage">{usageText(row.usage && { ...row.usage, cost: undefined })}</span>
      <span class="dim time">{row.latency !== undefined && duration(row.latency)}</span>
    </>
  ),
});

const turnLine = (steps: Row[]): Line => ({
  kind: 'turn',
  render: () => (
    <>
      {steps[0]?.turn !== undefined && <span class="dim">Turn {steps[0].turn}</span>}
      <Excerpt text={steps[0]?.title ?? ''} />
      <span class="dim usage">{usageText(steps.length > 1 ? totalOf(steps) : { cost: steps[0]?.usage?.cost })}</span>
    </>
  ),
});

const cassetteLine = (name: string, rows: Row[]): Line => ({
  kind: 'cassette',
  render: () => (
    <>
      <Excerpt text={name || 'No cassette'} />
      <span class="dim">{[counted(rows.length, 'request'), usageText(totalOf(rows))].filter(Boolean).join(' · ')}</span>
    </>
  ),
});

/** Exchanges by cassette, turn and step. A step that no cassette answered stays with the rest of its turn. */
function linesOf(rows: Row[], { search, words }: Filter): Line[] {
  const cassetteOfTurn = new Map(
    rows.flatMap(({ thread, cassette }) => (cassette ? [[thread, cassette] as const] : [])),
  );
  const cassetteOf = (row: Row): string => row.cassette ?? cassetteOfTurn.get(row.thread) ?? '';
  const matches = searcher(search);
  const kept = rows.filter((row) => {
    const verdicts: string[] = verdictsOf(row);
    return (
      (words.length === 0 || words.some((word) => verdicts.includes(word))) &&
      matches([row.title, row.gist, cassetteOf(row), row.marker, row.model, row.status, ...verdicts])
    );
  });
  return [...groupBy(kept, cassetteOf)].flatMap(([name, held]) => [
    cassetteLine(name, held),
    ...[...groupBy(held, (row) => row.thread).values()].flatMap((steps) => [
      ...(steps[0]?.aside ? [] : [turnLine(steps)]),
      ...steps.map(stepLine),
    ]),
  ]);
}

const OF_ANOTHER_RUN =
  'The link is to a request of another run. The server has been restarted since, or this is another report.';
const NOT_IN_JOURNAL = 'The journal has no request with that number. It may have been reset, or have run out of room.';

interface TrafficProps {
  run: RunOverview;
  rows: Row[];
  route: PageRoute;
  outcome?: Outcome;
  /** Whether more rows are on their way. */
  isBehind?: boolean;
}

/** The run's requests, beside the selected one or the overview. */
export function TrafficView({ run, rows, route, outcome, isBehind }: TrafficProps): VNode {
  const filter = useMemo(() => filterOf(route), [route.search, route.only]);
  const lines = useMemo(() => linesOf(rows, filter), [rows, filter]);
  const counts = useMemo(() => {
    const all = groupBy(rows.flatMap(verdictsOf), String);
    return VERDICTS.map((word): [string, number] => [word, all.get(word)?.length ?? 0]);
  }, [rows]);
  const isThisRun = (route.run ?? run.id) === run.id;
  const selected = isThisRun ? rows.find(({ id }) => id === route.id) : undefined;
  useLayoutEffect(() => {
    // A link that names no run means this one from now on.
    if (selected && !route.run) go({ ...route, run: run.id }, 'replace');
  });
  useKeys({
    n() {
      const troubled = rows.filter(isTrouble);
      const next = troubled.find(({ id }) => id > (currentRoute().id ?? 0)) ?? troubled[0];
      if (next) go({ ...currentRoute(), id: next.id, tab: undefined, run: run.id });
    },
  });
  return (
    <>
      <aside>
        <FilterBar filter={filter} counts={counts} placeholder="Search prompts, replies, cassettes, models" />
        {lines.length === 0 && <p class="empty">{rows.length > 0 ? 'No request matches.' : 'No requests.'}</p>}
        <List lines={lines} selected={selected?.id} label="Requests" run={run.id} />
      </aside>
      <Pane>
        {selected ? (
          <Exchange row={selected} run={run} tab={route.tab} />
        ) : route.id === undefined ? (
          <Overview run={run} rows={rows} outcome={outcome} />
        ) : (
          !isBehind && <Gone title="That request is not here" why={isThisRun ? NOT_IN_JOURNAL : OF_ANOTHER_RUN} />
        )}
      </Pane>
    </>
  );
}
