import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ask } from '../support/chat.js';
import { cli, folder, serve, serveCli } from '../support/harness.js';
import { project } from './app.js';

const CONFLICT = 'prompt: torn\n<<<<<<< HEAD\nreply: A\n=======\nreply: B\n>>>>>>> other\n';

describe('a mistake on the command line', () => {
  it.each([
    ['replay nowhere', 'nowhere does not exist'],
    ['run --cassettes nowhere -- true', 'nowhere does not exist'],
    ['ls nowhere', 'nowhere does not exist'],
    ['replay --sped 2', 'Did you mean --speed?'],
    ['replay --speed fast', '--speed: expected a number above 0, or max'],
    ['replay --port 70000', '--port: expected a whole number from 0 to 65535'],
    ['replay --mask (', '--mask: not a regular expression'],
    ['replay --config none.yaml', 'cannot read the config file none.yaml'],
    ['record --intercept a/b', '--intercept: "a/b" is not a host'],
    ['run', "missing required argument 'command'"],
    ['run --shard 4/3 true', '--shard: expected a part such as 2/3'],
    ['run --report cassettes true', 'cannot write the report cassettes'],
    ['check --max-age soon', '--max-age: expected an age such as'],
    ['prune', 'prune needs --report'],
  ])('%s gets one line', async (line, message) => {
    const { code, stdout, stderr } = await cli(line.split(' '), { cwd: folder({ 'cassettes/.keep': '' }) });
    expect([code, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(/^mockllm: .*\n$/);
    expect(stderr).toContain(message);
  });

  it('names a port that is in use', async () => {
    const { port } = await serve();
    const { code, stderr } = await cli(['replay', folder(), '--port', `${port}`]);
    expect(code).toBe(2);
    expect(stderr).toContain(`${port}: the port is in use`);
  });

  it.each(['record', 'replay', 'run', 'ls', 'show', 'check', 'prune', 'import'])(
    '%s --help has examples',
    async (name) => {
      expect((await cli([name, '--help'])).stdout).toMatch(new RegExp(`Examples:\n(.*\n)*  mockllm ${name}`));
    },
  );
});

describe('a merge conflict in a cassette', () => {
  it('is named by file and line, the others still serve, and the run fails', async () => {
    const { run } = await project({
      'cassettes/torn.yaml': CONFLICT,
      'cassettes/ok.yaml': 'prompt: ok\nreply: Fine\n',
    });
    const { code, stdout, stderr } = await run([], ['ok']);
    expect([code, stdout]).toEqual([1, 'Fine\n']);
    expect(stderr).toContain('cassettes/torn.yaml:2: a merge conflict marker');
  });
});

describe('replay --watch', () => {
  it('follows a cassette as it is added, broken, mended and removed', async () => {
    const dir = folder();
    const file = join(dir, 'hello.yaml');
    const server = await serveCli(['replay', dir, '--watch']);
    const answer = () =>
      expect.poll(() => ask(server, 'hello').then(({ said, error }) => error ?? said), { timeout: 10_000 });
    writeFileSync(file, 'prompt: hello\nreply: First\n');
    await answer().toBe('First');
    writeFileSync(file, CONFLICT);
    await answer().toContain('hello.yaml:2: a merge conflict');
    writeFileSync(file, 'prompt: hello\nreply: Second\n');
    await answer().toBe('Second');
    rmSync(file);
    await answer().toContain('mockllm:');
    expect((await server.stop()).code).toBe(0);
  });
});
