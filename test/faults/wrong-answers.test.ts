import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { recorded, replaying, setClock } from '../match/support.js';
import { ask, system, user } from '../support/chat.js';
import { cli, folder, record, send, serve, serveCli } from '../support/harness.js';

const answerTo = async (before, after) => {
  const { said, status } = await ask(await replaying([[before, 'Recorded']]), after);
  return status === 200 ? said : 'miss';
};

describe('a finished job stays finished', () => {
  const STATES = ['validating', 'in_progress', 'completed'];
  const start = (server) => send(`${server.url}/v1/batches`, { body: { input_file_id: 'f' } });

  test.each([
    ['GET', '/v1/batches/batch_1', undefined],
    ['POST', '/v1/operations:fetch', { operation: 'batch_1' }],
  ])('when polled by %s, until it is started again', async (method, path, body) => {
    const polls = async (server, count) => {
      const states = [];
      while (states.length < count)
        states.push(JSON.parse((await send(server.url + path, { method, body })).text).status);
      return states;
    };
    const job = ({ index }, response) =>
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ id: 'batch_1', status: STATES[Math.max(0, index - 1)] }));
    const { dir } = await record(job, async (recorder) => [await start(recorder), await polls(recorder, 3)]);
    const mock = await serve({ cassettes: dir });
    for (const _run of [1, 2]) {
      await start(mock);
      expect(await polls(mock, 5)).toEqual([...STATES, 'completed', 'completed']);
    }
  });
});

describe('what only looks like a per-run value is content', () => {
  test.each([
    ['Who won the U17-football cup?', 'Who won the U17-hockey cup?'],
    ['U17-football cup: who won?', 'U17-hockey cup: who won?'],
    ['Who won the U17-football cup?', 'Who lost the U17-football cup?'],
    ['Is the U1-line late?', 'Is the U1-bus late?'],
    ['Copy /tmp/one/x to /tmp/two/x', 'Copy /tmp/six/x to /tmp/six/x'],
    ['Copy /tmp/six/x to /tmp/six/x', 'Copy /tmp/one/x to /tmp/two/x'],
    ['Is 1930385000 a prime?', 'Is 1930385011 a prime?'],
    ['Refund order 1930385000123', 'Refund order 1930385000777'],
  ])('"%s" does not answer "%s"', async (before, after) => {
    setClock(1930385100_000);
    expect(await answerTo(before, after)).toBe('miss');
  });

  test.each([
    ['Please U17-k3j9x2 greet me', 'Please U17-banana greet me'],
    ['U1-rain Go', 'U1-snow Go'],
    ['{"timestamp":1930385000}', '{"timestamp":1930385011}'],
    ['Create test-1930385000123', 'Create test-1930385000777'],
  ])('"%s" still answers "%s"', async (before, after) => {
    setClock(1930385100_000);
    expect(await answerTo(before, after)).toBe('Recorded');
  });

  test("a URL's path is not the working folder", async () => {
    const at = (cwd) => [system(`Working directory: ${cwd}`), user('Go')];
    const urls = 'GET /app/login, <a href="/app/login">, [it](/app/login), ?next=/app/login. Visit /app/login';
    const args = { url: '/app/login', path: '/app/src' };
    const mock = await replaying([
      [at('/app'), `Edit /app/login.ts. ${urls}`],
      [at('/app'), { tool: 'open', args }],
    ]);
    expect((await ask(mock, at('/ci/x'))).said).toBe(`Edit /ci/x/login.ts. ${urls}`);
    expect(JSON.parse((await ask(mock, at('/ci/x'))).args)).toEqual({ ...args, path: '/ci/x/src' });
  });
});

test.each([440, 12_000])('the YAML for a miss on %i characters answers that prompt alone', async (length) => {
  const prompt = (end) => `${'Summarise the report below. '.repeat(length / 28)}${end}`;
  const cassettes = folder();
  const empty = await serve({ cassettes });
  let pasted = '';
  for (const end of ['cats', 'dogs']) {
    const { error } = await ask(empty, prompt(end));
    pasted += `${error.slice(error.indexOf('\n---\n') + 1).replace('Write the reply here.', end)}\n`;
  }
  writeFileSync(join(cassettes, 'pasted.yaml'), pasted);
  const mock = await serve({ cassettes });
  expect((await ask(mock, prompt('dogs'))).said).toBe('dogs');
  expect((await ask(mock, prompt('cats'))).said).toBe('cats');
  expect((await ask(mock, prompt('fish'))).status).toBe(400);
});

test('two suggestions can be pasted in a row from the log', async () => {
  const cassettes = folder();
  const server = await serveCli(['replay', cassettes]);
  for (const prompt of ['One', 'Two']) await ask(server, prompt);
  const suggestions = (await server.stop()).stderr.match(/^ *---\n.*?Write the reply here\.\n/gms);
  writeFileSync(join(cassettes, 'pasted.yaml'), suggestions.join(''));
  const mock = await serve({ cassettes });
  for (const prompt of ['One', 'Two']) expect((await ask(mock, prompt)).said).toBe('Write the reply here.');
});

test('a recording under a frozen Date keeps the real time, and knows what today was', async () => {
  setClock('2020-02-03T10:00:00');
  const cassettes = await recorded([['Today is 2020-02-03', 'It is 2020-02-03']]);
  setClock('2021-06-07T10:00:00');
  expect((await ask(await serve({ cassettes }), 'Today is 2021-06-07')).said).toBe('It is 2021-06-07');
  expect(await cli(['check', cassettes, '--max-age', '1d'])).toMatchObject({ code: 0 });
});
