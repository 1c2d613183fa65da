import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../base/errors.js';
import type { Row, RunOverview } from '../model.js';
import { source } from './source.js';

const POLL_MS = 500;
/** While catching up, the server is left this long for its streams between updates. */
const CATCH_UP_MS = 5;
/** So many ids fit in a URL. */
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
      const { run, rows, more } = await source.update(after, open);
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
      if (source.live) setTimeout(loop, more ? CATCH_UP_MS : POLL_MS);
    }
    void loop();
  }, []);
  return traffic;
}

/** Loads a value, and again when `version` changes. The old one stays until the new one comes. */
export function useLoaded<T>(load: () => Promise<T>, version: unknown): { value?: T; error?: string } {
  const [loaded, setLoaded] = useState<{ value?: T; error?: string }>({});
  useEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setLoaded({ value }),
      (error) => wanted && setLoaded({ error: messageOf(error) }),
    );
    return () => {
      wanted = false;
    };
  }, [version]);
  return loaded;
}

/** What is shown. It lives in the URL's fragment, so that it can be linked to. */
export interface PageRoute {
  view: 'traffic' | 'cassettes';
  id?: number;
  tab?: string;
}

/** The link to a place. */
export const hrefOf = ({ view, id, tab }: PageRoute): string =>
  `#/${[view, id, tab].filter((part) => part !== undefined).join('/')}`;

/** Goes to a place without adding to the history. */
export const go = (place: PageRoute): void => location.replace(hrefOf(place));

/** The place that the URL names now. */
export function currentPlace(): PageRoute {
  const [, view, id = '', tab] = location.hash.split('/');
  return { view: view === 'cassettes' ? view : 'traffic', id: /^\d+$/.test(id) ? Number(id) : undefined, tab };
}

/** The same, followed as it changes. */
export function usePlace(): PageRoute {
  const [place, setPlace] = useState(currentPlace);
  useLayoutEffect(() => {
    const follow = (): void => setPlace(currentPlace());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return place;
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
