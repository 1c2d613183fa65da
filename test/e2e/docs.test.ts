import { exec } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { DIRECTIVE_USAGE } from '../../src/answer/directives.js';
import { loadConfig } from '../../src/server/config.js';
import { ask } from '../support/chat.js';
import { BIN, cassettesIn, cli, folder, ROOT, serve } from '../support/harness.js';

const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const blocks = (page, language) =>
  Array.from(read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);

/** A project with these files and mockllm installed. Gives the function that runs a shell command in it. */
function project(files) {
  const dir = folder({ 'package.json': '{"type":"module","scripts":{"test":"node app.js"}}', ...files });
  mkdirSync(join(dir, 'node_modules/.bin'), { recursive: true });
  symlinkSync(ROOT, join(dir, 'node_modules/mockllm'));
  symlinkSync(BIN, join(dir, 'node_modules/.bin/mockllm'));
  for (const name of ['openai', 'vitest'])
    symlinkSync(join(ROOT, 'node_modules', name), join(dir, 'node_modules', name));
  const env = { PATH: process.env.PATH, HOME: dir, OPENAI_API_KEY: 'test', NO_COLOR: '1' };
  return { dir, sh: (command) => promisify(exec)(command, { cwd: dir, env }) };
}

test("the README's two commands record a project's tests, and replay them", async () => {
  const app = `import OpenAI from 'openai';\nconsole.log((await new OpenAI().responses.create({ model: 'm', input: 'Hi there' })).output_text);`;
  const { dir, sh } = project({ 'app.js': app });
  const [record, replay] = blocks('README.md', 'sh')
    .find((block) => block.includes('run --record'))
    .split('\n');
  const provider = await serve({ fallback: 'From the provider' });
  await sh(`OPENAI_BASE_URL=${provider.url}/v1 ${record}`);
  await provider.close();
  expect(Object.keys(cassettesIn(join(dir, 'cassettes')))).toEqual(['hi-there.yaml']);
  expect((await sh(replay)).stdout).toContain('From the provider');
});

test("the README's Vitest example passes", async () => {
  const { sh } = project({ 'readme.test.js': blocks('README.md', 'js')[0] });
  expect((await sh('node node_modules/vitest/vitest.mjs run')).stdout).toMatch(/Tests +1 passed/);
});

test("the scripting page's example runs", async () => {
  const { sh } = project({ 'app.js': blocks('docs/scripting.md', 'js')[0] });
  expect(await sh('node app.js')).toEqual({ stdout: '', stderr: '' });
});

test('the cassettes and the config in the docs are what they say', async () => {
  const serving = (text) => serve({ cassettes: folder({ 'example.yaml': text }) });
  const [recorded, written] = blocks('docs/cassettes.md', 'yaml');
  expect((await ask(await serving(blocks('README.md', 'yaml')[0]), 'Is it warm in Paris?')).args).toBe(
    '{"city":"Paris"}',
  );
  expect((await ask(await serving(recorded), 'U1-weather Is it warm in Paris?')).deltas).toEqual([
    'It',
    ' is',
    ' 24 °C.',
  ]);
  expect((await ask(await serving(written), 'U1-trip')).args).toBe('{"city":"Paris"}');
  expect(loadConfig(join(folder({ 'a.yaml': blocks('docs/cli.md', 'yaml')[0] }), 'a.yaml')).var).toEqual({
    tenant: 'acme',
  });
});

test('every flag and directive is in the manual', async () => {
  const helps = await Promise.all(
    ['record', 'replay', 'run', 'ls', 'show', 'check', 'prune', 'import', 'diff', 'init', 'mcp'].map((command) =>
      cli([command, '--help']),
    ),
  );
  const flags = new Set(helps.flatMap(({ stdout }) => stdout.match(/(?<=^ {2})--[\w-]+/gm)));
  const manual = PAGES.map(read).join('');
  expect(flags.size).toBeGreaterThan(30);
  expect([...flags, ...DIRECTIVE_USAGE].filter((word) => !manual.includes(word))).toEqual([]);
});

test.each(PAGES)('the links in %s lead somewhere', (page) => {
  const broken = Array.from(read(page).matchAll(/\]\((?!http)([^)#]*)(?:#([^)]*))?\)/g)).filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(join(ROOT, target))) return true;
    const anchors =
      anchor &&
      read(target)
        .match(/(?<=^#+ ).*/gm)
        .map((title) =>
          title
            .toLowerCase()
            .replace(/[^\w -]/g, '')
            .replaceAll(' ', '-'),
        );
    return anchor && !anchors.includes(anchor);
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
