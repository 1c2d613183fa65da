import { request } from 'node:http';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { describe, expect, test, vi } from 'vitest';
import { safeUpstreams } from '../../src/match/commands.js';
import { baseUrlVariables } from '../../src/protocols/environment.js';
import { readCall } from '../../src/request/call.js';
import { HostList } from '../../src/transport/host-list.js';
import { incomingOf, selectCassette } from '../../src/transport/incoming.js';
import { Router } from '../../src/transport/router.js';
import { cassettesIn, folder, provider, send, serve } from '../support/harness.js';
import { canIsolate, namespace } from '../support/namespace.js';
import { projectWith, standIn } from './stand-in.js';

vi.setConfig({ testTimeout: 120_000 });

/** The URL to which a recorder would send a request. Nothing is sent. */
function resolve(url, env, { headers = {}, upstreams = [] } = {}) {
  const incoming = incomingOf({ method: 'POST', url, headers: { host: '127.0.0.1:9', ...headers } });
  selectCassette(incoming, undefined);
  const target = new Router(upstreams, () => new HostList(), env).targetOf(readCall(incoming));
  return target.url.origin + target.path;
}

const bearer = (key) => ({ headers: { authorization: `Bearer ${key}` } });

describe('with no upstream, a request goes', () => {
  test.each([
    ['OPENAI_BASE_URL', undefined, '/v1/responses', 'https://api.openai.com/v1/responses'],
    ['OPENAI_BASE_URL', 'https://a.test/team/?t=1', '/v1/responses?x=2', 'https://a.test/team/responses?t=1&x=2'],
    ['AZURE_OPENAI_ENDPOINT', 'https://a.test/openai', '/openai/files', 'https://a.test/openai/openai/files'],
    ['ANTHROPIC_BASE_URL', undefined, '/messages', 'https://api.anthropic.com/v1/messages'],
    ['ANTHROPIC_BASE_URL', 'https://a.test/v1', '/messages', 'https://a.test/v1/messages'],
    [
      'GOOGLE_VERTEX_BASE_URL',
      undefined,
      '/v1/projects/p/locations/us-east5/x',
      'https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/x',
    ],
    ['TOGETHER_BASE_URL', 'https://a.test/v2', '/v1/rerank', 'https://a.test/v2/rerank'],
    ['OLLAMA_HOST', undefined, '/api/chat', 'http://127.0.0.1:11434/api/chat'],
    ['OLLAMA_HOST', 'a.test', '/api/chat', 'http://a.test:11434/api/chat'],
    ['OLLAMA_HOST', ':99', '/api/chat', 'http://127.0.0.1:99/api/chat'],
    ['OLLAMA_HOST', '[::1]', '/api/chat', 'http://[::1]:11434/api/chat'],
    ['OLLAMA_HOST', '"a.test:99/o"', '/api/chat', 'http://a.test:99/o/api/chat'],
    ['OLLAMA_HOST', 'https://a.test', '/api/chat', 'https://a.test/api/chat'],
  ])('by %s=%s with %s to %s', (name, value, path, url) => {
    expect(resolve(`/@test/~${name}${path}`, { [name]: value })).toBe(url);
  });

  test("to the region that it is signed for, or to AWS's endpoint for all services", () => {
    const headers = { authorization: 'AWS4-HMAC-SHA256 Credential=A/20270101/eu-west-3/bedrock/aws4_request' };
    const path = '/~AWS_ENDPOINT_URL_BEDROCK_RUNTIME/model/m/converse';
    expect(resolve(path, { AWS_REGION: 'us-east-2' }, { headers })).toBe(
      'https://bedrock-runtime.eu-west-3.amazonaws.com/model/m/converse',
    );
    expect(resolve(path, { AWS_ENDPOINT_URL: 'https://a.test' })).toBe('https://a.test/model/m/converse');
  });

  test("nowhere if its key is another provider's, or its variable holds no URL", () => {
    expect(() => resolve('/~OPENAI_BASE_URL/v1/models', {}, bearer('sk-or-1'))).toThrow('Add --upstream openrouter');
    expect(() => resolve('/~OPENAI_BASE_URL/v1/models', { OPENAI_BASE_URL: 'a.test' })).toThrow('holds no http(s) URL');
  });

  test('from a client that was pointed by hand, only where its variable or its key shows', () => {
    const env = { OPENAI_BASE_URL: 'https://a.test/v1' };
    expect(resolve('/v1/models', env, bearer('other'))).toBe('https://a.test/v1/models');
    expect(resolve('/v1/models', env, bearer('gsk_1'))).toBe('https://api.groq.com/openai/v1/models');
    expect(resolve('/v1/models', {}, bearer('sk-proj-1'))).toBe('https://api.openai.com/v1/models');
    expect(() => resolve('/v1/models', {}, bearer('other'))).toThrow('nothing shows which host');
  });

  test("by the user's spelling of a variable, which no other hides", () => {
    const variables = baseUrlVariables('http://m', { OPENAI_API_BASE: 'https://a.test' }, () => true);
    expect([variables.OPENAI_API_BASE, variables.OPENAI_BASE_URL]).toEqual(['http://m/~OPENAI_API_BASE/v1', undefined]);
  });
});

