// mockllm beside aimock, talkback and a bare server.
import { setTimeout } from 'node:timers/promises';
import { aimock, bare, mockllm, talkback } from './contenders.js';
import {
  CHAT,
  cpuPerRequest,
  load,
  median,
  newFolder,
  pacingError,
  percentile,
  repeat,
  table,
  warmCpu,
  withServer,
} from './measure.js';
import { requests } from './traffic.js';

const CONTENDERS = [mockllm, aimock, talkback, bare];
const times = (a, b) => (a && b ? `${(a / b).toFixed(1)}x` : '-');

function comparison(what) {
  const row = table(
    what,
    'mockllm',
    'aimock',
    'talkback',
    'bare',
    'aimock / mockllm',
    'talkback / mockllm',
    'mockllm / bare',
  );
  return (name, [ours, first, second, floor]) =>
    row(name, ours, first, second, floor, times(first, ours), times(second, ours), times(ours, floor));
}

/** Measures each contender that can serve this many exchanges of this traffic. */
const each = (count, traffic, measure) =>
  repeat(CONTENDERS.length, async (n) => {
    const server = await CONTENDERS[n].replayer(count, traffic);
    return server && measure(server);
  });

/** Spreads requests over the loaded exchanges: over a hundred of them at most, or with `all` over every one. */
function sender(server, count, traffic, all) {
  const bodyOf = requests(traffic);
  const least = traffic.stream === false ? 800 : 30_000;
  return (n) => server.post(bodyOf(((all ? n : n % 100) * 7919) % count), CHAT, { least });
}

export async function cpu() {
  const row = comparison('CPU for a request, µs');
  for (const [name, count, traffic] of [
    ['200-delta stream, 10 loaded', 10, {}],
    ['200-delta stream, 10,000 loaded', 10_000, {}],
    ['The same with a 200 KB request, 10 loaded', 10, { large: true }],
    ['Plain JSON, 10 loaded', 10, { stream: false }],
    ['Plain JSON, 10,000 loaded', 10_000, { stream: false }],
  ]) {
    row(
      name,
      await each(count, traffic, (command) =>
        withServer(command, (server) => warmCpu(server, sender(server, count, traffic))),
      ),
    );
  }
  const firstUse = (command) =>
    withServer(command, (server) => cpuPerRequest(server, sender(server, 10_000, {}, true), 10_000, 8000));
  row('200-delta stream, each of 10,000 for the first time', await each(10_000, {}, firstUse));
}

export async function start() {
  const row = comparison('Cold start');
  for (const [count, how = '', layout = {}] of [
    [10],
    [2000],
    [10_000],
    [10_000, ', after Prettier', { formatted: true }],
    [10_000, ', one in each file', { perFile: 1 }],
  ]) {
    const once = (command) =>
      withServer(command, async (server) => {
        await server.post(requests()(count - 1));
        return { ms: performance.now() - server.startedAt, mb: (await server.usage()).rss / 2 ** 20 };
      });
    const runs = await each(count, layout, (command) => repeat(7, () => once(command)));
    const medians = (key) => runs.map((results) => results && median(results.map((result) => result[key])));
    row(`To the first reply, ${count.toLocaleString('en')} loaded${how}, ms`, medians('ms'));
    if (count === 10_000 && !layout.formatted) row('Memory then, MB', medians('mb'));
  }
}

export async function pacing() {
  const row = comparison('p99 pacing error, ms');
  const bodyOf = requests();
  for (const streams of [1, 200, 1000]) {
    const measure = async (server) => {
      await load((n) => server.post(bodyOf(n)), 8);
      return pacingError(server, streams, (n) => bodyOf(n % 8));
    };
    row(
      `${streams.toLocaleString('en')} at once`,
      await each(10, { paced: true }, (command) => withServer(command, measure)),
    );
  }
}

/** The p99 wait for a small request's first token, while large requests with 10,000-delta replies are being saved. */
async function waitWhileSaving(recorder) {
  const [small, large] = [requests(), requests({ large: true })];
  let saving = true;
  const saved = repeat(10, (n) => recorder.post(large(1000 + n).replace('{', '{"deltas":10000,'))).finally(() => {
    saving = false;
  });
  const waits = [];
  for (let n = 2000; saving || waits.length < 20; n++) {
    waits.push(recorder.post(small(n)));
    await setTimeout(25);
  }
  await saved;
  return percentile(await Promise.all(waits), 0.99);
}

export async function recording() {
  const bodyOf = requests();
  const firstToken = async (server) => median((await repeat(400, (n) => server.post(bodyOf(n)))).slice(200));
  await withServer(bare.upstream, async (upstream) => {
    const direct = await firstToken(upstream);
    const measure = async (recorder) => [(await firstToken(recorder)) - direct, await waitWhileSaving(recorder)];
    const results = await repeat(CONTENDERS.length, (n) =>
      withServer(CONTENDERS[n].recorder(newFolder(), upstream.url), measure),
    );
    const row = comparison('Recording');
    row(
      'Delay added to the first token, µs',
      results.map(([added]) => added * 1000),
    );
    row(
      'p99 wait for it while large exchanges are saved, ms',
      results.map(([, wait]) => wait),
    );
  });
}
