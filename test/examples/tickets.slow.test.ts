import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { suite, vitest } from '../plugins/runner.js';
import { ROOT } from '../support/harness.js';

vi.setConfig({ testTimeout: 180_000 });

/** A copy of the tickets example, whose tests run some days from now. */
function copy(daysLater = 0) {
  const cwd = suite({
    'clock.js': `import { vi } from 'vitest';
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ${daysLater} * 86_400_000 });`,
  });
  cpSync(join(ROOT, 'test/examples/tickets'), cwd, {
    recursive: true,
    filter: (path) => !path.endsWith('node_modules'),
  });
  symlinkSync(join(ROOT, 'node_modules/@sqlite.org'), join(cwd, 'node_modules/@sqlite.org'));
  writeFileSync(join(cwd, 'package.json'), '{"type":"module"}');
  writeFileSync(join(cwd, 'mockllm.yaml'), 'strict: true\nspeed: max\n');
  writeFileSync(join(cwd, 'vitest.config.js'), `export default { test: { setupFiles: ['./clock.js'] } };`);
  return cwd;
}

test.each([
  [1, 0],
  [2, 1.4],
  [3, 45],
  [4, 400.7],
])('the tickets example replays strictly in order %d, %d days later', async (seed, days) => {
  const { code, output } = await vitest(['--sequence.shuffle.tests', `--sequence.seed=${seed}`], { cwd: copy(days) });
  expect([output, code]).toEqual([expect.stringContaining('4 passed'), 0]);
});

test.each([
  [
    "another customer's rows",
    'database.js',
    'customer = ? ORDER BY priority',
    'customer != ? ORDER BY priority',
    /the result of urgent_tickets: .*now .*Invoice is missing/,
  ],
  [
    'a dropped column',
    'database.js',
    'priority, status, created_at FROM',
    'status, created_at FROM',
    /the result of urgent_tickets: recorded .*priority/,
  ],
  [
    'a wrong sort',
    'database.js',
    'priority DESC',
    'priority ASC',
    /the result of urgent_tickets: .*Checkout is down.*now .*Typo in the footer/,
  ],
  [
    'a garbled history',
    'help-desk.js',
    "'assistant', message.content",
    "'assistant', message",
    /earlier reply: .*I opened ticket.*now "\[object Object\]"/,
  ],
  [
    'a swallowed error',
    'help-desk.js',
    '{ error: error.message }',
    '{}',
    /the result of create_ticket: .*CHECK constraint.*now "\{\}"/,
  ],
])('with %s, the tickets example fails with a miss that shows it', async (_, file, right, wrong, shown) => {
  const cwd = copy();
  const source = readFileSync(join(cwd, file), 'utf8');
  expect(source).toContain(right);
  writeFileSync(join(cwd, file), source.replace(right, wrong));
  const { code, output } = await vitest([], { cwd });
  expect([output, code]).toEqual([expect.stringMatching(shown), 1]);
});