describe("a miss's command", () => {
  test("sends a request as its gateway's variable does", () => {
    const env = { OPENAI_BASE_URL: 'https://a.test/team?t=1' };
    expect(resolve('/v1/models', env, { upstreams: ['openai=https://a.test/team'] })).toBe(
      'https://a.test/team/models?t=1',
    );
  });

  test('names no provider to which the user now has a gateway', () => {
    expect(safeUpstreams(['openai'], {})).toEqual(['openai']);
    expect(safeUpstreams(['openai', 'anthropic'], { OPENAI_BASE_URL: 'https://a.test' })).toEqual([]);
  });
});

describe('a link to the upstream', () => {
  const json = (response, body) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body));

  /** Gives what `use` returns while recording and on replay, and the cassettes. The upstream is gone by the replay. */
  async function both(handler, baseUrlOf, use) {
    const upstream = await provider((request, response) => handler(request, response, upstream.url));
    for (const name of ['ANTHROPIC_BASE_URL', 'GOOGLE_GEMINI_BASE_URL']) vi.stubEnv(name, `${upstream.url}/team`);
    const cassettes = folder();
    const recorder = await serve({ record: true, cassettes });
    vi.unstubAllEnvs();
    const recorded = await use(baseUrlOf(recorder));
    const { counts } = await recorder.close();
    upstream.server.close().closeAllConnections();
    const replayed = await use(baseUrlOf(await serve({ cassettes })));
    return { recorded, replayed, counts, upstream, text: Object.values(cassettesIn(cassettes)).join('') };
  }

  const named = (mock) => mock.env.ANTHROPIC_BASE_URL.replace(mock.url, mock.urlFor('batch'));

  test.each([(mock) => mock.env.ANTHROPIC_BASE_URL, named])(
    'leads back from a batch to its results %#',
    async (baseUrlOf) => {
      const { recorded, replayed, counts, upstream, text } = await both(
        ({ url }, response, origin) =>
          url === '/results/1'
            ? response.end('{"custom_id":"a"}\n')
            : json(response, { id: 'b1', results_url: `${origin}/results/1` }),
        baseUrlOf,
        async (baseURL) => {
          const ids = [];
          for await (const { custom_id } of await new Anthropic({ baseURL, apiKey: 'k' }).messages.batches.results(
            'b1',
          ))
            ids.push(custom_id);
          return ids;
        },
      );
      expect([recorded, replayed, counts]).toEqual([['a'], ['a'], { recorded: 2 }]);
      expect(text).toContain(`${upstream.url}/results/1`);
    },
  );

  test('leads back from a redirect', async () => {
    const { recorded, replayed, counts } = await both(
      ({ url }, response, origin) =>
        url === '/moved' ? response.end('here') : response.writeHead(302, { location: `${origin}/moved` }).end(),
      named,
      async (url) => (await fetch(`${url}/v1/files/1`)).text(),
    );
    expect([recorded, replayed, counts]).toEqual(['here', 'here', { recorded: 2 }]);
  });

  test("leads back to Gemini's upload, and leaves the file its name", async () => {
    const { recorded, replayed, counts, upstream } = await both(
      ({ url }, response, origin) =>
        url.includes('upload_id')
          ? json(response.setHeader('x-goog-upload-status', 'final'), { file: { uri: `${origin}/v1beta/files/f1` } })
          : response.writeHead(200, { 'x-goog-upload-url': `${origin}/upload/v1beta/files?upload_id=u1` }).end(),
      (mock) => mock.env.GOOGLE_GEMINI_BASE_URL,
      async (baseUrl) => {
        const { files } = new GoogleGenAI({ apiKey: 'k', httpOptions: { baseUrl } });
        return (await files.upload({ file: new Blob(['text'], { type: 'text/plain' }) })).uri;
      },
    );
    const uri = `${upstream.url}/v1beta/files/f1`;
    expect([recorded, replayed, counts]).toEqual([uri, uri, { recorded: 2 }]);
  });
});

