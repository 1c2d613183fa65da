import type { Format } from './exchange.js';
import { at, bytes, has, list } from './field.js';
import { headerMap, method, status, url } from './http.js';

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 60e3, h: 3600e3 };

/** The cassettes of go-vcr v1 to v4. They share their top level with vcrpy's, but say `url` where those say `uri`. */
export const goVcr: Format = {
  name: 'go-vcr',
  entries(root) {
    const interactions = at(root, 'interactions');
    return has(at(interactions, 0, 'request'), 'url') ? list(interactions) : undefined;
  },
  read: (entry) => ({
    method: method(at(entry, 'request', 'method')),
    url: url(at(entry, 'request', 'url')),
    requestHeaders: headerMap(at(entry, 'request', 'headers')),
    requestBody: bytes(at(entry, 'request', 'body')),
    status: status(at(entry, 'response', 'code')),
    headers: headerMap(at(entry, 'response', 'headers')),
    body: bytes(at(entry, 'response', 'body')),
    // It is the only time that go-vcr keeps, so it stands for the whole exchange.
    totalMs: milliseconds(at(entry, 'response', 'duration').value),
  }),
};

/** A Go duration, as text such as `1m2.5s` or as nanoseconds. Zero means that it was not measured. */
function milliseconds(duration: unknown): number | undefined {
  if (typeof duration === 'number') return duration > 0 ? duration / 1e6 : undefined;
  if (typeof duration !== 'string') return undefined;
  let total = 0;
  for (const [, count, unit = ''] of duration.matchAll(/([\d.]+)(ns|us|µs|ms|s|m|h)/gy)) {
    total += Number(count) * (UNIT_MS[unit] ?? 0);
  }
  return total || undefined;
}
