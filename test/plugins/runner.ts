import { execFile, spawnSync } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, folder, ROOT } from '../support/harness.js';

/** Runs a program to its end, outside this test run's own environment. */
export function exec(file, args, { cwd = ROOT, env = {} } = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(VITEST|MOCKLLM_|CI$|npm_(?!config_(registry|cache)))/.test(name),
  );
  const options = { cwd, env: { ...Object.fromEntries(inherited), NO_COLOR: '1', ...env } };
  return new Promise((resolve) => {
    execFile(file, args, options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, output: stdout + stderr }),
    );
  });
}

/** A Python that has pytest, xdist, rerunfailures and httpx. `.ci/run` installs them. */
export const PYTHON = [process.env.TEST_PYTHON, '/usr/bin/python3', 'python3'].find(
  (file) => file && spawnSync(file, ['-c', 'import httpx, pytest_rerunfailures, xdist']).status === 0,
);

/** The command of each runner. */
export const COMMANDS = {
  vitest: [process.execPath, join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run'],
  playwright: [process.execPath, join(ROOT, 'node_modules/@playwright/test/cli.js'), 'test', '--reporter=list'],
  jest: [process.execPath, join(ROOT, 'node_modules/jest/bin/jest.js')],
  node: [process.execPath, '--import', 'mockllm/node-test', '--test'],
  pytest: [PYTHON, '-m', 'pytest', '-p', 'mockllm'],
};

const runner =
  ([file, ...first]) =>
  (args, options) =>
    exec(file, [...first, ...args], options);

export const vitest = runner(COMMANDS.vitest);
export const playwright = runner(COMMANDS.playwright);

/** Runs a command under `mockllm run` with some flags. */
export const underRun = (flags, command, options) =>
  exec(process.execPath, [BIN, 'run', ...flags, '--', ...command], options);

/** A project that has mockllm and the runners installed. */
export function suite(files) {
  const cwd = folder(files);
  const installed = join(cwd, 'node_modules/mockllm');
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(installed, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(installed, 'node_modules'));
  for (const name of ['vitest', '@playwright', 'openai', 'ai', '@ai-sdk', '@openai', 'zod'])
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  return cwd;
}

/** Source for a suite: `ask` streams a reply through the official SDK, and swallows any error. */
export const ASK = `
import OpenAI from 'openai';
const ask = (content, options) =>
  new OpenAI(options).chat.completions
    .stream({ model: 'gpt-test', messages: [{ role: 'user', content }] })
    .finalContent()
    .catch(() => 'swallowed');
`;
