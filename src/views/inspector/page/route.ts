import { useLayoutEffect, useState } from 'preact/hooks';

/** What is shown. It lives in the URL's fragment, so that it can be linked to, and outlasts a reload. */
export interface PageRoute {
  view: 'traffic' | 'cassettes';
  id?: number;
  tab?: string;
  /** The run that a request's id belongs to, since every run counts from 1. */
  run?: string;
  search?: string;
  /** The words that the list is filtered by, with commas between them. */
  only?: string;
}

/** The link to a route. */
export function hrefOf({ view, id, tab, ...rest }: PageRoute): string {
  const path = id === undefined ? [view] : tab ? [view, id, tab] : [view, id];
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value)).toString();
  return `#/${path.join('/')}${query && `?${query}`}`;
}

/** The route that the URL names now. An id that is no number names nothing. */
export function currentRoute(): PageRoute {
  const [path = '', query] = location.hash.split('?');
  const [, view, id, tab] = path.split('/');
  const { run, search, only } = Object.fromEntries(new URLSearchParams(query));
  return { view: view === 'cassettes' ? view : 'traffic', id: id ? Number(id) : undefined, tab, run, search, only };
}

/** The route with nothing selected, and the list as it is. */
export const overviewRoute = (): PageRoute => ({ ...currentRoute(), id: undefined, run: undefined });

/** Goes to a route. With `replace`, Back skips the one that it leaves. */
export function go(route: PageRoute, how: 'assign' | 'replace' = 'assign'): void {
  location[how](hrefOf(route));
  // The browser's own event comes too late for a field that is being typed in.
  dispatchEvent(new Event('hashchange'));
}

/** The route, followed as it changes. */
export function useRoute(): PageRoute {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return currentRoute();
}
