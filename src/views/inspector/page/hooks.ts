import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../base/errors.js';
import type { Resources, Row, RunOverview } from '../model.js';
import { isLive, load, NoAnswer } from './source.js';

const POLL_MS = 500;
/** While catching up, the server is left this long for its streams between updates. */
const CATCH_UP_MS = 5;
/** The most unfinished exchanges to ask about at once, since their ids go in the URL. */
const MOST_OPEN = 500;
/** A server that takes longer than this to answer may have been suspended. */
const PATIENCE_MS = 2000;

/** The run so far. */
export interface Traffic {
  run?: RunOverview;
  rows: Row[];
  /** Whether newer rows are waiting. */
  more?: boolean;
  /** Why it is no longer being updated. */
  silence?: { status: string; cause: string };
}

/** Follows the run, asking only for what is new or unfinished, and only while the page is visible. */
export function useTraffic(): Traffic {
  const [traffic, setTraffic] = useState<Traffic>({ rows: [] });
  useEffect(() => {
    const known = new Map<number, Row>();
    let last: Traffic = traffic;
    let after = 0;
    let drawnAt = 0;
    async function poll(): Promise<boolean> {
      const open = last.rows.flatMap(({ id, state }) => (state === 'started' ? id : [])).slice(-MOST_OPEN);
      const { run, rows, more } = await load('update', { after, open: open.join('.') });
      if (last.run && last.run.id !== run.id) {
        known.clear();
        after = 0;
        last = { rows: [] };
        return true;
      }
      const changed = rows.filter((row) => JSON.stringify(row) !== JSON.stringify(known.get(row.id)));
      for (const row of changed) {
        known.set(row.id, row);
        after = Math.max(after, row.id);
      }
      const gone = last.rows.filter(({ id }) => id < (run.oldest ?? Number.POSITIVE_INFINITY));
      for (const { id } of gone) known.delete(id);
      last = { run, more, rows: changed.length + gone.length > 0 ? [...known.values()] : last.rows };
      // Each drawing groups every row, so a page that is catching up draws only now and then.
      if (more && Date.now() - drawnAt < POLL_MS) return more;
      drawnAt = Date.now();
      setTraffic(last);
      return more;
    }
    function fallSilent(status: string, cause: string): void {
      const rows = last.rows.map((row) => (row.state === 'started' ? { ...row, lost: true } : row));
      setTraffic((shown) =>
        shown.silence?.status === status ? shown : { run: last.run, rows, silence: { status, cause } },
      );
    }
    async function loop(): Promise<void> {
      let more = false;
      const cause = 'The server is not responding. It may be suspended, or held in a debugger.';
      const watchdog = setTimeout(fallSilent, PATIENCE_MS, 'Not responding', cause);
      try {
        if (!document.hidden || !last.run) more = await poll();
      } catch (error) {
        fallSilent('Not connected', messageOf(error));
      }
      clearTimeout(watchdog);
      if (isLive) setTimeout(loop, more ? CATCH_UP_MS : POLL_MS);
    }
    void loop();
  }, []);
  return traffic;
}

/** While another resource loads, the last is shown for this long, so that moving through a list does not flicker. */
const LINGER_MS = 200;

type Loaded<T> = { value?: T; error?: string };

/** Loads a resource, and again when its path or `version` changes. Its value stays if the server cannot be reached. */
export function useLoaded<Path extends keyof Resources>(
  path: Path | undefined,
  version: string,
): Loaded<Resources[Path]> {
  const [loaded, setLoaded] = useState<Loaded<Resources[Path]> & { path?: Path }>({});
  useLayoutEffect(() => {
    if (path === undefined) return;
    let wanted = true;
    const timer = setTimeout(() => setLoaded((last) => (last.path === path ? last : {})), LINGER_MS);
    const failed = (error: unknown): void =>
      setLoaded((last) =>
        last.path === path && last.value && error instanceof NoAnswer ? last : { path, error: messageOf(error) },
      );
    load(path).then(
      (value) => wanted && setLoaded({ path, value }),
      (error) => wanted && failed(error),
    );
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [path, version]);
  return loaded;
}

/** Shortcuts by key, which hold anywhere but in a text field. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    function press(event: KeyboardEvent): void {
      const action = latest.current[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      action();
    }
    addEventListener('keydown', press);
    return () => removeEventListener('keydown', press);
  }, []);
}
