import { render, type VNode } from 'preact';
import { CassettesView } from './cassettes.js';
import { currentRoute, go, hrefOf, useKeys, useRoute, useTraffic } from './hooks.js';
import { isLive } from './source.js';
import { TrafficView } from './traffic.js';

/** The page follows the system's theme until this is called. */
function switchTheme(): void {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = dark ? 'light' : 'dark';
}

function App(): VNode {
  const { run, rows, error } = useTraffic();
  const route = useRoute();
  useKeys({
    t: () => go({ view: 'traffic' }),
    c: () => go({ view: 'cassettes' }),
    Escape: () => go({ view: currentRoute().view }),
  });
  const doing = run?.mode === 'record' ? 'recording' : `replaying at speed ${run?.speed ?? 'max'}`;
  const [tone, status] = error
    ? ['miss', 'Not connected']
    : isLive
      ? ['hit', `Live: ${doing}`]
      : ['passed', `Report of a ${run?.mode} run`];
  return (
    <>
      <header class="top">
        <h1 title={run && `Version ${run.version}`}>mockllm</h1>
        <nav>
          {(['traffic', 'cassettes'] as const).map((view) => (
            <a key={view} href={hrefOf({ view })} aria-current={view === route.view ? 'page' : undefined}>
              {view === 'traffic' ? 'Traffic' : 'Cassettes'}
            </a>
          ))}
        </nav>
        <span class={`status tone-${tone}`} role="status" title={error}>
          {(run ?? error) && status}
        </span>
        <button type="button" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
          ◐
        </button>
      </header>
      <div class="split" key={run?.id}>
        {run &&
          (route.view === 'traffic' ? (
            <TrafficView run={run} rows={rows} route={route} />
          ) : (
            <CassettesView run={run} route={route} />
          ))}
      </div>
    </>
  );
}

render(<App />, document.getElementById('app') as HTMLElement);
