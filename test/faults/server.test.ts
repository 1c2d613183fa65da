import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { answering, ask, system, user } from '../support/chat.js';
import {
  cassettesIn,
  cli,
  editCassettes,
  exchangesIn,
  folder,
  record,
  send,
  serve,
  serveCli,
} from '../support/harness.js';

test('what was used, edited or added under --watch is not pruned, and the rest is', async () => {
  const written = (name) => `---\nprompt: ${name}\nreply: Answer ${name}\n`;
  const dir = folder({ 'all.yaml': ['A', 'B', 'Idle'].map(written).join('') });
  const report = join(folder(), 'report.json');
  const server = await serveCli(['replay', '--watch', '--report', report, dir]);
  for (const prompt of ['A', 'B']) await ask(server, prompt);
  editCassettes(dir, (text) => text.replace('Answer B', 'Better') + written('New'));
  await vi.waitFor(() => expect(server.output.stderr).toContain('loaded 4 exchanges again'), 20_000);
  await server.stop();
  expect((await cli(['prune', '--report', report, dir])).code).toBe(0);
  expect(exchangesIn(dir).map(({ prompt }) => prompt)).toEqual(['A', 'B', 'New']);
});

describe('a request that is no conversation', () => {
  const counting = ({ index }, response) => response.writeHead(200, { 'content-type': 'text/plain' }).end(`${index}`);
  const get = async ({ url }, [path, headers]) => {
    const { status, text } = await send(url + path, { method: 'GET', headers });
    return status === 200 ? Number(text) : 'miss';
  };
  const getAll = async (server, requests) => {
    const answers = [];
    for (const request of requests) answers.push(await get(server, request));
    return answers;
  };

  test.each([
    ['?key=', ['/setting?key=colour'], ['/setting?key=size'], ['/setting?key=shape']],
    ['a long ?key=', ['/get?key=reports/1.pdf'], ['/get?key=reports/2.pdf'], ['/get?key=reports/3.pdf']],
    ['Range', ['/file', { range: 'bytes=0-3' }], ['/file', { range: 'bytes=4-7' }], ['/file']],
    ['If-None-Match', ['/file'], ['/file', { 'if-none-match': '"a"' }], ['/file', { 'if-none-match': '"b"' }]],
    ['Accept', ['/file', { accept: '*/*' }], ['/file', { accept: 'text/csv' }], ['/file', { accept: 'text/xml' }]],
  ])('is told from another by %s', async (_, first, second, other) => {
    const { dir } = await record(counting, (recorder) => getAll(recorder, [first, second]));
    expect(await getAll(await serve({ cassettes: dir }), [second, second, first, other])).toEqual([1, 1, 0, 'miss']);
  });

  test.each([
    ['/v1beta/files', 'short'],
    ['/search', ['AIza', 'Sy1'.repeat(11), 'ab'].join('')],
    ['/search', 'Corp-2024-abcdef'],
  ])('to %s matches with a dummy in place of the key %s', async (path, key) => {
    const { dir } = await record(counting, (recorder) => get(recorder, [`${path}?key=${key}&q=1`]));
    expect(JSON.stringify(cassettesIn(dir))).not.toContain(key);
    const requests = [key, 'mockllm', 'test'].map((sent) => [`${path}?q=1&key=${sent}`]);
    expect(await getAll(await serve({ cassettes: dir }), requests)).toEqual([0, 0, 0]);
  });

  test('is answered by a recording of format 1, which kept no keys or headers, or by a hand-written reply', async () => {
    const { dir } = await record(counting, (recorder) => get(recorder, ['/file']));
    editCassettes(dir, (text) => `${text.replace('mockllm: 2', 'mockllm: 1')}---\nhttp: GET /written\nraw: "7"\n`);
    const requests = [
      ['/file?key=colour'],
      ['/file', { range: 'bytes=0-3' }],
      ['/written', { 'if-none-match': '"a"' }],
    ];
    expect(await getAll(await serve({ cassettes: dir }), requests)).toEqual([0, 0, 7]);
  });
});

test('tool definitions that name a folder drift alike in any order', async () => {
  const askIn = (server, cwd, named) =>
    ask(server, [system(`Working directory: ${cwd}`), user('List')], {
      tools: [{ type: 'function', function: { name: 'ls', description: `Lists ${named}` } }],
    });
  const { dir } = await record(answering('Done'), (recorder) => askIn(recorder, '/srv/one', '/srv/one'));
  for (const order of [
    ['/srv/two', '/srv/other'],
    ['/srv/other', '/srv/two'],
  ]) {
    const mock = await serve({ cassettes: dir });
    for (const cwd of order) await askIn(mock, cwd, '/srv/two');
    expect(mock.journal().map(({ drift }) => drift.length)).toEqual(order.map((cwd) => (cwd === '/srv/two' ? 0 : 1)));
  }
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects', () => Promise.reject(new Error('no JSON'))],
])('an onExchange listener that %s is reported, and streams go on', async (_, listener) => {
  const mock = await serve();
  const heard = [];
  mock.onExchange(listener);
  mock.onExchange(({ id }) => heard.push(id));
  mock.script('U1-a', [{ text: ['a', 'b'], pace: 5 }]);
  for (const _ of [1, 2]) expect((await ask(mock, 'U1-a')).said).toBe('ab');
  const { problems } = await mock.close();
  expect([heard, problems]).toEqual([[1, 2], [expect.stringMatching(/^an onExchange listener failed: .*JSON/)]]);
});

test('a request keeps its place in its takes when another document in the file is edited', async () => {
  const written = [
    ['A', 'one'],
    ['A', 'two'],
    ['B', 'old'],
  ].map(([prompt, reply]) => `---\nprompt: ${prompt}\nreply: ${reply}\n`);
  const dir = folder({ 'all.yaml': written.join('') });
  const mock = await serve({ cassettes: dir, watch: true });
  expect((await ask(mock, 'A')).said).toBe('one');
  editCassettes(dir, (text) => text.replace('old', 'newer'));
  await vi.waitFor(async () => expect((await ask(mock, 'B')).said).toBe('newer'), 20_000);
  expect((await ask(mock, 'A')).said).toBe('two');
});
