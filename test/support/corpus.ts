import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { provider, ROOT, record, send } from './harness.js';

const FILE = join(ROOT, '../shared/corpus/conversations.jsonl.gz');

/** Real provider traffic, which is kept outside the project. */
export const conversations = existsSync(FILE)
  ? gunzipSync(readFileSync(FILE))
      .toString()
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
  : [];

export const hasCorpus = conversations.length > 0;
if (!hasCorpus) console.warn('Skipping the corpus tests: ../shared/corpus is absent.');

export const bytesOf = ({ body, bodyBase64 }) =>
  bodyBase64 ? Buffer.from(bodyBase64, 'base64') : Buffer.from(body ?? '');

/** Sends a corpus request under its conversation's cassette, perhaps with another body or path. */
export function sendRequest(
  server,
  index,
  { request },
  { body = bytesOf(request), path = request.path, headers } = {},
) {
  return send(`${server.url}/@c${index}${path}`, {
    method: request.method,
    headers: { ...request.headers, ...headers },
    body: body.length === 0 ? undefined : body,
  });
}

/** Calls `visit` on some items, a few at a time. */
export async function inParallel(items, visit) {
  const queue = items.values();
  await Promise.all(
    Array.from({ length: 8 }, async () => {
      for (const item of queue) await visit(item);
    }),
  );
}

/** A provider that gives each request of `sendCorpus` its response. */
export const corpusProvider = () =>
  provider(({ headers }, response) => {
    const [index, at] = headers['x-corpus'].split(' ');
    const recorded = conversations[index].exchanges[at].response;
    response.writeHead(recorded.status, recorded.headers).end(bytesOf(recorded));
  });

/** Sends every conversation to a recorder, under a cassette of its own. `skips` leaves some exchanges out. */
export const sendCorpus = (recorder, { check = (_response, _exchange) => undefined, skips = (_one, _next) => false }) =>
  inParallel([...conversations.entries()], async ([index, { exchanges }]) => {
    for (const [at, exchange] of exchanges.entries())
      if (!skips(exchange, exchanges[at + 1]))
        check(await sendRequest(recorder, index, exchange, { headers: { 'x-corpus': `${index} ${at}` } }), exchange);
  });

/** Records every conversation into a folder. */
export async function recordCorpus(cassettes, check?) {
  return record((await corpusProvider()).url, (recorder) => sendCorpus(recorder, { check }), { cassettes });
}
