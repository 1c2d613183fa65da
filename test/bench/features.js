// Each feature of mockllm at a usual size and at ten times it. Nothing may grow faster than its input.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMock } from 'mockllm';
import { buildConnector, Client } from 'undici';
import { cassettesOf } from './contenders.js';
import { BIN, CHAT, cpuPerRequest, load, median, newFolder, repeat, table, warmCpu, withServer } from './measure.js';
import { pluginCosts } from './plugins.js';
import { deltasOf, framesOf, promptOf, requests } from './traffic.js';

const user = (content) => ({ role: 'user', content });
const chat = (prompt, more) => [CHAT, { model: 'm', stream: true, messages: [user(prompt)], ...more }];

/** A streamed request in each API. */
const APIS = {
  Chat: chat,
  Responses: (input) => ['/v1/responses', { model: 'm', stream: true, input }],
  Anthropic: (prompt, more) => [
    '/v1/messages',
    { model: 'm', stream: true, max_tokens: 9, messages: [user(prompt)], ...more },
  ],
  Gemini: (text) => ['/v1beta/models/m:streamGenerateContent?alt=sse', { contents: [{ parts: [{ text }] }] }],
  Bedrock: (text) => ['/model/m/converse-stream', { messages: [user([{ text }])] }],
  Ollama: (prompt) => ['/api/chat', { model: 'm', messages: [user(prompt)] }],
  Cohere: (prompt) => ['/v2/chat', { model: 'm', stream: true, messages: [user(prompt)] }],
};

const post = (server, [path, body], options) => server.post(JSON.stringify(body), path, options);
const replaying = (dir) => (port) => [BIN, 'replay', '--port', port, '--speed', 'max', dir];

/** Records requests from a provider that gives one reply to all, and gives the folder. */
async function recorded(reply, calls) {
  const provider = await startMock({ conformance: false });
  provider.rule({ label: 'all', reply });
  const cassettes = newFolder();
  const recorder = await startMock({ record: true, upstream: provider.url, cassettes });
  for (const [path, body] of calls)
    await (await fetch(recorder.url + path, { method: 'POST', body: JSON.stringify(body) })).arrayBuffer();
  await Promise.all([recorder.close(), provider.close()]);
  return cassettes;
}

const warm = (dir, callFor) =>
  withServer(replaying(dir), (server) => warmCpu(server, (n) => post(server, callFor(n)), 250));

/** The CPU of a request whose recording has not been served before, so that no cached take helps. */
async function firstUse(deltas, recordedAs, askedAs = recordedAs) {
  const count = deltas > 1000 ? 20 : 200;
  const prompts = Array.from({ length: count }, (_, n) => `U1-n${n} ${promptOf(n)}`);
  const dir = await recorded(
    { text: deltasOf(deltas) },
    prompts.map((prompt) => recordedAs(prompt)),
  );
  return withServer(replaying(dir), async (server) => {
    await load((n) => post(server, askedAs(prompts[n])), count / 2);
    return cpuPerRequest(server, (n) => post(server, askedAs(prompts[count / 2 + n])), count / 2);
  });
}

async function rebinding(deltas) {
  const ask = (id) => chat(`U1-${id.slice(0, 8)} Read /tmp/job-${id.slice(-8)}/notes for order ${id}`);
  const id = randomUUID();
  const dir = await recorded({ text: [`Order ${id} in /tmp/job-`, `${id.slice(-8)}/notes`, ...deltasOf(deltas - 2)] }, [
    ask(id),
  ]);
  return warm(dir, () => ask(randomUUID()));
}

function scripted(deltas) {
  const dir = newFolder();
  writeFileSync(join(dir, 'script.yaml'), `marker: U1-a\ntext: ${JSON.stringify(deltasOf(deltas))}\n`);
  return warm(dir, (n) => chat(`U1-a ${promptOf(n)}`));
}

/** An Anthropic tool loop at a step. Each reply has signed thinking, which conformance checks. */
async function conversation(steps) {
  const rounds = Array.from({ length: steps }, (_, n) => [
    {
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: `Thought ${n}`, signature: `c2ln${n}` },
        { type: 'tool_use', id: `t${n}`, name: 'read', input: { n } },
      ],
    },
    user([{ type: 'tool_result', tool_use_id: `t${n}`, content: `Result ${n}` }]),
  ]);
  const call = APIS.Anthropic('', { messages: [user('Work'), ...rounds.flat()] });
  return warm(await recorded('Done', [call]), () => call);
}

