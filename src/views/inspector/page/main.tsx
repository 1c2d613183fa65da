import { render, type VNode } from 'preact';
import { CassettesView } from './cassettes.js';
import { currentPlace, go, hrefOf, useKeys, usePlace, useTraffic } from './hooks.js';
import { source } from './source.js';
import { TrafficView } from './traffic.js';

/** The page follows the system's theme until this is called. */
function switchTheme(): void {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = dark ? 'light' : 'dark';
}

function App(): VNode {
  const { run, rows, error } = useTraffic();
  const place = usePlace();
  useKeys({
    t: () => go({ view: 'traffic' }),
    c: () => go({ view: 'cassettes' }),
    Escape: () => go({ view: currentPlace().view }),
  });
  const doing = run?.mode === 'record' ? 'recording' : `replaying at speed ${run?.speed ?? 'max'}`;
  const [tone, status] = error
    ? ['miss', 'Not connected']
    : source.live
      ? ['hit', `Live: ${doing}`]
      : ['passed', `Report of a ${run?.mode} run`];
  return (
    <>
      <header class="top">
        <h1 title={run && `Version ${run.version}`}>mockllm</h1>
        <nav>
          {(['traffic', 'cassettes'] as const).map((view) => (
            <a key={view} href={hrefOf({ view })} aria-current={view === place.view ? 'page' : undefined}>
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
          (place.view === 'traffic' ? (
            <TrafficView run={run} rows={rows} place={place} />
          ) : (
            <CassettesView run={run} place={place} />
          ))}
      </div>
    </>
  );
}

render(<App />, document.getElementById('app') as HTMLElement);
