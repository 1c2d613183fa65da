import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Row, RunOverview } from '../model.js';
import { isTrouble, rankOf, verdictOf } from '../verdict.js';
import { cost, counted, number, totalOf } from './format.js';
import { hrefOf } from './hooks.js';
import { Badge, Callout, Code, Figures, Paged, Section } from './parts.js';
import { isLive } from './source.js';

const KEYS = {
  'j k': 'next, previous',
  n: 'next that went wrong',
  '/': 'search',
  '1–5': 'tabs',
  't c': 'traffic, cassettes',
  p: 'play',
  Esc: 'overview',
};

function Waiting({ run }: { run: RunOverview }): VNode {
  if (!isLive) {
    return (
      <p>
        Unless the journal was reset, the command sent nothing to mockllm. Check that its client reads the base URL from
        the environment, and does not set one of its own.
      </p>
    );
  }
  const { origin } = location;
  const variables = Object.entries(run.variables).map(([name, path]) => `export ${name}=${origin}${path}`);
  return (
    <>
      <p>
        Point your client at this server. Each request appears here as it is{' '}
        {run.mode === 'record' ? `recorded into ${run.folder}` : 'answered'}.
      </p>
      <Code what="the variables" text={variables.join('\n')} />
      <p>
        To use one cassette only, put its name in the base URL: <code>{origin}/@name/v1</code>.
      </p>
    </>
  );
}

function headline(rows: Row[], troubled: Row[]): string {
  if (rows.length === 0) return isLive ? 'Waiting for the first request' : 'No requests';
  const all = counted(rows.length, 'request');
  if (troubled.length === 0) return `${all}, with no miss, drift or cut stream`;
  return `${number(troubled.length)} of ${all} ${troubled.length === 1 ? 'needs' : 'need'} a look`;
}

/** What happened, at a glance: the totals, and what went wrong with the gravest first. */
export function Overview({ run, rows }: { run: RunOverview; rows: Row[] }): VNode {
  const troubled = useMemo(() => rows.filter(isTrouble).sort((a, b) => rankOf(a) - rankOf(b)), [rows]);
  const total = useMemo(() => totalOf(rows), [rows]);
  return (
    <div class="panel overview">
      <h2>{headline(rows, troubled)}</h2>
      {run.forgotten > 0 && (
        <p class="callout tone-miss">
          The journal no longer has {counted(run.forgotten, 'earlier request')} that missed or broke a rule: it was
          reset, or is full. See the log.
        </p>
      )}
      {run.problems.map((problem) => (
        <Callout key={problem} text={problem} />
      ))}
      {rows.length === 0 ? (
        <Waiting run={run} />
      ) : (
        <Figures
          figures={{
            Requests: rows.length,
            'Tokens in': total.input,
            'Tokens out': total.output,
            Cost: total.cost === undefined ? undefined : cost(total.cost),
            'Unused exchanges': run.mode === 'replay' ? run.unused : undefined,
          }}
        />
      )}
      {troubled.length > 0 && (
        <div class="troubles">
          <Paged items={troubled} noun="requests" size={10}>
            {(row) => (
              <a key={row.id} href={hrefOf({ view: 'traffic', id: row.id })}>
                <Badge word={verdictOf(row)} />
                <span class="grow">{row.title}</span>
                <span class="dim">{row.step !== undefined && `turn ${row.turn} step ${row.step}`}</span>
                {row.gist && <span class="why dim">{row.gist}</span>}
              </a>
            )}
          </Paged>
        </div>
      )}
      <Section title="Keys">
        <ul class="keys">
          {Object.entries(KEYS).map(([keys, what]) => (
            <li key={keys}>
              {keys.split(' ').map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}{' '}
              {what}
            </li>
          ))}
        </ul>
      </Section>
    </div>
  );
}
