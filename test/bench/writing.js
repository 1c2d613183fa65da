// Writing at large sizes: recording again, one very long stream, `import` and `prune`.
// `node test/bench/writing.js stream prune` measures only those.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { APIS, conversation, folderOf } from './agent.js';
import { cassettesOf, mockllm } from './contenders.js';
import { BIN, CHAT, here, launch, newFolder, repeat, table } from './measure.js';
import { framesOf, requests } from './traffic.js';

const MB = 2 ** 20;

/** Node's arguments for a process that leaves what it has used in a file. */
const metered = (report) => ['--import', `${pathToFileURL(here('meter.js'))}?${encodeURIComponent(report)}`];

/** Uses a recorder in front of a provider in this process. Gives what it had used by its exit. */
async function recording(dir, answer, use) {
  const provider = createServer(async (request, response) => answer(await json(request), response));
  await once(provider.listen(0, '127.0.0.1'), 'listening');
  const upstream = `http://127.0.0.1:${provider.address().port}`;
  const report = join(newFolder(), 'usage.json');
  const command = (port) => [...metered(report), ...mockllm.recorder(dir, upstream)(port)];
  const server = await launch(command);
  await use(server).finally(() => server.stop('SIGTERM'));
  provider.close();
  return JSON.parse(readFileSync(report, 'utf8'));
}

/** Records embedding calls into one cassette. Each run gets other vectors. */
function embed(dir, count, run) {
  const answer = ({ input }, response) => {
    const embedding = Array.from({ length: 1536 }, (_, n) => Math.sin(n + input.length + run));
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ object: 'list', data: [{ object: 'embedding', index: 0, embedding }] }));
  };
  const body = (n) => JSON.stringify({ model: 'text-embedding-3-small', input: `Passage ${n}` });
  return recording(dir, answer, (server) => repeat(count, (n) => server.post(body(n), '/v1/embeddings')));
}

const withoutSeals = (text) => text.replace(/ ?# crc \w{8}$/gm, '');

/** What may have happened to a cassette since it was recorded. */
const STATES = {
  'as written': (text) => text,
  'edited by hand': (text) => `${text.replaceAll('\nwire:', '\n# Checked.\nwire:')}# The end.\n`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  'laid out by a formatter': (text) =>
    text.replace(/^ {2}take: \{(.*)\}/gm, (_, members) => `  take:\n    {\n      ${members},\n    }`),
  'format 1': (text) =>
    withoutSeals(text)
      .replaceAll('mockllm: 2', 'mockllm: 1')
      .replace(/^ {2}take: .*\n/gm, ''),
};

async function again() {
  const row = table('Recording embeddings again, MB written', '30 calls', '300 calls', 'Growth');
  const recorded = await repeat(2, async (n) => {
    const [dir, count] = [newFolder(), 30 * 10 ** n];
    await embed(dir, count, 0);
    return { dir, count };
  });
  for (const [state, change] of Object.entries(STATES)) {
    const [few, many] = await repeat(2, async (n) => {
      const [dir, { count }] = [newFolder(), recorded[n]];
      cpSync(recorded[n].dir, dir, { recursive: true });
      const file = join(dir, readdirSync(dir)[0]);
      const before = change(readFileSync(file, 'utf8'));
      writeFileSync(file, before);
      const { written } = await embed(dir, count, 1);
      const after = readFileSync(file, 'utf8');
      if (after === before || after.match(/^wire:/gm).length !== count) throw new Error(`${state}: not replaced`);
      return written / MB;
    });
    row(state, few, many, `${(many / few).toFixed(1)}x`);
  }
}

function stream() {
  const [dir, frames] = [newFolder(), framesOf(100_000)];
  const answer = (_, response) => {
    response.setHeader('content-type', 'text/event-stream');
    for (const frame of frames) response.write(frame);
    response.end();
  };
  return recording(dir, answer, async (server) => {
    await server.post(requests()(0), undefined, { least: frames.join('').length });
    if (readdirSync(dir).length !== 1) throw new Error('the stream was not saved');
  });
}

/** Runs a command of the CLI. Gives what it used and what it printed. */
function cli(...args) {
  const report = join(newFolder(), 'usage.json');
  const options = { env: {}, maxBuffer: 2 ** 30 };
  const { status, stdout, stderr } = spawnSync(process.execPath, [...metered(report), BIN, ...args], options);
  if (status !== 0) throw new Error(`mockllm ${args[0]} failed: ${stderr}`);
  return { ...JSON.parse(readFileSync(report, 'utf8')), stdout };
}

/** An archive of an agent's conversations. */
function writeHar(file, size) {
  const entries = [];
  for (let n = 0, bytes = 0; bytes < size; n++) {
    const one = conversation(n, folderOf(`${n}`));
    for (const [at, step] of one.steps.entries()) {
      const postData = {
        mimeType: 'application/json',
        text: JSON.stringify(APIS.Chat.request(one, one.steps.slice(0, at))),
      };
      const content = { mimeType: 'text/event-stream', text: APIS.Chat.frames(step).join('') };
      const request = { method: 'POST', url: `https://llm.test${APIS.Chat.path}`, headers: [], postData };
      entries.push(JSON.stringify({ request, response: { status: 200, headers: [], content }, time: 900 }));
      bytes += entries.at(-1).length;
    }
  }
  writeFileSync(file, `{"log":{"version":"1.2","entries":[${entries.join(',\n')}]}}`);
}

function importing() {
  const [har, out] = [join(newFolder(), 'traffic.har'), newFolder()];
  writeHar(har, 100 * MB);
  const usage = cli('import', har, '--out', out);
  if (statSync(join(out, 'traffic.yaml')).size < MB) throw new Error('too little was imported');
  return usage;
}

/** Removes one exchange in ten, so that every cassette is written again. */
async function prune() {
  const [dir, report] = [await cassettesOf(50_000, { perFile: 100 }), join(newFolder(), 'run.json')];
  const ask = `fetch(process.env.MOCKLLM_URL + '${CHAT}', { method: 'POST', body: process.argv[1] })`;
  cli('run', '--cassettes', dir, '--report', report, '--', process.execPath, '-e', ask, requests()(0));
  const run = JSON.parse(readFileSync(report, 'utf8'));
  const ids = [...run.used, ...run.unused];
  const [used, unused] = [ids.filter((_, n) => n % 10 !== 5), ids.filter((_, n) => n % 10 === 5)];
  writeFileSync(report, JSON.stringify({ ...run, used, unused }));
  const usage = cli('prune', dir, '--report', report, '--json');
  if (JSON.parse(usage.stdout).kept !== 45_000) throw new Error('prune kept another number of exchanges');
  return usage;
}

const JOBS = {
  stream: ['Recording a stream of 100,000 deltas', stream],
  import: ['`import` of a 100 MB HAR', importing],
  prune: ['`prune` of 50,000 exchanges', prune],
};

/** Prints the tables, or with `names` only those rows. */
export async function writing(names = []) {
  const all = ['again', ...Object.keys(JOBS)];
  const unknown = names.find((name) => !all.includes(name));
  if (unknown) throw new Error(`"${unknown}" is none of ${all.join(', ')}.`);
  const asked = names.length > 0 ? names : all;
  if (asked.includes('again')) await again();
  const jobs = asked.flatMap((name) => (name in JOBS ? [JOBS[name]] : []));
  const row = jobs.length > 0 && table('Large jobs', 'CPU, ms', 'Peak memory, MB');
  for (const [title, measure] of jobs) {
    const { cpu, peak } = await measure();
    row(title, cpu / 1000, peak / MB);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await writing(process.argv.slice(2));
