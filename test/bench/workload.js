// What a test run costs: a new server that records an agent's conversations, or uses each recording once.
// `node test/bench/workload.js replay Chat mockllm` measures one cell. A word that is left out means all of its kind.
import { deepStrictEqual } from 'node:assert';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import {
  APIS,
  CONVERSATIONS,
  conversation,
  DELTA_LENGTH,
  EchoingResponses,
  folderOf,
  readReply,
  STEPS,
} from './agent.js';
import { aimock, bare, mockllm } from './contenders.js';
import { BIN, here, median, newFolder, repeat, table, withServer } from './measure.js';

const AIMOCK = here('../../node_modules/@copilotkit/aimock/dist/cli.js');
const AT_ONCE = 4;
const REPLAYS = 3;
const WORKLOADS = {
  ...APIS,
  'Responses with echoes': EchoingResponses,
  'Chat with ids': { ...APIS.Chat, hasReceipts: true },
};

/** The conversations of one run. Each has a temp folder of its own, as a test has. */
export const conversationsOf = (run, { hasReceipts } = {}) =>
  Array.from({ length: CONVERSATIONS }, (_, n) => conversation(n, folderOf(`${run} ${n}`), hasReceipts));

/** Holds the conversations with a server, and checks each reply. Gives the server's CPU since its spawn, in ms. */
export async function converse(server, api, conversations) {
  const waiting = conversations.entries();
  const agent = async () => {
    for (const [n, one] of waiting) {
      for (const [step, { text, args }] of one.steps.entries()) {
        const response = await server.pool.request({
          method: 'POST',
          path: api.path,
          headers: { 'content-type': 'application/json', 'x-reply': `${n * STEPS + step}` },
          body: JSON.stringify(api.request(one, one.steps.slice(0, step))),
        });
        const stream = await response.body.text();
        deepStrictEqual(readReply(api, stream), { text, args }, `task ${n}, step ${step}: ${stream.slice(0, 1000)}`);
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, agent));
  return (await server.usage()).cpu / 1000;
}

const repliesOf = (api, conversations) =>
  conversations.flatMap((one) => one.steps.map((step) => api.frames(step, one)));

/** Records the conversations from a provider in this process. Gives the recorder's CPU, and its folder. */
export async function record({ recorder }, api, conversations, dir = newFolder()) {
  const replies = repliesOf(api, conversations);
  const provider = createServer(async (request, response) => {
    await json(request);
    response.setHeader('content-type', 'text/event-stream');
    for (const frame of replies[request.headers['x-reply']]) response.write(frame);
    response.end();
  });
  await once(provider.listen(0, '127.0.0.1'), 'listening');
  const command = recorder(dir, `http://127.0.0.1:${provider.address().port}`);
  const cpu = await withServer(command, (server) => converse(server, api, conversations));
  provider.close();
  return { cpu, dir };
}

/** Each contender's recorder, and the command that replays what it wrote. Only mockllm can replay in new folders. */
export const CONTENDERS = {
  mockllm: {
    recorder: mockllm.recorder,
    replayer: (dir) => (port) => [BIN, 'replay', '--port', port, '--speed', 'max', dir],
    rebinds: true,
  },
  aimock: {
    recorder: (dir, upstream) => (port) => [...aimock.recorder(dir, upstream)(port), '--provider-anthropic', upstream],
    /** At any speed it sets a timer for each recorded gap. So it gets its fixtures without those, and in one file. */
    replayer(dir) {
      const read = (name) => JSON.parse(readFileSync(join(dir, 'recorded', name), 'utf8')).fixtures;
      const recorded = readdirSync(join(dir, 'recorded')).flatMap(read);
      const fixtures = recorded.map(({ match, response }) => ({ match, response }));
      const file = join(newFolder(), 'fixtures.json');
      writeFileSync(file, JSON.stringify({ fixtures }));
      return (port) => [AIMOCK, '-p', port, '-f', file, '--log-level', 'silent', '--chunk-size', DELTA_LENGTH];
    },
  },
  bare: {
    recorder: bare.recorder,
    replayer(dir, api, conversations) {
      for (const [n, frames] of repliesOf(api, conversations).entries())
        writeFileSync(join(dir, `${n}`), frames.join(''));
      return (port) => [here('bare.js'), port, 'files', dir];
    },
  },
};

async function measure(contender, api, replays) {
  const recorded = conversationsOf('recorded', api);
  const { cpu, dir } = await record(contender, api, recorded);
  if (!replays) return { record: cpu };
  const command = contender.replayer(dir, api, recorded);
  const replay = (run) =>
    withServer(command, (server) => converse(server, api, contender.rebinds ? conversationsOf(run, api) : recorded));
  return { record: cpu, replay: median(await repeat(REPLAYS, replay)) };
}

/** Prints the table, or with `words` only the modes, APIs and contenders that they name. */
export async function workload(words = []) {
  const kinds = [['replay', 'record'], Object.keys(WORKLOADS), Object.keys(CONTENDERS)];
  const unknown = words.find((word) => !kinds.flat().includes(word));
  if (unknown) throw new Error(`"${unknown}" is none of ${kinds.flat().join(', ')}.`);
  const named = (all) => all.filter((word) => words.includes(word));
  const [modes, apis, names] = kinds.map((all) => (named(all).length > 0 ? named(all) : all));
  const results = await repeat(apis.length, async (n) => {
    const cpu = {};
    for (const name of names) cpu[name] = await measure(CONTENDERS[name], WORKLOADS[apis[n]], modes.includes('replay'));
    return cpu;
  });
  const row = table("An agent's test run: CPU, ms", ...Object.keys(CONTENDERS), 'aimock / mockllm');
  for (const mode of modes) {
    for (const [n, api] of apis.entries()) {
      const [ours, peer, floor] = Object.keys(CONTENDERS).map((name) => results[n][name]?.[mode]);
      row(`${api}, ${mode}`, ours, peer, floor, ours && peer ? `${(peer / ours).toFixed(1)}x` : '-');
    }
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await workload(process.argv.slice(2));
