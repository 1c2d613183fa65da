import { execFile } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { folder, ROOT } from '../support/harness.js';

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

const node =
  (script, ...first) =>
  (args, options) =>
    exec(process.execPath, [join(ROOT, 'node_modules', script), ...first, ...args], options);

export const vitest = node('vitest/vitest.mjs', 'run');
export const playwright = node('@playwright/test/cli.js', 'test', '--reporter=list');

/** A project that has mockllm and the runners installed. */
export function suite(files) {
  const cwd = folder(files);
  const installed = join(cwd, 'node_modules/mockllm');
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(installed, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(installed, 'node_modules'));
  for (const name of ['vitest', '@playwright', 'openai'])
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
