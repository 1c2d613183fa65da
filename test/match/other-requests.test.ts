import { expect, test } from 'vitest';
import { record, send, serve } from '../support/harness.js';

/** Records some requests, whose answers are their numbers, and gives a function that replays one. */
async function replayer(...requests) {
  const call = ({ url }, [path, options]) => send(url + path, options);
  const numbered = ({ index }, response) => response.writeHead(200, { 'content-type': 'text/plain' }).end(`${index}`);
  const { dir } = await record(numbered, async (recorder) => {
    for (const request of requests) await call(recorder, request);
  });
  const mock = await serve({ cassettes: dir });
  return async (...request) => {
    const { status, text } = await call(mock, request);
    return status === 200 ? Number(text) : 'miss';
  };
}

test('a JSON body matches in any key order, and with other per-run values', async () => {
  const replay = await replayer(
    ['/v1/embeddings', { body: { model: 'e', input: ['a', 'b'] } }],
    ['/v1/embeddings', { body: { model: 'e', input: 'U1-aaa in /tmp/job-A' } }],
  );
  expect(await replay('/v1/embeddings', { body: { input: ['a', 'b'], model: 'e' } })).toBe(0);
  expect(await replay('/v1/embeddings', { body: { model: 'e', input: ['b', 'a'] } })).toBe('miss');
  expect(await replay('/v1/embeddings', { body: { model: 'e', input: 'U1-bbb in /tmp/job-B' } })).toBe(1);
});

test('the method, path and query must be the same, apart from order and keys', async () => {
  const get = { method: 'GET' };
  const replay = await replayer(['/v1/files?a=1&b=2&key=one', get], ['/v1/files/f1', { method: 'DELETE' }]);
  expect(await replay('/v1/files?key=two&b=2&a=1', get)).toBe(0);
  expect(await replay('/v1/files?a=1&b=3', get)).toBe('miss');
  expect(await replay('/v1/files/f1', get)).toBe('miss');
  expect(await replay('/v1/files/f2', { method: 'DELETE' })).toBe('miss');
});

test("a form matches under any boundary and field order, but its files' bytes and order count", async () => {
  async function upload(...fields) {
    const form = new FormData();
    for (const [name, value] of fields)
      form.append(name, typeof value === 'string' ? value : new File([Uint8Array.of(255, value)], 'a.png'));
    const encoded = new Response(form);
    const headers = { 'content-type': encoded.headers.get('content-type') };
    return ['/v1/images/edits', { headers, body: Buffer.from(await encoded.arrayBuffer()) }];
  }
  const [model, one, two] = [
    ['model', 'm'],
    ['image[]', 1],
    ['image[]', 2],
  ];
  const replay = await replayer(await upload(model, one, two));
  expect(await replay(...(await upload(one, two, model)))).toBe(0);
  expect(await replay(...(await upload(model, two, one)))).toBe('miss');
  expect(await replay(...(await upload(model, one, ['image[]', 3])))).toBe('miss');
});

test('bodies that differ in the last digit of a 64-bit id do not match', async () => {
  const job = (text) => ['/v1/jobs', { headers: { 'content-type': 'application/json' }, body: Buffer.from(text) }];
  const replay = await replayer(job('{"id":1234567890123456789,"a":1}'));
  expect(await replay(...job('{"a":1, "id":1234567890123456789}'))).toBe(0);
  expect(await replay(...job('{"id":1234567890123456788,"a":1}'))).toBe('miss');
});
