import type { BrowserContext, Page, Request, Route } from '@playwright/test';
import { nameIn, namingHeaders } from '../transport/naming.js';
import type { NameFor } from '../transport/propagation.js';

type Handler = Parameters<Page['route']>[1];
type Overrides = Parameters<Route['continue']>[0];

/**
 * Adds a name to the requests of a context's pages. It takes a route to do that: a context's extra headers would go to
 * every site, and make a page ask each for permission to send them.
 */
export async function nameRequests(context: BrowserContext, nameFor: NameFor): Promise<BrowserContext> {
  function withName(request: Request, overrides: Overrides = {}): Overrides {
    const name = nameFor(new URL(overrides.url ?? request.url()));
    const headers = overrides.headers ?? request.headers();
    // A cassette that the page or the test names itself comes first.
    if (name === undefined || nameIn(headers) !== undefined) return overrides;
    return { ...overrides, headers: { ...headers, ...namingHeaders(name, headers.baggage) } };
  }

  // A test's own route that calls `continue` sends its request past all other routes, so that adds the name too.
  const wrappers = new WeakMap<Handler, Handler>();
  function wrapped(handler: Handler): Handler {
    const wrapper: Handler = (route, request) => {
      const send = route.continue.bind(route);
      route.continue = (overrides) => send(withName(request, overrides));
      return handler(route, request);
    };
    if (!wrappers.has(handler)) wrappers.set(handler, wrapper);
    return wrappers.get(handler) as Handler;
  }
  function wrapRoutes(target: Page | BrowserContext): void {
    const [route, unroute] = [target.route.bind(target), target.unroute.bind(target)];
    target.route = (url, handler, options) => route(url, wrapped(handler), options);
    target.unroute = (url, handler) => unroute(url, handler && wrapped(handler));
  }

  await context.route(
    (url) => nameFor(url) !== undefined,
    (route, request) => route.fallback(withName(request)),
  );
  wrapRoutes(context);
  return context.on('page', wrapRoutes);
}
