import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cassettesIn, exchangesIn, folder, ROOT, record, send, serve } from '../support/harness.js';
import { replyTo, runApp, standIn } from '../support/plain-app.js';

// The release that wrote format 1 recorded these cassettes, from a stand-in provider.
const oldCassettes = () => folder(cassettesIn(join(ROOT, 'test/cassette/format-1-plain')));

const bytesOf = (body, run) => {
  const reply = replyTo(body, run);
  return typeof reply === 'string' ? reply : JSON.stringify(reply, null, 2);
};

/** Replays the app, and expects each reply to be what the stand-in said in the run that `runOf` names for it. */
async function expectReplay(cassettes, runOf) {
  const mock = await serve({ cassettes, strict: true });
  const calls = await runApp(mock.url);
  expect(calls.map(({ reply }) => reply)).toEqual(calls.map(({ body }) => bytesOf(body, runOf(body))));
  expect(await mock.close()).toMatchObject({ counts: { recording: 7 }, drift: [], unused: [] });
}

describe('Completions and Interactions that format 1 stored as plain exchanges', () => {
  test('answer with the same bytes', () => expectReplay(oldCassettes(), () => 'first'));

  test('do not answer another prompt', async () => {
    const mock = await serve({ cassettes: oldCassettes() });
    const body = { model: 'm', prompt: 'Twice upon a time', stream: true };
    expect((await send(`${mock.url}/v1/completions`, { body })).status).toBe(400);
  });

  test('are replaced when they are recorded again, though every id is new', async () => {
    const { dir } = await record(standIn('second'), ({ url }) => runApp(url), { cassettes: oldCassettes() });
    expect(exchangesIn(dir).map(({ http, request }) => http ?? request.api)).toEqual([
      ...Array(3).fill('openai-completions'),
      ...Array(4).fill('gemini-interactions'),
    ]);
    await expectReplay(dir, () => 'second');
  });

  test('stay where only another conversation with the same tool result is recorded again', async () => {
    const { dir } = await record(standIn('second'), ({ url }) => runApp(url, ['Oslo']), { cassettes: oldCassettes() });
    await expectReplay(dir, (body) => (JSON.stringify(body).includes('Paris') ? 'first' : 'second'));
  });

  test('are served by --missing, and outlast a provider that fails', async () => {
    const failing = (_, response) => response.writeHead(503).end('{}');
    const ask = ({ url }) =>
      send(`${url}/v1/completions`, { body: { model: 'm', prompt: 'Once upon a time', stream: true } });
    const cassettes = oldCassettes();
    const before = cassettesIn(cassettes);
    expect((await record(failing, ask, { cassettes, missing: true })).result.status).toBe(200);
    expect((await record(failing, ask, { cassettes })).result.status).toBe(503);
    expect(cassettesIn(cassettes)).toEqual(before);
  });

  test('may be written by hand', async () => {
    const yaml = `http: POST /v1/completions\nbody: '{"model":"m","prompt":"Hi"}'\nraw: { mine: true }\n`;
    const mock = await serve({ cassettes: folder({ 'a.yaml': yaml }) });
    expect((await send(`${mock.url}/v1/completions`, { body: { prompt: 'Hi', model: 'm' } })).text).toBe(
      '{"mine":true}',
    );
  });
});
