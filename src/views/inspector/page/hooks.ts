import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../base/errors.js';
import type { Resources, Row, RunOverview } from '../model.js';
import { isLive, load } from './source.js';

const POLL_MS = 500;
/** While catching up, the server is left this long for its streams between updates. */
const CATCH_UP_MS = 5;
/** The most unfinished exchanges to ask about at once, since their ids go in the URL. */
const MOST_OPEN = 500;

/** The run so far. `error` says why it has stopped being updated. */
export interface Traffic {
  run?: RunOverview;
  rows: Row[];
  error?: string;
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
      last = { run, rows: changed.length + gone.length > 0 ? [...known.values()] : last.rows };
      // Each drawing groups every row, so a page that is catching up draws only now and then.
      if (more && Date.now() - drawnAt < POLL_MS) return more;
      drawnAt = Date.now();
      setTraffic(last);
      return more;
    }
    async function loop(): Promise<void> {
      let more = false;
      try {
        if (!document.hidden || !last.run) more = await poll();
      } catch (error) {
        setTraffic({ ...last, error: messageOf(error) });
      }
      if (isLive) setTimeout(loop, more ? CATCH_UP_MS : POLL_MS);
    }
    void loop();
  }, []);
  return traffic;
}

type Loaded<T> = { value?: T; error?: string };

/** Loads a resource, and again when its path or `version` changes. The old value stays until the new one comes. */
export function useLoaded<Path extends keyof Resources>(path: Path, version: string): Loaded<Resources[Path]> {
  const [loaded, setLoaded] = useState<Loaded<Resources[Path]>>({});
  useEffect(() => {
    let wanted = true;
    load(path).then(
      (value) => wanted && setLoaded({ value }),
      (error) => wanted && setLoaded({ error: messageOf(error) }),
    );
    return () => {
      wanted = false;
    };
  }, [path, version]);
  return loaded;
}

/** What is shown. It lives in the URL's fragment, so that it can be linked to. */
export interface PageRoute {
  view: 'traffic' | 'cassettes';
  id?: number;
  tab?: string;
}

/** The link to a route. */
export const hrefOf = ({ view, id, tab }: PageRoute): string =>
  `#/${[view, id, tab].filter((part) => part !== undefined).join('/')}`;

/** Goes to a route without adding to the history. */
export const go = (route: PageRoute): void => location.replace(hrefOf(route));

/** The route that the URL names now. */
export function currentRoute(): PageRoute {
  const [, view, id = '', tab] = location.hash.split('/');
  return { view: view === 'cassettes' ? view : 'traffic', id: /^\d+$/.test(id) ? Number(id) : undefined, tab };
}

/** The same, followed as it changes. */
export function useRoute(): PageRoute {
  const [route, setRoute] = useState(currentRoute);
  useLayoutEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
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
