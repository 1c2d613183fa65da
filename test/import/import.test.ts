import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readForeign } from '../../src/import/formats/index.js';
import { decompress } from '../../src/wire/compression.js';
import { ask, frames, user } from '../support/chat.js';
import { cassettesIn, cli, exchangesIn, folder, ROOT, send, serve } from '../support/harness.js';

const FOREIGN = join(ROOT, '../shared/corpus/foreign');
if (!existsSync(FOREIGN)) console.warn('Skipping the import of real files: ../shared/corpus/foreign is absent.');

const entry = (method, url, mimeType, text, request = {}) => ({
  startedDateTime: '2024-05-01T10:00:00Z',
  request: { method, url, headers: [], ...request },
  response: { status: 200, headers: [{ name: 'set-cookie', value: 'id=COOKIE' }], content: { mimeType, text } },
  timings: { wait: 300, receive: 700 },
});

const chat = (reply, headers = []) =>
  entry('POST', 'https://llm.example/v1/chat/completions', 'text/event-stream', frames(reply).join(''), {
    headers,
    postData: { text: JSON.stringify({ model: 'gpt-test', stream: true, messages: [user('Hello')] }) },
  });

const har = (...entries) => JSON.stringify({ log: { entries } });

describe('mockllm import', () => {
  it.skipIf(!existsSync(FOREIGN))('imports every real file, and replays the bodies that it holds', async () => {
    const out = folder();
    const sources = readdirSync(FOREIGN, { recursive: true }).filter((name) => /\.(ya?ml|har|json)$/.test(name));
    const { code, stdout } = await cli(['import', ...sources, '--out', out, '--json'], { cwd: FOREIGN });
    const results = JSON.parse(stdout);
    expect([code, results.length]).toEqual([0, 30]);
    for (const { source, file } of results) {
      const mock = await serve({ cassettes: file });
      for (const held of readForeign(readFileSync(join(FOREIGN, source)), source).exchanges) {
        const { pathname, search } = new URL(held.url);
        const { 'content-type': type = 'application/json' } = held.requestHeaders;
        const request = { method: held.method, headers: { 'content-type': type }, body: held.requestBody };
        const { status, bytes } = await send(mock.url + pathname + search, request);
        const body = await decompress(held.body, held.headers['content-encoding'], 1e8);
        expect([status, bytes.toString('latin1')], source).toEqual([held.status, body.toString('latin1')]);
      }
    }
    expect((await cli(['check', out, '--isolated'])).code).toBe(0);
  });

  it("keeps a browser's API calls with their date and timing, and leaves out the page", async () => {
    const cwd = folder({
      'page.har': har(
        entry('GET', 'https://llm.example/', 'text/html', '<p>'),
        entry('GET', 'https://llm.example/app.js', 'text/javascript', ';'),
        entry('POST', 'https://stats.example/hit', 'application/json', '{}'),
        entry('OPTIONS', 'https://llm.example/v1/chat/completions', 'text/plain', ''),
        entry('GET', 'data:text/plain,x', 'text/plain', 'x'),
        entry('GET', 'https://llm.example/v1/models', 'application/json', '{"data":[]}'),
        chat('Hi there'),
      ),
    });
    const { stderr } = await cli(['import', 'page.har'], { cwd });
    expect(stderr).toMatch(/is not an HTTP request\n.*left out 4 requests/);
    expect(exchangesIn(cwd)).toMatchObject([
      { http: 'GET /v1/models' },
      { prompt: 'Hello', wire: { at: '2024-05-01T10:00:00+00:00', wait: 300 } },
    ]);
    expect((await ask(await serve({ cassettes: join(cwd, 'cassettes') }), 'Hello')).said).toBe('Hi there');
    await cli(['import', 'page.har', '--all', '--force'], { cwd });
    expect(exchangesIn(cwd)).toHaveLength(6);
  });

  it('redacts on the way in', async () => {
    const headers = [{ name: 'Authorization', value: 'Bearer my0own0long0credential' }];
    const cwd = folder({ 'a.har': har(chat(`my0own0long0credential sk-ant-${'x1'.repeat(20)} acct_12`, headers)) });
    await cli(['import', 'a.har', '--redact', 'acct_\\d+'], { cwd });
    expect(exchangesIn(cwd)[0].reply).toEqual([{ text: '[REDACTED] [REDACTED] [REDACTED]' }]);
    expect(cassettesIn(cwd)['cassettes/a.yaml']).not.toMatch(/COOKIE|my0ow|acct/);
  });

  it('goes on past a bad file, and overwrites neither a cassette nor its source', async () => {
    const mine = 'prompt: mine\nreply: Mine\n';
    const files = { 'bad.json': '{}', 'a.har': har(chat('A')), 'b.har': har(chat('B')), 'c.yaml': har(chat('C')) };
    const cwd = folder({ ...files, 'cassettes/a.yaml': mine });
    const { code, stdout, stderr } = await cli(['import', 'bad.json', 'absent.har', 'a.har', 'b.har'], { cwd });
    expect([code, stdout]).toEqual([1, expect.stringContaining('imported 1 of 4 files')]);
    expect(stderr).toMatch(/bad\.json: not a vcrpy.*\n.*absent\.har: ENOENT.*\n.*a\.yaml exists; pass --force/);
    expect((await cli(['import', 'c.yaml', '--out', '.', '--force'], { cwd })).stderr).toContain('take its place');
    expect(cassettesIn(cwd)).toMatchObject({ 'cassettes/a.yaml': mine, 'c.yaml': files['c.yaml'] });
  });
});
