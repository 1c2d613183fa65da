import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { answering, ask, round, system, user } from '../support/chat.js';
import {
  cassettesIn,
  editCassettes,
  exchangesIn,
  folder,
  provider,
  record,
  serve,
  serveCli,
} from '../support/harness.js';

const echo = answering(({ messages }) => `Re: ${messages.at(-1).content}`);
const range = (count) => [...Array(count).keys()];
const prompts = (dir) => exchangesIn(dir).map(({ prompt }) => prompt);

test('200 parallel recordings into one cassette are all kept', async () => {
  const { dir } = await record(echo, (recorder) =>
    Promise.all(range(200).map((n) => ask(recorder, `Q${n}`, { cassette: 'one' }))),
  );
  const mock = await serve({ cassettes: dir });
  const replies = await Promise.all(range(200).map((n) => ask(mock, `Q${n}`)));
  expect(replies.map(({ said }) => said)).toEqual(range(200).map((n) => `Re: Q${n}`));
  expect(Object.keys(cassettesIn(dir))).toEqual(['one.yaml']);
});

test('two recorders in one folder lose nothing', async () => {
  const { url } = await provider(echo);
  const dir = folder();
  const recorders = await Promise.all([0, 1].map(() => serveCli(['record', '--upstream', url, dir])));
  await Promise.all(range(80).map((n) => ask(recorders[n % 2], `Q${n}`, { cassette: 'shared' })));
  expect(prompts(dir).sort()).toEqual(
    range(80)
      .map((n) => `Q${n}`)
      .sort(),
  );
});

test('kill -9 under load loses no finished recording, and the next recorder carries on', async () => {
  const { url } = await provider(echo);
  const dir = folder();
  const recorder = await serveCli(['record', '--upstream', url, dir]);
  const finished = [];
  const clients = range(8).map(async (client) => {
    for (let n = 0; (await ask(recorder, `Q${client}-${n}`, { cassette: 'load' })).ending === 'complete'; n++)
      finished.push(`Q${client}-${n}`);
  });
  await vi.waitUntil(() => finished.length > 60, { timeout: 20_000, interval: 3 });
  await recorder.stop('SIGKILL');
  await Promise.all(clients);
  expect(prompts(dir)).toEqual(expect.arrayContaining(finished));
  await record(url, (next) => ask(next, 'After', { cassette: 'load' }), { cassettes: dir });
  expect(prompts(dir)).toEqual(expect.arrayContaining([...finished, 'After']));
});

test('an append that a crash cut short is ignored, and mended by the next write', async () => {
  const long = answering('word '.repeat(30_000).match(/.{1,1000}/g));
  const { dir } = await record(long, async (recorder) => {
    for (const n of range(3)) await ask(recorder, [system('Be long'), user(`Q${n}`)], { cassette: 'big' });
  });
  expect(cassettesIn(dir)['big.yaml'].match(/system: Be long/g)).toHaveLength(1);
  appendFileSync(
    join(dir, 'big.yaml'),
    Buffer.concat([Buffer.from('---\nmockllm: 1\nprompt: "cut sh'), Buffer.alloc(500)]),
  );
  const mock = await serve({ cassettes: dir });
  expect((await ask(mock, [system('Be long'), user('Q2')])).status).toBe(200);
  await record(echo, (recorder) => ask(recorder, 'Q3', { cassette: 'big' }), { cassettes: dir });
  expect(prompts(dir)).toEqual(['Q0', 'Q1', 'Q2', 'Q3']);
});

