import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Outcome, Row, RunOverview } from '../model.js';
import { isTrouble, rankOf, verdictOf } from '../verdict.js';
import { directionOf, withQuotations } from './bidi.js';
import { cost, counted, number, totalOf } from './format.js';
import { Badge, Callout, Code, Excerpt, Figures, Paged, Section } from './parts.js';
import { currentRoute, hrefOf } from './route.js';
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

/** `isClear` says that nothing else is wrong with the run. */
function headline(rows: Row[], troubled: Row[], isClear: boolean): string {
  if (rows.length === 0) return isLive ? 'Waiting for the first request' : 'No requests';
  const all = counted(rows.length, 'request');
  if (troubled.length === 0) return isClear ? `${all}, and none went wrong` : all;
  return `${number(troubled.length)} of ${all} ${troubled.length === 1 ? 'needs' : 'need'} a look`;
}

/** How a run ended. */
export function Ending({ outcome: { passed, headline, command, details } }: { outcome: Outcome }): VNode {
  return (
    <div class={`ending tone-${passed ? 'hit' : passed === false ? 'miss' : 'passed'}`}>
      <h2>{headline}</h2>
      {command && <p class="text mono">$ {command}</p>}
      <Paged items={details} noun="notes" size={10}>
        {(line) => (
          <p key={line} class="text">
            {line}
          </p>
        )}
      </Paged>
    </div>
  );
}

/** Broken cassettes, and whatever else fails a run by itself. */
export function Problems({ problems }: { problems: string[] }): VNode {
  return (
    <Paged items={problems} noun="problems" size={20}>
      {(problem) => <Callout key={problem} text={problem} />}
    </Paged>
  );
}

/** What happened, at a glance: how the run ended, the totals, and what went wrong with the gravest first. */
export function Overview({ run, rows, outcome }: { run: RunOverview; rows: Row[]; outcome?: Outcome }): VNode {
  const troubled = useMemo(() => rows.filter(isTrouble).sort((a, b) => rankOf(a) - rankOf(b)), [rows]);
  const total = useMemo(() => totalOf(rows), [rows]);
  return (
    <div class="panel overview">
      {outcome && <Ending outcome={outcome} />}
      <h2>{headline(rows, troubled, outcome?.passed !== false && run.forgotten + run.problems.length === 0)}</h2>
      {run.forgotten > 0 && (
        <p class="callout tone-miss">
          The journal no longer has {counted(run.forgotten, 'earlier request')} that missed or broke a rule: it was
          reset, or is full. See the log.
        </p>
      )}
      <Problems problems={run.problems} />
      {rows.length === 0 ? (
        outcome?.passed !== false && <Waiting run={run} />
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
              <a key={row.id} href={hrefOf({ ...currentRoute(), id: row.id, run: run.id })}>
                <Badge word={verdictOf(row)} />
                <Excerpt text={row.title} />
                <span class="dim">{row.step !== undefined && `turn ${row.turn} step ${row.step}`}</span>
                {row.gist && (
                  <span class="why dim">
                    <bdi dir={directionOf(row.gist)}>{withQuotations(row.gist)}</bdi>
                  </span>
                )}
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