describe('intercepted hosts', () => {
  /** Posts to the server as to a proxy. Each host's requests are forwarded to a path of one local upstream. */
  async function post(mock, url, body) {
    const options = {
      method: 'POST',
      path: url,
      headers: { host: new URL(url).host, 'content-type': 'application/json' },
    };
    const response = await new Promise((done) => request(mock.url, options, done).end(JSON.stringify(body)));
    return JSON.parse(Buffer.concat(await response.toArray()));
  }

  async function recorder(cassettes, answer) {
    const { url } = await provider((request, response) =>
      response.setHeader('content-type', 'application/json').end(JSON.stringify(answer(request.url[1], request.body))),
    );
    return serve({ record: true, cassettes, intercept: ['a', 'b'].map((name) => `${name}.test=${url}/${name}`) });
  }

  const completion = (content) => ({
    choices: [{ index: 0, message: { role: 'assistant', content }, finish_reason: 'stop' }],
  });

  test.each([
    ['/search', { q: 'cats' }],
    ['/v1/chat/completions', { model: 'm', messages: [{ role: 'user', content: 'Hi' }] }],
  ])('neither answer for each other at %s, nor replace each other', async (path, body) => {
    const cassettes = folder();
    for (const host of ['a', 'b', 'a']) {
      const mock = await recorder(cassettes, completion);
      await post(mock, `http://${host}.test${path}`, body);
      await mock.close();
    }
    const mock = await serve({ cassettes });
    for (const host of ['b', 'a', 'b'])
      expect(await post(mock, `http://${host}.test${path}`, body)).toEqual(completion(host));
    expect(mock.journal().map(({ origin }) => origin)).toEqual(['http://b.test', 'http://a.test', 'http://b.test']);
    expect(mock.summary().unused).toEqual([]);
    if (path !== '/search') return;
    expect(Object.keys(cassettesIn(cassettes))).toEqual(['post-a-test-search.yaml', 'post-b-test-search.yaml']);
    expect((await send(mock.url + path, { body })).status).toBe(400);
  });

  test('get back the links that name the URL to which they are forwarded', async () => {
    const upstream = await provider((_, response) =>
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ next: `${upstream.url}/page/2` })),
    );
    const cassettes = folder();
    for (const options of [{ record: true, intercept: `a.test=${upstream.url}` }, {}]) {
      const mock = await serve({ cassettes, ...options });
      expect(await post(mock, 'http://a.test/page/1', {})).toEqual({ next: 'http://a.test/page/2' });
      await mock.close();
    }
  });

  test('match embeddings for each input', async () => {
    const cassettes = folder();
    const vectors = (host, { input }) => ({
      object: 'list',
      model: 'm',
      data: input.map((text, index) => ({ object: 'embedding', index, embedding: [host.charCodeAt(0), text.length] })),
    });
    const mock = await recorder(cassettes, vectors);
    for (const host of 'ab') await post(mock, `http://${host}.test/v1/embeddings`, { model: 'm', input: ['x', 'yy'] });
    await mock.close();
    const replayer = await serve({ cassettes });
    for (const host of 'ba') {
      const body = { model: 'm', input: ['yy'] };
      expect((await post(replayer, `http://${host}.test/v1/embeddings`, body)).data).toEqual(vectors(host, body).data);
    }
  });
});

