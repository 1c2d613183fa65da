import type { IncomingHttpHeaders } from 'node:http';

// How a request says, in its headers, which cassette or which test it is for.

/** The header that names a cassette. */
export const CASSETTE_HEADER = 'x-mockllm-cassette';

/** The same as a member of W3C baggage, which tracing libraries pass on from one request to the next. */
const IN_BAGGAGE = /(?:^|,)\s*mockllm\.cassette\s*=\s*([^\s,;]*)[^,]*/;

/** How the name of a running test begins. A cassette's name has no colon. */
export const TEST_PREFIX = 'test:';

/** The cassette or test that a request's headers name. */
export function nameIn(headers: IncomingHttpHeaders): string | undefined {
  const { [CASSETTE_HEADER]: header, baggage } = headers;
  if (header !== undefined || baggage === undefined) return header?.toString();
  const encoded = IN_BAGGAGE.exec(`${baggage}`)?.[1];
  // Some tracing libraries encode a space as a form would.
  return encoded ? (new URLSearchParams(`name=${encoded.replaceAll('&', '%26')}`).get('name') as string) : undefined;
}

/** Baggage without the member that is meant for mockllm. */
export const withoutName = (baggage: string): string => baggage.replace(IN_BAGGAGE, '').replace(/^\s*,\s*/, '');

/** The headers that name a test. `baggage` is what the request has already. */
export const namingHeaders = (name: string, baggage = ''): Record<string, string> => ({
  [CASSETTE_HEADER]: name,
  baggage: [withoutName(baggage), `mockllm.cassette=${encodeURIComponent(name)}`].filter(Boolean).join(),
});
