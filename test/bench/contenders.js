// Each server under test, with the same exchanges in its own format.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { format } from 'prettier';
import { BIN, here, newFolder, withServer } from './measure.js';
import { DELTAS, deltasOf, GAP_MS, promptOf, requests } from './traffic.js';

const PER_FILE = 10;
const AIMOCK = here('../../node_modules/@copilotkit/aimock/dist/cli.js');

const aimockServer = (dir, port) => [AIMOCK, '-p', port, '-f', dir, '--log-level', 'silent'];
const bareServer = (mode) => (port) => [here('bare.js'), port, mode];

/** Records prompt 0 with a real recorder, and gives the file that it wrote. */
async function recordOne(recorderFor, traffic) {
  const dir = newFolder();
  await withServer(bareServer('ready'), (upstream) =>
    withServer(recorderFor(dir, upstream.url), (recorder) => recorder.post(requests(traffic)(0))),
  );
  return readFileSync(
    join(
      dir,
      readdirSync(dir).find((name) => !name.startsWith('.')),
    ),
    'utf8',
  );
}

function writeFiles(count, perFile, extension, contentOf) {
  const dir = newFolder();
  for (let first = 0; first < count; first += perFile) {
    const numbers = Array.from({ length: Math.min(perFile, count - first) }, (_, n) => first + n);
    writeFileSync(join(dir, `${first}.${extension}`), contentOf(numbers));
  }
  return dir;
}

/** A folder of `count` exchanges like one recorded, as if each had been recorded with its own prompt. */
export async function cassettesOf(
  count,
  { paced, perFile = PER_FILE, formatted, ...traffic } = {},
  reword = (prompt) => prompt,
) {
  let document = (await recordOne(mockllm.recorder, traffic)).replace(/# crc .*\n/, '');
  if (paced) document = document.replace(/"wait": \d+, "ms": "[^"]*"/, `"wait": 0, "ms": "${GAP_MS}x${DELTAS + 3}"`);
  const seal = (text) => `${text}# crc ${crc32(text).toString(16).padStart(8, '0')}\n`;
  // Formatting breaks a document's checksum.
  if (formatted) document = await format(seal(document), { parser: 'yaml' });
  const sealed = formatted ? (text) => text : seal;
  const withoutSystem = document.replace(/^ {2}system: \|.*\n( {4}.*\n)*/m, '');
  return writeFiles(count, perFile, 'yaml', (numbers) =>
    numbers.map((n, at) => sealed((at ? withoutSystem : document).replace(promptOf(0), reword(promptOf(n))))).join(''),
  );
}

export const mockllm = {
  recorder: (dir, upstream) => (port) => [BIN, 'record', '--port', port, '--upstream', upstream, dir],
  async replayer(count, traffic) {
    const dir = await cassettesOf(count, traffic);
    return (port) => [BIN, 'replay', '--port', port, '--speed', traffic?.paced ? 1 : 'max', dir];
  },
};

export const aimock = {
  recorder: (dir, upstream) => (port) => [...aimockServer(dir, port), '--record', '--provider-openai', upstream],
  replayer(count, { paced, perFile = PER_FILE } = {}) {
    const response = { content: deltasOf().join('') };
    const dir = writeFiles(count, perFile, 'json', (numbers) =>
      JSON.stringify({ fixtures: numbers.map((n) => ({ match: { userMessage: promptOf(n) }, response })) }, null, 2),
    );
    return (port) => [...aimockServer(dir, port), '--chunk-size', 4, '--latency', paced ? GAP_MS : 0];
  },
};

export const talkback = {
  recorder: (dir, upstream) => (port) => [here('talkback.cjs'), port, dir, upstream],
  /** It cannot pace frames, and takes minutes to load thousands of tapes. */
  async replayer(count, { paced, ...traffic } = {}) {
    if (paced || count > 100) return undefined;
    const tape = await recordOne(talkback.recorder, traffic);
    const dir = writeFiles(count, 1, 'json5', ([n]) => tape.replace(promptOf(0), promptOf(n)));
    return (port) => [here('talkback.cjs'), port, dir];
  },
};

export const bare = {
  recorder: (_, upstream) => (port) => [here('bare.js'), port, 'proxy', upstream],
  replayer: (_, { paced } = {}) => bareServer(paced ? 'paced' : 'ready'),
  upstream: bareServer('upstream'),
};