async function largeRequest(megabytes) {
  const call = chat('', {
    messages: [
      user([{ type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(megabytes * 2 ** 20)}` } }]),
    ],
  });
  const body = JSON.stringify(call[1]);
  return withServer(replaying(await recorded('Seen', [call])), (server) =>
    cpuPerRequest(server, () => server.post(body), 8),
  );
}

async function masked(count) {
  const bodyOf = requests();
  const dir = await cassettesOf(count, {}, (prompt) => `${prompt} See /tmp/job-A/notes.`);
  return withServer(replaying(dir), (server) =>
    warmCpu(server, (n) => server.post(bodyOf(n % 10).replace('work?', `work? See /tmp/job-${n}/notes.`)), 250),
  );
}

const wallMs = (run) => {
  const start = performance.now();
  run();
  return performance.now() - start;
};

const command = (...args) => wallMs(() => execFileSync(process.execPath, args, { stdio: 'ignore', env: {} }));

function importing(count) {
  const file = join(newFolder(), 'traffic.har');
  const bodyOf = requests();
  const entries = Array.from({ length: count }, (_, n) => ({
    request: { method: 'POST', url: `https://provider.example${CHAT}`, headers: [], postData: { text: bodyOf(n) } },
    response: {
      status: 200,
      headers: [{ name: 'content-type', value: 'text/event-stream' }],
      content: { text: framesOf().join('') },
    },
  }));
  writeFileSync(file, JSON.stringify({ log: { entries } }));
  return command(BIN, 'import', file, '--out', newFolder());
}

async function firstMiss(count) {
  return withServer(replaying(await cassettesOf(count)), (server) =>
    post(server, chat('Something about tide tables?'), { status: 400 }),
  );
}

export async function features() {
  const row = table('Feature', 'Usual size', 'Usual', 'Ten times', 'Growth');
  const both = async (name, size, unit, measure) => {
    const [usual, tenfold] = [await measure(size), await measure(10 * size)];
    row(name, `${size.toLocaleString('en')} ${unit}`, usual, tenfold, `${(tenfold / usual).toFixed(1)}x`);
  };
  await both('Recorded reply, µs', 200, 'deltas', async (deltas) =>
    warm(await recorded({ text: deltasOf(deltas) }, [chat('Hi')]), () => chat('Hi')),
  );
  await both('Scripted reply, µs', 200, 'deltas', scripted);
  await both('Rebinding, µs', 200, 'deltas', rebinding);
  for (const [name, api] of Object.entries(APIS))
    await both(`${name}, first use, µs`, 200, 'deltas', (deltas) => firstUse(deltas, api));
  await both('Stream to body, first use, µs', 200, 'deltas', (deltas) =>
    firstUse(deltas, chat, (prompt) => chat(prompt, { stream: false })),
  );
  await both('Chat to Anthropic, first use, µs', 200, 'deltas', (deltas) => firstUse(deltas, chat, APIS.Anthropic));
  await both('Long stream, first use, µs', 1001, 'deltas', (deltas) => firstUse(deltas, chat));
  await both('Conversation with conformance, µs', 50, 'steps', conversation);
  await both('Large request, µs', 4, 'MB', largeRequest);
  await both('Masked match, µs', 1000, 'loaded', masked);
  await both('First miss, ms', 1000, 'loaded', firstMiss);
  await both('`import`, ms', 100, 'exchanges', importing);
  await both('`check`, ms', 1000, 'exchanges', async (count) => command(BIN, 'check', await cassettesOf(count)));
}

/** What a request costs by base URL and through the proxy. The two take turns, so that other load falls on both. */
function keptConnections(cassettes) {
  const argumentsFor = (port) => [...replaying(cassettes)(port), '--intercept', 'model.test'];
  return withServer(argumentsFor, async (server) => {
    const ca = await (await fetch(`${server.url}/__mockllm/ca.pem`)).text();
    const { socket } = await new Client(server.url).connect({ path: 'model.test:443' });
    const connect = (options, done) => buildConnector({ ca })({ ...options, httpSocket: socket }, done);
    const ways = [new Client(server.url), new Client('https://model.test', { connect })];
    const bodyOf = requests();
    async function round(client, count = 500) {
      const [before, start] = [await server.usage(), performance.now()];
      for (let n = 0; n < count; n++) {
        const { statusCode, body } = await client.request({ path: CHAT, method: 'POST', body: bodyOf(n % 10) });
        await body.arrayBuffer();
        if (statusCode !== 200) throw new Error(`The server answered ${statusCode}`);
      }
      return {
        time: (1000 * (performance.now() - start)) / count,
        cpu: ((await server.usage()).cpu - before.cpu) / count,
      };
    }
    const rounds = (await repeat(12, () => repeat(2, (way) => round(ways[way])))).slice(3);
    await Promise.all(ways.map((client) => client.close()));
    const medianOf = (way, key) => median(rounds.map((both) => both[way][key]));
    return [0, 1].map((way) => ({ time: medianOf(way, 'time'), cpu: medianOf(way, 'cpu') }));
  });
}

export async function workflow() {
  const row = table('Workflow', 'ms');
  const cassettes = await cassettesOf(10);
  // A run fails if it has cassettes and gets no request, so this one has the command make one.
  const ask = `require('node:http').request(process.env.MOCKLLM_URL + '${CHAT}', { method: 'POST' }, (reply) => reply.resume()).end(${JSON.stringify(requests()(0))})`;
  const run = [BIN, 'run', '--speed', 'max', '--cassettes', cassettes, '--', process.execPath];
  // Without `run`, the command asks a server that is there already.
  const added = await withServer(replaying(cassettes), ({ url }) =>
    repeat(9, () => command(...run, '-e', ask) - command('-e', `process.env.MOCKLLM_URL = '${url}'; ${ask}`)),
  );
  row('Added to a command by `run`', median(added));
  for (const [name, ms] of await pluginCosts()) row(name, ms);

  const requestRow = table('Request on a kept connection', 'Plain', 'Intercepted', 'Ratio');
  const [plain, intercepted] = await keptConnections(cassettes);
  for (const [name, key] of [
    ['Time, µs', 'time'],
    ['Server CPU, µs', 'cpu'],
  ])
    requestRow(name, plain[key], intercepted[key], `${(intercepted[key] / plain[key]).toFixed(2)}x`);
}

export async function memory() {
  const row = table('Scripted requests so far', 'Live memory, MB', 'Resident, MB');
  const dir = newFolder();
  writeFileSync(join(dir, 'script.yaml'), 'marker: U1-a\nreply: Hello there\n');
  await withServer(
    (port) => ['--expose-gc', ...replaying(dir)(port)],
    async (server) => {
      for (let sent = 0, next = 100_000; sent < 1_000_000; next = 450_000) {
        sent += await load((n) => post(server, chat(`U1-a ${promptOf(n)}`)), next);
        const { live, rss } = await server.usage();
        row(sent, live / 2 ** 20, rss / 2 ** 20);
      }
    },
  );
}
