import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { CassetteRow, Resources, RunOverview } from '../model.js';
import { counted, searcher } from './format.js';
import { useLoaded } from './hooks.js';
import { type Filter, FilterBar, filterOf, type Line, List } from './list.js';
import { Problems } from './overview.js';
import { Badge, Callout, Code, Copy, Excerpt, Figures, Gone, Pane } from './parts.js';
import { Recording } from './recording.js';
import type { PageRoute } from './route.js';
import { isLive } from './source.js';

type Listed = CassetteRow['exchanges'][number];

const exchangeLine = ({ id, line, title, turn, step }: Listed, unused: boolean): Line => ({
  kind: 'item',
  id,
  render: () => (
    <>
      <span class="dim">
        {step !== undefined && (turn === undefined ? `step ${step}` : `turn ${turn} step ${step}`)}
      </span>
      <Excerpt text={title} />
      {unused && <Badge word="unused" />}
      <span class="dim time">line {line}</span>
    </>
  ),
});

/** A cassette's heading. That of a broken one can be selected, for the reason. */
const cassetteLine = ({ id, name, file, problem, exchanges }: CassetteRow): Line => ({
  kind: 'cassette',
  id: problem ? id : undefined,
  render: () => (
    <>
      <Excerpt text={name} title={file} />
      {problem ? <Badge word="broken" /> : <span class="dim">{counted(exchanges.length, 'exchange')}</span>}
    </>
  ),
});

function linesOf(
  cassettes: CassetteRow[],
  unused: Set<number>,
  { search, words: only }: Filter,
  words: Resources['words'] = {},
): Line[] {
  const matches = searcher(search);
  const allows = (word?: string | false): boolean => only.length === 0 || only.includes(word || '');
  return cassettes.flatMap((cassette) => {
    const { name, problem, exchanges } = cassette;
    const kept = exchanges.filter(
      ({ id, title }) => allows(unused.has(id) && 'unused') && matches([name, title, words[id]]),
    );
    if (kept.length === 0 && !(allows(problem && 'broken') && matches([name, problem]))) return [];
    return [cassetteLine(cassette), ...kept.map((listed) => exchangeLine(listed, unused.has(listed.id)))];
  });
}

function Broken({ cassette: { name, file, problem, exchanges } }: { cassette: CassetteRow }): VNode {
  return (
    <header class="heading">
      <h2>
        <Badge word="broken" />
        <Excerpt text={name} />
      </h2>
      <p class="facts">
        <code>{file}</code> <Copy text={file} what="the file" />
      </p>
      <Callout text={problem} />
      {exchanges.length === 0 && <p class="facts">None of its exchanges can answer until that is fixed.</p>}
    </header>
  );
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
      <Figures
        figures={{
          Files: cassettes.length,
          Exchanges: total,
          Unused: run.unused,
          Broken: problems.length || undefined,
        }}
      />
      <Problems problems={problems} />
      <p>
        Select an exchange to read it, or to play it at its recorded pace. An unused one has answered no request in this
        run.
      </p>
    </div>
  );
}

/** The cassettes, beside the selected exchange. */
export function CassettesView({ run, route }: { run: RunOverview; route: PageRoute }): VNode | null {
  const filter = useMemo(() => filterOf(route), [route.search, route.only]);
  const { value: cassettes, error } = useLoaded('cassettes', run.edition);
  const { value: unusedIds } = useLoaded('unused', `${run.edition} ${run.unused}`);
  const { value: words, error: unsearchable } = useLoaded(route.search ? 'words' : undefined, run.edition);
  const unused = useMemo(() => new Set(unusedIds), [unusedIds]);
  const lines = useMemo(() => linesOf(cassettes ?? [], unused, filter, words), [cassettes, unused, filter, words]);
  const all = useMemo(() => cassettes?.flatMap(({ exchanges }) => exchanges) ?? [], [cassettes]);
  if (!cassettes) return <p class="empty">{error ?? 'Reading the cassettes…'}</p>;
  const selected = all.find(({ id }) => id === route.id);
  const broken = cassettes.filter(({ problem }) => problem);
  const selectedFile = broken.find(({ id }) => id === route.id);
  const unsearched = route.search && words ? all.filter(({ id }) => !(id in words)).length : 0;
  const nothing =
    route.search && !words
      ? (unsearchable ?? 'Searching…')
      : cassettes.length > 0
        ? 'No exchange matches.'
        : 'No cassettes.';
  return (
    <>
      <aside>
        <FilterBar
          filter={filter}
          counts={[
            ['broken', broken.length],
            ['unused', unused.size],
          ]}
          placeholder="Search prompts, replies, tools, models"
        />
        {unsearched > 0 && !isLive && (
          <p class="facts notice">
            To keep this report small, {counted(unsearched, 'exchange')} can be found by prompt only.
          </p>
        )}
        {lines.length === 0 && <p class="empty">{nothing}</p>}
        <List lines={lines} selected={route.id} label="Exchanges in cassettes" />
      </aside>
      <Pane>
        {selected ? (
          <Recording {...selected} unused={unused.has(selected.id)} edition={run.edition} tab={route.tab} />
        ) : selectedFile ? (
          <Broken cassette={selectedFile} />
        ) : route.id === undefined ? (
          <Summary run={run} cassettes={cassettes} total={all.length} />
        ) : (
          <Gone
            title="That is not in the cassettes"
            why="Its request was changed, it was removed, or its file was broken or mended."
          />
        )}
      </Pane>
    </>
  );
}
