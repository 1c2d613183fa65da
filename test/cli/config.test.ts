import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../src/server/config.js';
import { cli, exchangesIn, folder, ROOT } from '../support/harness.js';
import { project } from './app.js';

const read = (text) => loadConfig(join(folder({ 'mockllm.yaml': text }), 'mockllm.yaml'));

const EVERY_KEY = `
cassettes: [tapes]
port: 0
host: 127.0.0.1
speed: max
record: false
upstream: [openai, anthropic]
intercept: [search.test]
offline: false
missing: false
force: false
passthrough: /v1/realtime
marker: 'T\\d+'
context: memory
var: { tenant: acme }
mask: 'job-\\d+'
redact: ['acct_\\w+']
strict: true
no-conformance: true
fallback: Anything
model: [extra]
blind: text-only
reject-key: revoked
cors: http://app.test
token: letmein
log: out/log.jsonl
report: out/run.json
watch: false
accept: false
learn: false
allow: [results, history]
results: digest
drop-delay: 10
abortGrace: 20
quiet: true
prune: false
max-age: 90d
isolated: true
out: imported
`;

/** These describe one invocation, so a file cannot hold them. */
const PER_CALL = ['help', 'config', 'json', 'dry-run', 'shard', 'unfiltered', 'all'];

describe('mockllm.yaml', () => {
  it('has a key for every flag', async () => {
    const helps = await Promise.all(['run', 'replay', 'check', 'prune', 'import'].map((name) => cli([name, '--help'])));
    const flags = helps.flatMap(({ stdout }) => stdout.match(/(?<=^ {2}--)[\w-]+/gm));
    const keys = [...Object.keys(parse(EVERY_KEY)), 'abort-grace', ...PER_CALL];
    expect(flags.length).toBeGreaterThan(40);
    expect(flags.filter((flag) => !keys.includes(flag))).toEqual([]);
    expect(read(EVERY_KEY)).toMatchObject({ conformance: false, rejectKey: ['revoked'], dropDelay: 10, maxAge: 90 });
  });

  it('drives a run, with paths relative to itself, and gives way to flags', async () => {
    const { run, cwd } = await project({ 'ci/options.yaml': EVERY_KEY, 'ci/tapes/.keep': '' });
    expect(await run(['--config', 'ci/options.yaml'], ['hi'])).toMatchObject({ code: 0, stdout: 'Anything\n' });
    expect(['log.jsonl', 'run.json'].map((name) => existsSync(join(cwd, 'ci/out', name)))).toEqual([true, true]);
    expect((await run(['--config', 'ci/options.yaml', '--fallback', 'Flag'], ['hi'])).stdout).toBe('Flag\n');
  });

  it('keeps its secret patterns when a flag adds one', async () => {
    const { record, cwd } = await project({ 'mockllm.yaml': 'redact: apple' });
    await record(['an apple, a pear'], {}, ['--redact', 'pear']);
    expect(exchangesIn(join(cwd, 'cassettes'))[0].prompt).toBe('an [REDACTED], a [REDACTED]');
  });

  it('does not record in CI', async () => {
    const { run, upstream } = await project({ 'mockllm.yaml': 'record: true' });
    expect((await run(['--upstream', upstream.url], ['hi'], { CI: '1' })).code).toBe(1);
    expect((await run(['--upstream', upstream.url], ['hi'])).code).toBe(0);
    expect(upstream.requests).toHaveLength(1);
  });

  it.each([
    ['strict: true\nsped: 2', 'mockllm.yaml:2: sped: unknown key (did you mean "speed"?)'],
    ['port: many', 'mockllm.yaml:1: port: expected a whole number'],
    ['- strict', 'expected options as "key: value" lines'],
    ['port: 1\n---\nport: 2', 'mockllm.yaml:2: a second document'],
    ['drop-delay: 1\ndropDelay: 2', 'dropDelay: is given twice'],
  ])('refuses %j', (text, message) => {
    expect(() => read(text)).toThrow(message);
  });

  it.each([
    ['\uFEFF---\r\nspeed: "4"\r\nstrict: yes\r\nlog:\r\n...\r\n', { speed: 4, strict: true }],
    ['# nothing yet\n', {}],
    ['token: 0123\nfallback: true\nvar: { build: 1.10 }', { token: '0123', fallback: 'true', var: { build: '1.10' } }],
  ])('reads %j', (text, config) => {
    expect(read(text)).toEqual(config);
  });
});

describe('the JSON Schemas', () => {
  const validator = (name) => {
    const file = createRequire(join(ROOT, 'package.json')).resolve(`mockllm/${name}.schema.json`);
    return new Ajv({ strict: false }).compile(JSON.parse(readFileSync(file, 'utf8')));
  };

  it('accept a config, and refuse a misspelt key', () => {
    const accepts = validator('config');
    expect([parse(EVERY_KEY), { sped: 2 }, { strict: 3 }].map((value) => accepts(value))).toEqual([true, false, false]);
  });

  it('accept recordings and hand-written replies, and refuse a wrong ending', () => {
    const accepts = validator('cassette');
    const good = [
      ...exchangesIn(join(ROOT, 'test/examples/vitest')),
      { marker: 'U1-a', reply: [{ tool: 'read', args: { path: 'a' } }], fault: { drop: 2 } },
    ];
    expect(good.length).toBeGreaterThan(1);
    expect(good.filter((value) => !accepts(value))).toEqual([]);
    expect([{ prompt: 'a', end: 'soon' }, { promt: 'a' }].filter((value) => accepts(value))).toEqual([]);
  });
});
