import { type ComponentChildren, render, type VNode } from 'preact';
import { CassettesView } from './cassettes.js';
import { useKeys, useTraffic } from './hooks.js';
import { Ending } from './overview.js';
import { ReviewView } from './review.js';
import { go, hrefOf, overviewRoute, useRoute } from './route.js';
import { hasRun, isLive, written } from './source.js';
import { restoreTheme, switchTheme } from './theme.js';
import { TrafficView } from './traffic.js';

const outcome = written('outcome');

function TopBar({ version, children }: { version?: string; children: ComponentChildren }): VNode {
  return (
    <header class="top">
      <h1 title={version && `Version ${version}`}>mockllm</h1>
      {children}
      <button type="button" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
        ◐
      </button>
    </header>
  );
}

function Inspector(): VNode {
  const { run, rows, more, silence } = useTraffic();
  const route = useRoute();
  useKeys({
    t: () => go({ view: 'traffic' }),
    c: () => go({ view: 'cassettes' }),
    Escape: () => go(overviewRoute()),
  });
  const doing = run?.mode === 'record' ? 'recording' : `replaying at speed ${run?.speed ?? 'max'}`;
  const failed = outcome?.passed === false;
  const [tone, status] = silence
    ? ['miss', silence.status]
    : isLive
      ? ['hit', `Live: ${doing}`]
      : [failed ? 'miss' : 'passed', `Report of a ${failed ? 'failed ' : ''}${run?.mode} run`];
  return (
    <>
      <TopBar version={run?.version}>
        <nav>
          {(['traffic', 'cassettes'] as const).map((view) => (
            <a key={view} href={hrefOf({ view })} aria-current={view === route.view ? 'page' : undefined}>
              {view === 'traffic' ? 'Traffic' : 'Cassettes'}
            </a>
          ))}
        </nav>
        <span class={`status tone-${tone}`} role="status">
          {(run ?? silence) && status}
        </span>
      </TopBar>
      {silence && (
        <p class="banner tone-miss" role="alert">
          {silence.cause} {run && 'This page shows what it last reported.'}
        </p>
      )}
      <div class={route.id === undefined ? 'split' : 'split selected'} key={run?.id}>
        {run &&
          (route.view === 'traffic' ? (
            <TrafficView run={run} rows={rows} route={route} outcome={outcome} isBehind={more} />
          ) : (
            <CassettesView run={run} route={route} />
          ))}
      </div>
    </>
  );
}

/** A page with no run to explore: a review, or the report of a run that never started or never ended. */
function Standalone(): VNode {
  const review = written('review');
  document.title = review ? 'mockllm diff' : 'mockllm report';
  return (
    <>
      <TopBar>
        <span class="grow dim">{review ? 'diff' : 'report'}</span>
      </TopBar>
      <main>
        <div class="panel overview standalone">
          {review && <ReviewView review={review} />}
          {outcome && <Ending outcome={outcome} />}
        </div>
      </main>
    </>
  );
}

restoreTheme();
render(hasRun ? <Inspector /> : <Standalone />, document.getElementById('app') as HTMLElement);
