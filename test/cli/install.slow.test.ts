import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { exec } from '../plugins/runner.js';
import { answering } from '../support/chat.js';
import { folder, provider, ROOT } from '../support/harness.js';
import { APP } from './app.js';

async function succeed(cwd, file, ...args) {
  const { code, stdout, output } = await exec(file, args, { cwd });
  expect(code, output).toBe(0);
  return stdout;
}

/** An unbuilt copy of the working tree. npm builds as it packs, and other tests are using this tree's dist/. */
function checkout() {
  const dir = folder();
  const sources = readdirSync(ROOT).filter((name) => !['.git', 'node_modules', 'dist', 'test'].includes(name));
  for (const name of sources) cpSync(join(ROOT, name), join(dir, name), { recursive: true });
  return dir;
}

async function tarball(dir) {
  symlinkSync(join(ROOT, 'node_modules'), join(dir, 'node_modules'));
  return join(dir, (await succeed(dir, 'npm', 'pack')).trim().split('\n').at(-1));
}

async function gitUrl(dir) {
  await succeed(dir, 'git', 'init', '-q');
  await succeed(dir, 'git', 'add', '-A');
  await succeed(dir, 'git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Test');
  return `git+${pathToFileURL(dir)}`;
}

const API = `
import { startMock } from 'mockllm';
const mock = await startMock({ cassettes: 'cassettes' });
console.log(mock.info().cassettes.exchanges, (await fetch(mock.inspectorUrl)).status);
await mock.close();
`;

const TYPES = `
import { type Mock, startMock } from 'mockllm';
const mock: Mock = await startMock({ speed: 'max' });
// @ts-expect-error
mock.script(42);
// @ts-expect-error
await startMock({ strict: 'yes' });
`;

it.for([
  ['npm pack', tarball],
  ['a git URL', gitUrl],
])(
  'installed from %s, it records and replays, and its API and types import',
  { timeout: 600_000 },
  async ([, source]) => {
    const cwd = folder({ 'package.json': '{"type":"module"}', 'app.mjs': APP, 'api.js': API, 'types.ts': TYPES });
    await succeed(cwd, 'npm', 'install', '--save-dev', '--no-audit', '--prefer-offline', await source(checkout()));
    expect(readdirSync(join(cwd, 'node_modules'))).not.toContain('vitest');

    const { url, requests } = await provider(answering('Installed'));
    const run = (...flags) => succeed(cwd, 'node_modules/.bin/mockllm', 'run', ...flags, '--', 'node', 'app.mjs', 'hi');
    expect([await run('--record', '--upstream', url), await run()]).toEqual(['Installed\n', 'Installed\n']);
    expect(requests).toHaveLength(1);
    expect(await succeed(cwd, 'node', 'api.js')).toBe('1 200\n');

    const types = ['--typeRoots', join(ROOT, 'node_modules/@types'), '--types', 'node'];
    await succeed(
      cwd,
      join(ROOT, 'node_modules/.bin/tsc'),
      '--noEmit',
      '--strict',
      '--module',
      'nodenext',
      ...types,
      'types.ts',
    );
  },
);
