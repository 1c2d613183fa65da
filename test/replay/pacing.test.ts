import { EventEmitter } from 'node:events';
import { afterEach, expect, test, vi } from 'vitest';
import { HttpOutput } from '../../src/transport/output.js';
import { joinFrames } from '../../src/wire/take.js';
import { sse } from '../../src/wire/text-framings.js';

// The player runs on a simulated clock here, so these tests say what it schedules and not how fast the machine is.
vi.doMock('node:perf_hooks', () => ({ performance: { now: () => Date.now() } }));
vi.doMock('node:timers', () => ({
  setTimeout: (...args) => setTimeout(...args),
  clearTimeout: (timer) => clearTimeout(timer),
}));
vi.resetModules();
const { Player } = await import('../../src/transport/player.js');
// The files that run next in this process get the real clock.
vi.doUnmock('node:perf_hooks');
vi.doUnmock('node:timers');
vi.resetModules();

afterEach(() => vi.useRealTimers());

/** Plays frames a, b, c… and gives the list that collects each write with its time. */
function played(take, speed = 1) {
  vi.useFakeTimers({ now: 0 });
  const writes = [];
  const note = (what) => writes.push(`${what}@${Date.now()}`);
  const response = Object.assign(new EventEmitter(), {
    req: {},
    writeHead: () => Object.assign(response, { headersSent: note('head') }),
    flushHeaders: () => undefined,
    write: note,
    end: (rest = '') => note(`${rest}end`),
  });
  const progress = { start: 0, framesSent: 0, end: () => undefined };
  new Player({ speed }).play(
    { status: 200, headers: {}, framing: sse, stop: 'end', ...joinFrames([...'abcd']), ...take },
    new HttpOutput(response),
    progress,
  );
  return writes;
}

const recorded = { wait: 100, gaps: [400, 40, 0, 80], tail: 20 };

test.each([
  [1, ['head@100', 'a@400', 'bc@440', 'd@520', 'end@540']],
  [4, ['head@25', 'a@100', 'bc@110', 'd@130', 'end@135']],
  [Number.POSITIVE_INFINITY, ['head@0', 'abcdend@0']],
])('at speed %d, frames go out when they are due, those due together in one write', (speed, expected) => {
  const writes = played({ recorded }, speed);
  vi.runAllTimers();
  expect(writes).toEqual(expected);
});

test('a late frame does not make the next one late', () => {
  const writes = played({ recorded });
  vi.advanceTimersByTime(399);
  // The process is busy for 30 ms: the clock moves on, and no timer fires.
  vi.setSystemTime(429);
  vi.runAllTimers();
  expect(writes).toEqual(['head@100', 'a@430', 'bc@440', 'd@520', 'end@540']);
});

test('a wait that a script asks for is kept at any speed', () => {
  const writes = played({ delay: 50, pauses: [0, 10, 10, 0] }, Number.POSITIVE_INFINITY);
  vi.runAllTimers();
  expect(writes).toEqual(['head@50', 'a@50', 'b@60', 'cd@70', 'end@70']);
});