test('recording again replaces only what replay would have served, in place, and keeps comments', async () => {
  const { dir } = await record(answering('Old'), async (recorder) => {
    for (const prompt of ['A', 'B', 'B', 'C']) await ask(recorder, prompt, { cassette: 'c' });
  });
  editCassettes(dir, (text) => `# Mine\n${text.replace('prompt: B', '# About B\nprompt: B')}`);
  const again = async (recorder) => {
    await ask(recorder, 'B', { cassette: 'c' });
    await ask(recorder, 'C', { cassette: 'c', model: 'other' });
  };
  await record(answering('New'), again, { cassettes: dir });
  expect(exchangesIn(dir).map(({ prompt, reply }) => `${prompt} ${reply[0].text}`)).toEqual([
    'A Old',
    'B New',
    'C Old',
    'C New',
  ]);
  expect(cassettesIn(dir)['c.yaml']).toMatch(/^# Mine\n.*# About B\n/s);
});

test.each([400, 401, 500])(
  'recording again and getting a %i keeps the good recording, and says why',
  async (status) => {
    const { dir } = await record(answering('Good'), (recorder) => ask(recorder, 'Hi'));
    const before = cassettesIn(dir);
    const { result, summary } = await record(answering(status), (recorder) => ask(recorder, 'Hi'), { cassettes: dir });
    expect(result.status).toBe(status);
    expect(cassettesIn(dir)).toEqual(before);
    expect(summary.notes).toEqual([expect.stringMatching(new RegExp(`kept .*hi.yaml:2 .* only a ${status}; --force`))]);
    await record(answering(status), (recorder) => ask(recorder, 'Hi'), { cassettes: dir, force: true });
    expect(exchangesIn(dir)).toMatchObject([{ wire: { status } }]);
  },
);

test('a chance 429 while recording again is saved with the retry that followed', async () => {
  const { dir } = await record(answering('Old'), (recorder) => ask(recorder, 'Hi'));
  const flaky = answering((_, { index }) => (index === 0 ? 429 : 'New'));
  await record(flaky, async (recorder) => [await ask(recorder, 'Hi'), await ask(recorder, 'Hi')], { cassettes: dir });
  expect(exchangesIn(dir)).toMatchObject([{ wire: { status: 429 } }, { reply: [{ text: 'New' }] }]);
});

test('a system prompt is stored once, and moves on when the exchange that holds it is replaced', async () => {
  const first = [system('You are the first edition of this agent.'), user('Go')];
  const { dir } = await record(echo, async (recorder) => [
    await ask(recorder, first, { cassette: 'c' }),
    await ask(recorder, [...first, ...round('look', 'seen')], { cassette: 'c' }),
  ]);
  expect(exchangesIn(dir).map(({ request }) => request.system)).toEqual([first[0].content, undefined]);
  const second = [system('You are the second edition of this agent.'), user('Go')];
  await record(echo, (recorder) => ask(recorder, second, { cassette: 'c' }), { cassettes: dir });
  expect(exchangesIn(dir).map(({ request }) => request.system)).toEqual([second[0].content, first[0].content]);
});

test('a cassette with CRLF line ends keeps them when it is added to', async () => {
  const { dir } = await record(echo, (recorder) => ask(recorder, 'A', { cassette: 'c' }));
  editCassettes(dir, (text) => text.replaceAll('\n', '\r\n'));
  await record(
    echo,
    async (recorder) => [await ask(recorder, 'A', { cassette: 'c' }), await ask(recorder, 'B', { cassette: 'c' })],
    { cassettes: dir },
  );
  expect(prompts(dir)).toEqual(['A', 'B']);
  expect(readFileSync(join(dir, 'c.yaml'), 'utf8')).not.toMatch(/[^\r]\n/);
});

test('a folder that cannot be written is reported and fails the run, and the client still gets its answer', async () => {
  const dir = folder();
  writeFileSync(join(dir, 'sub'), 'a file where a folder should be');
  const recorder = await serveCli(['record', '--upstream', (await provider(echo)).url, dir]);
  expect((await ask(recorder, 'Hi', { cassette: 'sub%2Fc' })).said).toBe('Re: Hi');
  expect(await recorder.stop()).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Problems:\n.*could not save the recording.*sub/),
  });
});

test.skipIf(process.platform === 'win32')('a disk that fills up fails the run and damages no cassette', async () => {
  const { url } = await provider(
    answering(({ messages }) => [messages[0].content === 'Big' ? 'x'.repeat(200_000) : 'Small']),
  );
  const { dir } = await record(url, (recorder) => ask(recorder, 'Little', { cassette: 'c' }));
  const before = cassettesIn(dir);
  // A limit on file size makes a write fail part-way, as a full disk does.
  const recorder = await serveCli(['record', '--upstream', url, dir], { shellFirst: "trap '' XFSZ; ulimit -f 64" });
  await ask(recorder, 'Big', { cassette: 'c' });
  expect(await recorder.stop()).toMatchObject({ code: 1, stderr: expect.stringContaining('EFBIG') });
  expect(cassettesIn(dir)).toEqual(before);
});

