import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { diffLines } from 'diff';
import { expect, onTestFinished } from 'vitest';
import { startSession } from '../../src/server/start.js';
import { answering, ask, assistant, system, user } from '../support/chat.js';
import { cassettesIn, cli, folder, provider, serve } from '../support/harness.js';

export const randomId = (prefix) => `${prefix}_${randomBytes(9).toString('hex')}`;

/** The lines that have changed between two states of a folder: those added, or if more, those removed. */
export function changedLines(before, after) {
  const parts = diffLines(Object.values(before).join(''), Object.values(after).join(''));
  const linesOf = (side) => parts.flatMap((part) => (part[side] ? part.value.trimEnd().split('\n') : []));
  const [added, removed] = [linesOf('added'), linesOf('removed')];
  return added.length >= removed.length ? added : removed;
}

/** Records into a folder as `run --record --prune` would, or unless `staged` as `record` would. Gives its files. */
export async function recordInto(cassettes, upstream, use, { staged = true, ...options } = {}) {
  const url = typeof upstream === 'function' ? (await provider(upstream)).url : upstream;
  const settings = { record: true, upstream: url, cassettes, ...options };
  const { mock: recorder } = await startSession(settings, { staged });
  onTestFinished(() => recorder.close());
  await use(recorder);
  await recorder.close({ passed: true, prune: staged });
  expect(recorder.failures()).toEqual([]);
  return cassettesIn(cassettes);
}

/** A suite is `{ name: [system prompt, ...replies] }`: conversations with a turn for each reply. Gives what was said. */
export const talk = (suite) => async (server) => {
  const said = {};
  for (const [name, [instructions, ...replies]] of Object.entries(suite)) {
    const messages = [system(instructions)];
    for (const turn of replies.keys()) {
      messages.push(user(`Tell me of ${name}, part ${'abcdefgh'[turn]}`));
      const response = await ask(server, messages, { cassette: 'all', headers: { 'x-turn': `${name} ${turn + 1}` } });
      messages.push(assistant(response.error ?? response.said));
    }
    said[name] = [instructions, ...messages.flatMap(({ role, content }) => (role === 'assistant' ? content : []))];
  }
  return said;
};

/** Records a suite into `all.yaml` of a folder, and removes what it does not use. */
export function recordSuite(cassettes, suite, options) {
  const upstream = answering((_, { headers }) => {
    const [name, turn] = headers['x-turn'].split(' ');
    return suite[name][turn];
  });
  return recordInto(cassettes, upstream, talk(suite), options);
}

/** Expects a folder to give a suite its replies with no drift, and to hold nothing else. */
export async function expectReplay(cassettes, suite) {
  const mock = await serve({ cassettes, strict: true });
  expect(await talk(suite)(mock)).toEqual(suite);
  expect([mock.failures(), mock.summary().unused]).toEqual([[], []]);
  await mock.close();
}

/** The user's own git settings must not reach a test. */
const GIT_ENV = {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_DIR: undefined,
  GIT_INDEX_FILE: undefined,
};

/** A new git repository with these files, or the one in a folder. */
export function repository(files = {}, dir = folder(files)) {
  const options = { cwd: dir, encoding: 'utf8', env: { ...process.env, ...GIT_ENV } };
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.test'];
  const git = (...args) => execFileSync('git', [...identity, ...args], { ...options, stdio: 'pipe' });
  git('init', '-q', '-b', 'main');
  return {
    dir,
    git,
    commit() {
      git('add', '-A');
      git('commit', '-q', '--allow-empty', '-m', 'Change');
    },
    merge: (branch) => spawnSync('git', [...identity, 'merge', '--no-edit', branch], options).status,
    mockllm: (args, cwd = dir) => cli(args, { cwd, env: GIT_ENV }),
  };
}
