import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { httpServer, using } from '../mcp/support.js';
import { suite, vitest } from '../plugins/runner.js';
import { answering, ask, round, user } from '../support/chat.js';
import { cassettesIn, folder, ROOT, serve } from '../support/harness.js';
import { connect, socketProvider } from '../support/sockets.js';
import { changedLines, randomId, recordInto } from './support.js';

vi.setConfig({ testTimeout: 180_000 });

test('the plugin records the tickets example again, with other ids, codes and times, and writes only new words', async () => {
  const cwd = suite({ 'package.json': '{"type":"module"}' });
  for (const name of ['database.js', 'help-desk.js', 'help-desk.test.js', 'stand-in.js'])
    cpSync(join(ROOT, 'test/examples/tickets', name), join(cwd, name));
  symlinkSync(join(ROOT, 'node_modules/@sqlite.org'), join(cwd, 'node_modules/@sqlite.org'));
  async function run(seed, mode) {
    const standIn = spawn(process.execPath, ['stand-in.js'], { cwd });
    onTestFinished(() => void standIn.kill());
    const variables = `${await once(standIn.stdout, 'data')}`.trim().split(' ');
    const env = { ...Object.fromEntries(variables.map((pair) => pair.split('='))), MOCKLLM_MODE: mode };
    const { code, output } = await vitest(['--sequence.shuffle.tests', `--sequence.seed=${seed}`], { cwd, env });
    expect([output, code]).toEqual([expect.stringContaining('4 passed'), 0]);
    return cassettesIn(join(cwd, '__cassettes__'));
  }
  const first = await run(1, 'record');
  expect(await run(2, 'record')).toEqual(first);
  const standIn = join(cwd, 'stand-in.js');
  writeFileSync(standIn, readFileSync(standIn, 'utf8').replace('I closed ticket', 'I have now closed ticket'));
  const lines = changedLines(first, await run(3, 'record'));
  expect(lines.map((line) => line.trim().split(':')[0])).toEqual(['- text', 'usage', 'take']);
  await run(4, 'replay');
});

test.each([false, true])('an MCP session that is recorded again changes no file (staged: %s)', async (staged) => {
  const cassettes = folder();
  const recordCalls = async (...cities) => {
    const use = ({ url }) =>
      using(`${url}/mcp`, async ({ call, client }) => {
        await client.listTools();
        for (const city of cities) await call('weather', { city });
        await call('count');
        await call('count');
      });
    return recordInto(cassettes, (await httpServer()).url, use, { staged });
  };
  const first = await recordCalls('Oslo', 'Lima');
  expect(await recordCalls('Lima', 'Oslo')).toEqual(first);
});

test.each([false, true])(
  'in the shared folder, tests that open alike keep their takes (staged: %s)',
  async (staged) => {
    const cassettes = folder();
    const agent = (fruit) => async (server) => {
      const { text } = await ask(server, 'What did I buy?');
      const [id] = /call_\w+/.exec(text);
      return (await ask(server, [user('What did I buy?'), ...round('orders', fruit, id)])).said;
    };
    const both = async (server) => [await agent('apples')(server), await agent('pears')(server)];
    const model = (word) =>
      answering(({ messages }) =>
        messages.length === 1
          ? { tool: 'orders', id: randomId('call') }
          : `${word[messages[2].content] ?? 'Some'} ${messages[2].content}`,
      );
    const first = await recordInto(cassettes, model({}), both, { staged });
    expect(await recordInto(cassettes, model({}), both, { staged })).toEqual(first);
    expect(changedLines(first, await recordInto(cassettes, model({ pears: 'Ripe' }), both, { staged }))).toHaveLength(
      2,
    );
    expect(await both(await serve({ cassettes, strict: true }))).toEqual(['Some apples', 'Ripe pears']);
  },
);

test('Responses over a socket is left alone, and a new step follows it', async () => {
  const cassettes = folder();
  const session =
    (prompts) =>
    async ({ url }) => {
      const peer = await connect(`${url}/v1/responses`);
      const said = [];
      const ids = [];
      for (const input of prompts) {
        const request = { type: 'response.create', model: 'm', store: false, previous_response_id: ids.at(-1), input };
        const { response } = await peer.send(request).until('response.completed');
        ids.push(response.id);
        said.push(response.output[0].content[0].text);
      }
      await peer.close();
      return said;
    };
  async function recordSession(...prompts) {
    const upstream = await serve();
    upstream.rule({ label: randomId('model'), reply: ({ prompt }) => `About ${prompt}` });
    return recordInto(cassettes, upstream.url, session(prompts));
  }
  const first = await recordSession('ants', 'bees');
  expect(await recordSession('ants', 'bees')).toEqual(first);
  await recordSession('ants', 'bees', 'cats');
  const mock = await serve({ cassettes, strict: true });
  expect([await session(['ants', 'bees', 'cats'])(mock), mock.failures()]).toEqual([
    ['About ants', 'About bees', 'About cats'],
    [],
  ]);
});

test('on any other socket, the steps that are the same to the byte are left alone', async () => {
  const cassettes = folder();
  async function session({ url }) {
    const peer = await connect(`${url}/chat`);
    const heard = [await peer.next(), await peer.send('Hello').next()];
    await peer.close();
    return heard.map(({ data }) => `${data}`);
  }
  async function recordSession(answer) {
    const { url } = await socketProvider(async (peer) => {
      await peer.send('Welcome').next();
      peer.send(answer);
    });
    return recordInto(cassettes, url, session);
  }
  const first = await recordSession('Hi');
  expect(await recordSession('Hi')).toEqual(first);
  await recordSession('Good day');
  expect(await session(await serve({ cassettes, strict: true }))).toEqual(['Welcome', 'Good day']);
});
