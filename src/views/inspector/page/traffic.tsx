import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { groupBy } from '../../../base/lists.js';
import type { Row, RunOverview } from '../model.js';
import { isTrouble, VERDICTS, verdictOf, verdictsOf } from '../verdict.js';
import { Exchange } from './exchange.js';
import { counted, duration, searcher, totalOf, usageText } from './format.js';
import { currentRoute, go, type PageRoute, useKeys } from './hooks.js';
import { type Filter, FilterBar, type Line, List } from './list.js';
import { Overview } from './overview.js';
import { Badge } from './parts.js';

const stepLine = (row: Row): Line => ({
  kind: 'item',
  id: row.id,
  render: () => (
    <>
      <Badge word={verdictOf(row)} />
      <span class="dim">{row.step === undefined ? row.status : `step ${row.step}`}</span>
      <span class="grow">{row.gist}</span>
      <span class="dim">{usageText(row.usage && { ...row.usage, cost: undefined })}</span>
      <span class="dim time">{row.latency !== undefined && duration(row.latency)}</span>
    </>
  ),
});

const turnLine = (steps: Row[]): Line => ({
  kind: 'turn',
  render: () => (
    <>
      {steps[0]?.turn !== undefined && <span class="dim">Turn {steps[0].turn}</span>}
      <span class="grow" title={steps[0]?.title}>
        {steps[0]?.title}
      </span>
      <span class="dim">{usageText(steps.length > 1 ? totalOf(steps) : { cost: steps[0]?.usage?.cost })}</span>
    </>
  ),
});

const cassetteLine = (name: string, rows: Row[]): Line => ({
  kind: 'cassette',
  render: () => (
    <>
      <span class="grow">{name || 'No cassette'}</span>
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
    ...[...groupBy(held, (row) => row.thread).values()].flatMap((steps) => [turnLine(steps), ...steps.map(stepLine)]),
  ]);
}

/** The run's requests, beside the selected one or the overview. */
export function TrafficView({ run, rows, route }: { run: RunOverview; rows: Row[]; route: PageRoute }): VNode {
  const [filter, setFilter] = useState<Filter>({ search: '', words: [] });
  const lines = useMemo(() => linesOf(rows, filter), [rows, filter]);
  const counts = useMemo(() => {
    const all = groupBy(rows.flatMap(verdictsOf), String);
    return VERDICTS.map((word): [string, number] => [word, all.get(word)?.length ?? 0]);
  }, [rows]);
  const selected = rows.find(({ id }) => id === route.id);
  useKeys({
    n() {
      const troubled = rows.filter(isTrouble);
      const next = troubled.find(({ id }) => id > (currentRoute().id ?? 0)) ?? troubled[0];
      if (next) go({ view: 'traffic', id: next.id });
    },
  });
  return (
    <>
      <aside>
        <FilterBar
          filter={filter}
          counts={counts}
          placeholder="Search prompts, replies, cassettes, models"
          onChange={setFilter}
        />
        {lines.length === 0 && <p class="empty">{rows.length > 0 ? 'No request matches.' : 'No requests.'}</p>}
        <List lines={lines} selected={route.id} label="Requests" />
      </aside>
      <main>
        {selected ? <Exchange row={selected} run={run} tab={route.tab} /> : <Overview run={run} rows={rows} />}
      </main>
    </>
  );
}