/** Records each request with the reply that is given beside it. */
const recordAll = (steps, { cassette, ...options } = {}) =>
  record(
    answering((_, { index }) => steps[index][0]),
    async (recorder) => {
      for (const [, messages, params] of steps) await ask(recorder, messages, { cassette, ...params });
    },
    options,
  );
const answers = (dir) => exchangesIn(dir).map(({ reply, wire }) => reply?.[0].text ?? wire.status);
const at = (temperature, reply) => [reply, [system('Be brief'), user('Hi')], { temperature }];
const weather = (result, reply) => [reply, [user('Weather?'), ...round('look', result)]];

test.each([
  ['before', [at(0, 401), at(1, 'Warm')]],
  ['after', [at(1, 'Warm'), at(0, 401)]],
])('a request that fails %s a variant of it succeeds keeps its good recording', async (_, steps) => {
  const { dir } = await recordAll([at(0, 'Cold')]);
  const { summary } = await recordAll(steps, { cassettes: dir });
  expect(answers(dir).sort()).toEqual(['Cold', 'Warm']);
  expect(summary.notes).toEqual([expect.stringMatching(/kept .* only a 401/)]);
  expect((await ask(await serve({ cassettes: dir }), ...at(0).slice(1))).said).toBe('Cold');
});

test('a recording that was put back is replaced after all once its request succeeds', async () => {
  const { dir } = await recordAll([at(0, 'Old')], { cassette: 'c' });
  await recordAll([at(1, 'Warm'), at(0, 429), at(0, 'New')], { cassettes: dir, cassette: 'c' });
  expect(answers(dir)).toEqual(['Warm', 429, 'New']);
});

test('the reply to a failed tool does not replace the reply to one that worked', async () => {
  const { dir } = await recordAll([weather('sunny', 'Sunny')]);
  await recordAll([weather('Error: down', 'Sorry')], { cassettes: dir });
  expect(answers(dir)).toEqual(['Sunny', 'Sorry']);
});

test('under `missing`, a request that replay cannot place is added beside the others', async () => {
  const { dir } = await recordAll([weather('sun', 'Sun'), weather('rain', 'Rain')]);
  await recordAll([weather('fog', 'Fog')], { cassettes: dir, missing: true });
  expect(answers(dir)).toEqual(['Sun', 'Rain', 'Fog']);
});

test('recordings that replay cannot choose between are safe from errors, and replaced one for one', async () => {
  const { dir } = await recordAll([weather('sun a', 'Sun 1'), weather('rain a', 'Rain 1')], { cassette: 'c' });
  const again = async (...steps) => answers((await recordAll(steps, { cassettes: dir, cassette: 'c' })).dir);
  expect(await again(weather('sun b', 401), weather('rain b', 401), weather('fog', 401))).toEqual(['Sun 1', 'Rain 1']);
  expect(await again(weather('sun c', 'Sun 2'), weather('rain c', 'Rain 2'))).toEqual(['Sun 2', 'Rain 2']);
  expect(await again(weather('sun d', 'Sun 3'), weather('rain d', 401))).toEqual(['Sun 3', 'Rain 2']);
});

test('in the shared folder, an error is saved beside similar good recordings only with its retry', async () => {
  const { dir } = await recordAll([weather('sun a', 'Sun'), weather('rain a', 'Rain')]);
  const again = async (...steps) => answers((await recordAll(steps, { cassettes: dir })).dir);
  expect(await again(weather('sun b', 401), weather('rain b', 401), weather('fog', 401))).toEqual(['Sun', 'Rain']);
  expect(await again(weather('fog', 429), weather('hail', 401), weather('fog', 'Fog'))).toEqual([
    'Sun',
    'Rain',
    429,
    'Fog',
  ]);
});
