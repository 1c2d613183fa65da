import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { answering, frames, SSE } from '../support/chat.js';
import { cassettesIn, exchangesIn, provider, spawnCli } from '../support/harness.js';
import { echo, project } from './app.js';

const NODE = process.execPath;
const HELLO = { 'cassettes/hello.yaml': 'prompt: hello\nreply: Hi\n' };

async function environmentOf(flags, env) {
  const { mockllm } = await project();
  return JSON.parse((await mockllm(['run', ...flags, '--', NODE, '-p', 'JSON.stringify(process.env)'], env)).stdout);
}

describe('mockllm run', () => {
  it('records a command, replays it, and leaves its stdout alone', async () => {
    const { record, run, upstream, cwd } = await project();
    expect(await record(['one'])).toMatchObject({ code: 0, stdout: 'You said one\n' });
    expect(await run([], ['one'])).toMatchObject({ code: 0, stdout: 'You said one\n' });
    expect(upstream.requests).toHaveLength(1);
    expect(readdirSync(join(cwd, 'cassettes'))).toEqual(['.keep', 'one.yaml']);
  });

  it('fails on a miss that the app swallowed, and gives the command that records it', async () => {
    const { code, stdout, stderr } = await (await project()).run([], ['new']);
    expect([code, stdout]).toEqual([1, '400\n']);
    expect(stderr).toMatch(/mockllm run --missing -- \S+ app\.mjs new/);
  });

  it('passes on stdin, the exit code and a fatal signal', async () => {
    const { cwd, run, mockllm } = await project();
    expect((await run([], [], { EXIT: '7' })).code).toBe(7);
    expect((await mockllm(['run', 'sh', '-c', 'kill -9 $$'])).code).toBe(137);
    const { child, exited } = spawnCli(['run', 'cat'], { cwd });
    child.stdin.end('typed');
    expect((await exited).stdout).toBe('typed');
  });

  it.each(['SIGINT', 'SIGTERM'])('hands %s to the command, and changes no cassette after it', async (signal) => {
    const { cwd } = await project(HELLO);
    const script = `process.on('${signal}', () => { console.log('got it'); process.exit(0); }); console.log('up'); setTimeout(() => {}, 20000)`;
    const { child, exited } = spawnCli(['run', '--prune', '--unfiltered', '--', NODE, '-e', script], { cwd });
    await once(child.stdout, 'data');
    child.kill(signal);
    expect((await exited).stdout).toBe('up\ngot it\n');
    expect(exchangesIn(cwd)).toHaveLength(1);
  });

  it('says when the command does not exist', async () => {
    expect(await (await project()).mockllm(['run', '--', './absent'])).toMatchObject({
      code: 127,
      stderr: expect.stringContaining('cannot run ./absent: command not found'),
    });
  });

  it('leaves no real key or base URL in replay', async () => {
    const names =
      `OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GOOGLE_API_KEY OPENROUTER_API_KEY OPENAI_BASE_URL
      OPENAI_API_BASE ANTHROPIC_API_URL AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE
      AWS_BEARER_TOKEN_BEDROCK AWS_IGNORE_CONFIGURED_ENDPOINT_URLS`.split(/\s+/);
    const env = await environmentOf([], { ...Object.fromEntries(names.map((name) => [name, 'REAL'])), MINE: 'REAL' });
    expect(Object.keys(env).filter((name) => env[name] === 'REAL')).toEqual(['MINE']);
    expect(env.OPENAI_BASE_URL).toBe(`${env.MOCKLLM_URL}/v1`);
    expect(env.AZURE_OPENAI_ENDPOINT).toBeUndefined();
  });

  it("sets Azure's variable beside the user's own for OpenAI, and keeps keys while recording", async () => {
    const { url } = await provider(answering('unused'));
    const inherited = { AZURE_OPENAI_ENDPOINT: url, OPENAI_BASE_URL: url, OPENAI_API_KEY: 'REAL' };
    const env = await environmentOf(['--record', '--upstream', url], inherited);
    expect(env).toMatchObject({ AZURE_OPENAI_ENDPOINT: env.MOCKLLM_URL, OPENAI_API_KEY: 'REAL' });
    expect(env.OPENAI_BASE_URL).toBe(`${env.MOCKLLM_URL}/v1`);
  });

  it('takes its mode from MOCKLLM_MODE, and in CI records only for a flag', async () => {
    const { run, upstream } = await project();
    const env = { MOCKLLM_MODE: 'missing', MOCKLLM_UPSTREAM: upstream.url };
    expect((await run([], ['one'], { ...env, CI: 'true' })).code).toBe(1);
    expect((await run([], ['one'], env)).code).toBe(0);
    expect((await run(['--missing'], ['one', 'two'], { ...env, CI: 'true' })).code).toBe(0);
    expect(upstream.requests.map(({ body }) => body.messages[0].content)).toEqual(['one', 'two']);
    expect((await run([], [], { MOCKLLM_MODE: 'recrod' })).stderr).toContain('use one of replay, record, missing');
  });

  it('fails under --strict on drift, and on unused exchanges unless it is a shard', async () => {
    const { record, run } = await project();
    await record(['one', 'two']);
    expect((await run([], ['one'], { MODEL: 'other' })).code).toBe(0);
    expect((await run(['--strict'], ['one', 'two'], { MODEL: 'other' })).code).toBe(1);
    expect(await run(['--strict'], ['one'])).toMatchObject({ code: 1, stderr: expect.stringContaining('two.yaml:2') });
    expect((await run(['--strict'], ['one', '--shard=1/2'])).code).toBe(0);
  });

  it('prunes only after a whole, passing run', async () => {
    const { record, run, cwd } = await project();
    await record(['one', 'two']);
    await run(['--prune'], ['one'], { EXIT: '1' });
    await run(['--prune'], ['one', 'new']);
    await run(['--prune'], []);
    await run(['--prune'], ['one', '--shard=1/2']);
    expect((await run(['--prune'], ['one', '--grep=x'])).stderr).toContain('nothing was pruned, since "--grep"');
    expect(exchangesIn(cwd)).toHaveLength(2);
    expect((await run(['--prune', '--strict'], ['one'])).code).toBe(0);
    expect(Object.keys(cassettesIn(cwd))).toEqual(['cassettes/one.yaml']);
  });

  it('writes each report that is asked for', async () => {
    const { run, cwd } = await project(HELLO);
    await run(['--report', 'out/run.json', '--report', 'out/run.html'], ['hello']);
    expect(JSON.parse(readFileSync(join(cwd, 'out/run.json'), 'utf8'))).toMatchObject({ passed: true, unused: [] });
    expect(statSync(join(cwd, 'out/run.html')).size).toBeGreaterThan(0);
  });
});