describe.skipIf(!canIsolate)('run', () => {
  const APP = `
    import Anthropic from '@anthropic-ai/sdk';
    import { BedrockRuntimeClient, ConverseCommand } from '@aws-sdk/client-bedrock-runtime';
    import { GoogleGenAI } from '@google/genai';
    import OpenAI from 'openai';
    const content = process.argv[2] ?? 'Hi';
    const chat = { model: 'm', messages: [{ role: 'user', content }], max_tokens: 9 };
    console.log((await new OpenAI().chat.completions.create(chat)).choices[0].message.content);
    console.log((await new Anthropic().messages.create(chat)).content[0].text);
    const genai = new GoogleGenAI({ apiVersion: 'v1beta' });
    console.log((await genai.models.generateContent({ model: 'm', contents: content })).text);
    const converse = new ConverseCommand({ modelId: 'm', messages: [{ role: 'user', content: [{ text: content }] }] });
    console.log((await new BedrockRuntimeClient().send(converse)).output.message.content[0].text);`;
  const KEYS = {
    OPENAI_API_KEY: 'o',
    ANTHROPIC_API_KEY: 'a',
    GEMINI_API_KEY: 'g',
    AWS_ACCESS_KEY_ID: 'id',
    AWS_SECRET_ACCESS_KEY: 's',
    AWS_REGION: 'eu-west-3',
  };

  async function project(files) {
    const network = await namespace(['a.test', 'b.test', 'c.test', 'd.test']);
    const cwd = projectWith(files);
    const run = (flags, env, ...words) => network.cli(['run', ...flags, '--', 'node', ...words], { cwd, env });
    return { ...(await standIn(network)), cwd, run };
  }

  test('records each SDK where its own variable led, and replays with those set or not', async () => {
    const { run, seen, stop, cwd } = await project({ 'app.mjs': APP });
    const gateways = {
      OPENAI_BASE_URL: 'http://ann:hunter2@a.test:8080/team',
      ANTHROPIC_BASE_URL: 'http://b.test:8080/claude?token=hunter2',
      AWS_ENDPOINT_URL_BEDROCK_RUNTIME: 'http://d.test:8080',
    };
    const gemini = ['--intercept', 'generativelanguage.googleapis.com=http://c.test:8080'];
    const recorded = await run(['--record', ...gemini], { ...KEYS, ...gateways }, 'app.mjs');
    expect(seen, recorded.stderr).toEqual([
      `a.test/team/chat/completions Basic ${btoa('ann:hunter2')}`,
      'b.test/claude/v1/messages?token=hunter2 a',
      'c.test/v1beta/models/m:generateContent g',
      'd.test/model/m/converse AWS4',
    ]);
    stop();
    for (const env of [{}, gateways])
      expect(await run([], env, 'app.mjs')).toMatchObject({ code: 0, stdout: recorded.stdout });
    const { stderr } = await run([], gateways, 'app.mjs', 'New');
    expect(stderr).toMatch(/--missing .*--upstream '?openai=http:\/\/a\.test:8080\/team\b/);
    expect(stderr + JSON.stringify(cassettesIn(join(cwd, 'cassettes')))).not.toContain('hunter2');
  });

  test('follows a gateway in another file of variables that holds the key', async () => {
    const { run, seen } = await project({
      '.env.example': 'OPENAI_BASE_URL=http://b.test:8080/v1\nOPENAI_API_KEY=your-key',
      'apps/api/local.env': 'OPENAI_BASE_URL=http://a.test:8080/v1\nOPENAI_API_KEY=gateway',
      'app.mjs': `import OpenAI from 'openai'; await new OpenAI().models.retrieve('m');`,
    });
    expect((await run(['--record'], {}, '--env-file=apps/api/local.env', 'app.mjs')).code).toBe(0);
    expect(seen).toEqual(['a.test/v1/models/m gateway']);
  });

  test("follows a gateway in the app's .env, and fails a whole run that asks nothing", async () => {
    const { run, seen } = await project({
      '.env': 'OPENAI_BASE_URL=http://a.test:8080/v1\nOPENAI_API_KEY=gateway',
      'app.mjs': `import OpenAI from 'openai'; await new OpenAI().models.retrieve('m');`,
      'idle.mjs': '',
    });
    const app = ['--env-file=.env', 'app.mjs'];
    expect((await run(['--record'], { OPENAI_API_KEY: 'other' }, ...app)).stderr).toContain(
      '.env sets OPENAI_BASE_URL',
    );
    expect((await run(['--record'], {}, ...app)).code).toBe(0);
    expect(seen).toEqual(['a.test/v1/models/m gateway']);
    expect(await run([], {}, 'idle.mjs')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('made no request'),
    });
    expect((await run(['--shard', '1/2'], {}, 'idle.mjs')).code).toBe(0);
  });
});
