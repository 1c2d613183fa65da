import { execFile } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { folder, ROOT } from '../support/harness.js';
import { AGENTS } from './agents.js';

const run = promisify(execFile);
const FILES = ['a.txt', 'b.txt', 'c.txt'];
const INSTALLED = process.env.MOCKLLM_AGENTS ?? join(tmpdir(), 'mockllm-agents');

/** Runs a command with only a loopback network and only these variables. */
function isolated(command, env, cwd) {
  const variables = Object.entries(env).map((pair) => pair.join('='));
  const script = 'ip link set lo up && exec env -i "$@"';
  return run('unshare', ['-rn', 'sh', '-c', script, 'sh', ...variables, ...command], { cwd, maxBuffer: 2 ** 28 });
}

beforeAll(async () => {
  await isolated(['/bin/true'], {}).catch((error) => {
    throw new Error(`These tests run agents only in a network namespace, and making one failed: ${error.message}`);
  });
  const packages = Object.values(AGENTS).map((agent) => agent.package);
  await run('npm', ['install', '--prefix', INSTALLED, '--prefer-offline', '--no-audit', '--no-fund', ...packages]);
});

/** Two turns in a new folder, with a new home. Each file holds its own name. */
async function converse(name, { cassettes, record, overHttp, nonce, marked, zone, project }) {
  const cwd = join(
    folder(Object.fromEntries(FILES.map((file) => [join(project, file), `Notes in ${file}\n`]))),
    project,
  );
  const read = (file) => ['read', join(cwd, file)];
  const token = (head) => (marked ? `${head}-${nonce} ` : '');
  const turns = [
    {
      prompt: `${token('U1')}Read both notes in ${cwd}`,
      steps: [[read('a.txt'), read('b.txt')], [read('absent.txt')], [['shell', 'pwd; ls -l; date -u; exit 3']]],
      answer: `${token('A1')}Read two in ${cwd}`,
    },
    {
      prompt: `${token('U2')}Now read the third`,
      steps: [[read('c.txt'), ['search', 'Notes in c']], [['write', join(cwd, 'new.txt'), 'Written']]],
      answer: `${token('A2')}Read the third`,
    },
  ];
  const job = JSON.stringify({ name, bin: join(INSTALLED, 'node_modules/.bin'), cassettes, record, overHttp, turns });
  const env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: folder(), TZ: zone };
  const { stdout } = await isolated([process.execPath, join(ROOT, 'test/agents/conversation.js'), job], env, cwd);
  const outcome = JSON.parse(stdout);
  expect(outcome.summary).toMatchObject({ misses: [], refusals: [], drift: [], problems: [], unused: [] });
  for (const [index, { code, stdout, stderr }] of outcome.runs.entries()) {
    expect(code, stderr).toBe(0);
    expect(stdout).toContain(turns[index].answer);
  }
  const last = JSON.stringify(outcome.journal.findLast(({ tools }) => tools.length > 0).request);
  for (const file of FILES) expect(last).toContain(`Notes in ${file}`);
  expect(readFileSync(join(cwd, 'new.txt'), 'utf8')).toContain('Written');
  return outcome;
}

/** How the calls to the model came. */
const methodsOf = ({ journal }) => [...new Set(journal.flatMap(({ api, method }) => (api ? method : [])))];

const cases = Object.keys(AGENTS).flatMap((name) => [true, false].map((marked) => ({ name, marked })));

test.each(cases)('$name replays in another folder on a later date (markers: $marked)', async ({ name, marked }) => {
  const cassettes = folder();
  // These two zones are 26 hours apart, so the second always has a later date.
  const recorded = await converse(name, {
    cassettes,
    marked,
    record: true,
    nonce: 'k3j9x2',
    zone: 'Etc/GMT+12',
    project: 'app',
  });
  const replayed = await converse(name, {
    cassettes,
    marked,
    nonce: 'p7w1zq',
    zone: 'Etc/GMT-14',
    project: 'builds/second-checkout',
  });
  expect(replayed.summary.counts.recording).toBe(recorded.summary.counts.recorded);
  if (name === 'codex') expect([methodsOf(recorded), methodsOf(replayed)]).toEqual([['WS'], ['WS']]);
});

test('codex replays over a socket what was recorded over HTTP', async () => {
  const run = { cassettes: folder(), zone: 'UTC' };
  const recorded = await converse('codex', { ...run, record: true, overHttp: true, project: 'app' });
  rmSync(join(run.cassettes, 'ws-openai-responses.yaml'));
  const replayed = await converse('codex', { ...run, project: 'other' });
  expect([methodsOf(recorded), methodsOf(replayed)]).toEqual([['POST'], ['WS']]);
});