describe('recording again', () => {
  it('changes only timing, ids and noise, and renames no file', async () => {
    const { run, cwd } = await project();
    const { url } = await provider(({ body, index }, response) => {
      const noisy = frames(echo(body)).map((frame, at) =>
        frame.replace('chatcmpl-1"', `chatcmpl-${index}","obfuscation":"x${index}y${at}"`),
      );
      response.writeHead(200, { ...SSE, 'x-request-id': `req_${index}` }).end(noisy.join(''));
    });
    const recorded = async () => {
      await run(['--record', '--upstream', url], ['one', 'two', 'one']);
      return cassettesIn(cwd);
    };
    const [first, second] = [await recorded(), await recorded()];
    expect(second).toEqual(first);
  });

  it('keeps the last good cassette when the command fails halfway', async () => {
    let reply = 'before';
    const { record, cwd } = await project({}, () => reply);
    await record(['one']);
    const good = cassettesIn(cwd);
    reply = 'after';
    expect((await record(['one', 'two'], { EXIT: '1' })).stderr).toContain('no cassette was changed');
    expect(cassettesIn(cwd)).toEqual(good);
    expect(readdirSync(join(cwd, 'cassettes'))).toEqual(['.keep', 'one.yaml']);
  });

  it('keeps good recordings when a bad key gets a 400, prunes none, and says why', async () => {
    let reply: string | number = 'good';
    const { record, cwd } = await project({}, () => reply);
    await record(['one', 'two']);
    const good = cassettesIn(cwd);
    reply = 400;
    expect((await record(['one'], {}, ['--prune'])).stderr).toMatch(/kept \S+one\.yaml:2 .*only a 400/);
    expect(cassettesIn(cwd)).toEqual(good);
  });

  it('saves a chance 429 with its retry, and names it', async () => {
    const { record, run } = await project({}, (_, { index }) => (index === 0 ? 429 : 'fine'));
    expect((await record(['one', 'one'])).stderr).toContain('saved a 429');
    expect((await run([], ['one', 'one'])).stdout).toBe('429\nfine\n');
  });

  it('keeps the cassette of a 10 MB prompt small', async () => {
    const { record, run, cwd } = await project({}, 'Long indeed');
    const app = join(cwd, 'app.mjs');
    writeFileSync(app, `process.argv.push('many words '.repeat(1e6));${readFileSync(app)}`);
    await record([]);
    expect(Object.values(cassettesIn(cwd)).join('').length).toBeLessThan(5000);
    expect((await run([], [])).stdout).toBe('Long indeed\n');
  });
});
