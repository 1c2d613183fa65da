import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { CassetteRow, RunOverview } from '../model.js';
import { counted, searcher } from './format.js';
import { type PageRoute, useLoaded } from './hooks.js';
import { type Filter, FilterBar, type Line, List } from './list.js';
import { Badge, Callout, Code, Figures } from './parts.js';
import { Recording } from './recording.js';

type Listed = CassetteRow['exchanges'][number];

const exchangeLine = ({ id, line, title, turn, step = 0 }: Listed, unused: boolean): Line => ({
  kind: 'item',
  id,
  render: () => (
    <>
      <span class="dim">{turn === undefined ? `step ${step}` : `turn ${turn} step ${step}`}</span>
      <span class="grow">{title}</span>
      {unused && <Badge word="unused" />}
      <span class="dim time">line {line}</span>
    </>
  ),
});

function linesOf(cassettes: CassetteRow[], unused: Set<number>, { search, words }: Filter): Line[] {
  const matches = searcher(search);
  return cassettes.flatMap(({ name, file, problem, exchanges }) => {
    const kept = exchanges.filter(({ id, title }) => (words.length === 0 || unused.has(id)) && matches([name, title]));
    if (kept.length === 0 && (words.length > 0 || !matches([name]))) return [];
    const render = (): VNode => (
      <>
        <span class="grow" title={file}>
          {name}
        </span>
        {problem ? <Badge word="broken" /> : <span class="dim">{counted(exchanges.length, 'exchange')}</span>}
      </>
    );
    return [{ kind: 'cassette', render }, ...kept.map((listed) => exchangeLine(listed, unused.has(listed.id)))];
  });
}

/** What the view shows while no exchange is selected. */
function Summary({ run, cassettes, total }: { run: RunOverview; cassettes: CassetteRow[]; total: number }): VNode {
  if (cassettes.length === 0) {
    return (
      <div class="panel overview">
        <h2>No cassettes in {run.folder}</h2>
        {run.mode === 'record' ? (
          <p>Each exchange appears here once it is saved. Under mockllm run, that is when the command has passed.</p>
        ) : (
          <>
            <p>Record some from your provider, or write a YAML file with a prompt and a reply.</p>
            <Code what="the command" text="mockllm record --upstream openai" />
            <Code what="the YAML" text={'prompt: Say hello\nreply: Hello!'} />
          </>
        )}
      </div>
    );
  }
  const problems = cassettes.flatMap(({ problem }) => problem ?? []);
  return (
    <div class="panel overview">
      <h2>Cassettes</h2>
      <Figures figures={{ Files: cassettes.length, Exchanges: total, Unused: run.unused }} />
      {problems.slice(0, 20).map((problem) => (
        <Callout key={problem} text={problem} />
      ))}
      <p>
        Select an exchange to read it, or to play it at its recorded pace. An unused one has answered no request in this
        run.
      </p>
    </div>
  );
}

/** The cassettes, beside the selected exchange. */
export function CassettesView({ run, route }: { run: RunOverview; route: PageRoute }): VNode | null {
  const [filter, setFilter] = useState<Filter>({ search: '', words: [] });
  const { value: cassettes, error } = useLoaded('cassettes', run.edition);
  const { value: unusedIds } = useLoaded('unused', `${run.edition} ${run.unused}`);
  const unused = useMemo(() => new Set(unusedIds), [unusedIds]);
  const lines = useMemo(() => linesOf(cassettes ?? [], unused, filter), [cassettes, unused, filter]);
  const all = useMemo(() => cassettes?.flatMap(({ exchanges }) => exchanges) ?? [], [cassettes]);
  if (!cassettes) return error ? <p class="empty">{error}</p> : null;
  const selected = all[route.id ?? -1];
  return (
    <>
      <aside>
        <FilterBar
          filter={filter}
          counts={[['unused', unused.size]]}
          placeholder="Search cassettes and prompts"
          onChange={setFilter}
        />
        {lines.length === 0 && <p class="empty">{cassettes.length > 0 ? 'No exchange matches.' : 'No cassettes.'}</p>}
        <List lines={lines} selected={route.id} label="Exchanges in cassettes" />
      </aside>
      <main>
        {selected ? (
          <Recording {...selected} unused={unused.has(selected.id)} edition={run.edition} tab={route.tab} />
        ) : (
          <Summary run={run} cassettes={cassettes} total={all.length} />
        )}
      </main>
    </>
  );
}
