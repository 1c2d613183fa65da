import { describe, expect, test } from 'vitest';
import { ask, round, system, user } from '../support/chat.js';
import { replaying } from './support.js';

const [A, B, C, D] = ['a', 'b', 'c', 'd'].map((digit) => `${digit.repeat(8)}-1111-4222-8333-444455556666`);

/** What is said, and the drift, when a request recorded as `before` comes as `after`. */
async function replayed(before, reply, after) {
  const mock = await replaying([[before, reply]]);
  const { said, status } = await ask(mock, after);
  return { said: status === 200 ? said : 'miss', drift: JSON.stringify(mock.summary().drift) };
}

describe('a value from a tool result', () => {
  const listed = (text) => [user('Delete bob'), ...round('list', text)];
  const rows = (...pairs) =>
    JSON.stringify(
      pairs.map(([id, name, ms]) => ({ id, meta: { ms }, name })),
      null,
      1,
    );
  const recorded = rows([A, 'ann', 1], [B, 'bob', 2]);

  test.each([
    ['rows in another order', recorded, B, rows([B, 'bob', 2], [A, 'ann', 1]), B],
    ['new ids and timings in another order', recorded, B, rows([C, 'bob', 31], [D, 'ann', 4]), C],
    ['lines in another order', `${A} row1\n${B} row2`, B, `${C} row2\n${D} row1`, C],
    [
      'ports in another order',
      'api localhost:5001\nweb localhost:5002',
      'port 5001',
      'web localhost:6002\napi localhost:6001',
      'port 6001',
    ],
  ])('names the same thing with %s, which is drift', async (_, before, quoted, after, said) => {
    expect(await replayed(listed(before), quoted, listed(after))).toEqual({
      said,
      drift: expect.stringContaining('the same rows or lines, in another order'),
    });
  });

  test.each([
    ['a bare list', `${A}\n${B}`, `${C}\n${D}`],
    ['two keys in another order', `{"user":"${A}","job":"${B}"}`, `{"job":"${D}","user":"${C}"}`],
  ])('names the same thing with %s', async (_, before, after) => {
    expect(await replayed(listed(before), B, listed(after))).toEqual({ said: D, drift: '[]' });
  });

  test.each([
    ['an extra row', rows([B, 'bob']), rows([C, 'ann'], [D, 'bob'])],
    ['other names', recorded, rows([C, 'cat'], [D, 'dan'])],
    ['another word', `{"job":"${B}","k":"x"}`, `{"job":"${D}","k":"y"}`],
    ['an error that is gone', 'Error: down', 'sunny'],
  ])('does not excuse %s', async (_, before, after) => {
    expect((await replayed(listed(before), B, listed(after))).said).toBe('miss');
  });

  test('keeps one path when only the live folder looks generated', async () => {
    const { said } = await replayed(
      listed('/tmp/s/job-Kqwmzt/a'),
      '/tmp/s/job-Kqwmzt/a',
      listed('/tmp/s/job-aB3xYz/a'),
    );
    expect(said.split('/')).toHaveLength(5);
  });
});

describe('a working folder', () => {
  const at = (declaration) => [system(`${declaration}\nBe brief.`), user('Go')];
  const cwd = (path) => at(`Working directory: ${path}`);

  test('is rebound only where a path starts with it', async () => {
    const others = 'src/app/page.tsx https://example.com/app/home @/app ../app/x /app.json';
    expect((await replayed(cwd('/app'), `/app/a.ts ${others}`, cwd('/ci/x'))).said).toBe(`/ci/x/a.ts ${others}`);
  });

  test.each([
    ['/home/al/web3-utils', 'web3-utils'],
    ['/tmp/web3-utils', 'web3-utils'],
    ['/tmp/job-aB3xYz', 'job-Q9r8sT'],
  ])('has its bare name rebound only if that was generated: %s', async (path, expected) => {
    expect((await replayed(cwd(path), path.split('/').at(-1), cwd('/tmp/job-Q9r8sT'))).said).toBe(expected);
  });

  test.each([
    ['Working directory: %', '/Users/al/My Projects/app'],
    ['Working directory: %', '/Users/al/my app'],
    ['<cwd>%</cwd>', '/Users/al/Cats and dogs'],
    ['The working directory is % and code is in src/lib.', '/Users/al/My Projects/app'],
    ['Working directory: %. See docs/a.md', '/srv/b'],
  ])('is read whole from "%s": %s', async (form, path) => {
    const [plain, spaced] = ['/ci/x', path].map((folder) => at(form.replace('%', folder)));
    expect(await replayed(plain, '/ci/x/a', spaced)).toEqual({ said: `${path}/a`, drift: '[]' });
    expect(await replayed(spaced, `${path}/a`, plain)).toEqual({ said: '/ci/x/a', drift: '[]' });
  });
});

test.each([
  ['/tmp/j/20240101120000_add_users/a.sql', '/tmp/j/20250607080000_drop_orders/a.sql'],
  ['/tmp/j/fy-2024Q1/a.csv', '/tmp/j/fy-2023Q4/a.csv'],
  ['/tmp/j/income/run-aB3xYz/a.csv', '/tmp/j/losses/run-aB3xYz/a.csv'],
  ['/tmp/Makefile', '/tmp/Dockerfile'],
])('a question about %s does not answer one about %s', async (before, after) => {
  expect((await replayed(`Open ${before}`, 'Ok', `Open ${after}`)).said).toBe('miss');
});

test("another host's port is not rebound", async () => {
  const { said } = await replayed('On localhost:8080', 'localhost:8080 to example.com:8080', 'On localhost:41234');
  expect(said).toBe('localhost:41234 to example.com:8080');
});

test('a text reply that is JSON stays JSON with a Windows path in it', async () => {
  const { said } = await replayed('Read /tmp/job-A', '{"path":"/tmp/job-A"}', String.raw`Read C:\Temp\job-B`);
  expect(JSON.parse(said)).toEqual({ path: String.raw`C:\Temp\job-B` });
});
