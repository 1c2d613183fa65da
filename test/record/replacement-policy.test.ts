import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ReplacementPolicy } from '../../src/record/replacement-policy.js';

// A take is written as its request and its status: `a200`. A leading `~` says that its request drifted.
const takeOf = (name) => ({
  name,
  request: name.replace(/~|\d/g, ''),
  drifted: name.startsWith('~'),
  good: name.endsWith('200'),
});

// The earlier recordings of one request are in capitals: `A429 A200`.
function candidateOf(text) {
  const recordings = text.split(' ');
  return { recordings, request: text[0].toLowerCase(), good: recordings.some((name) => name.endsWith('200')) };
}

/** Runs events, each a new take or the name of a recording that is served. Gives the cassette, and what is held back. */
function run(earlier, events, options = {}) {
  const candidates = earlier.map(candidateOf);
  const policy = new ReplacementPolicy(options);
  let cassette = candidates.flatMap(({ recordings }) => recordings);
  for (const event of events) {
    const { save, remove, restore } = /^[A-Z]/.test(event)
      ? policy.keep(event)
      : policy.offer(takeOf(event), candidates);
    for (const name of remove) expect(cassette).toContain(name);
    for (const name of restore) expect(cassette).not.toContain(name);
    cassette = [...cassette.filter((name) => !remove.includes(name)), ...save.map(({ name }) => name), ...restore];
  }
  return { cassette, heldBack: policy.heldBack().flatMap(([, takes]) => takes.map(({ name }) => name)) };
}

test.each([
  ['a new request is added, even if it failed', [], 'a500', {}, 'a500', ''],
  ['a good take replaces every earlier attempt', ['A429 A200'], 'a200', {}, 'a200', ''],
  ['later takes are added to the first', ['A200'], 'a200 a500', {}, 'a200 a500', ''],
  ['a bad take is held back', ['A200'], 'a500', {}, 'A200', 'a500'],
  ['a good retry releases it', ['A200'], 'a429 a200', {}, 'a429 a200', ''],
  ['a bad take replaces a bad recording', ['A500'], 'a429', {}, 'a429', ''],
  ['force lets it replace a good one', ['A200'], 'a500', { force: true }, 'a500', ''],
  ['a request that drifted replaces', ['A200'], '~b200', {}, '~b200', ''],
  ['the recorded request, failing later, restores', ['A200'], '~b200 a500', {}, '~b200 A200', 'a500'],
  ['the recorded request, failing first, protects', ['A200'], 'a500 ~b200', {}, 'A200 ~b200', 'a500'],
  ['its retry replaces what was restored', ['A200'], '~b200 a500 a200', {}, '~b200 a500 a200', ''],
  ['a failure that drifted restores nothing', ['A200'], '~b200 ~c500', {}, '~b200 ~c500', ''],
  ['what was served stays', ['A200'], 'A200 ~b200', { missing: true }, 'A200 ~b200', ''],
  ['what is served later is restored', ['A200'], '~b200 A200', { missing: true }, '~b200 A200', ''],
  ['serving releases what was held back', ['A200'], '~b500 A200', { missing: true }, 'A200 ~b500', ''],
  ['each request takes its own candidate', ['A200', 'B200'], 'x200 x200', {}, 'B200 x200 x200', ''],
  ['a request too many is added', ['A200', 'B200'], 'x200 y200 z200', {}, 'x200 y200 z200', ''],
  ['a bad take goes to a good candidate', ['A500', 'B200'], 'x500 y200', {}, 'B200 y200', 'x500'],
  ['a missing request replaces none of several', ['A200', 'B200'], 'x200', { missing: true }, 'A200 B200 x200', ''],
])('%s', (_, earlier, events, options, cassette, heldBack) => {
  const result = run(earlier, events.split(' '), options);
  expect([result.cassette.join(' '), result.heldBack.join(' ')]).toEqual([cassette, heldBack]);
});

test('no take is lost, what was served stays, and unless forced a good recording goes only for a good take', () => {
  const takes = ['a', 'b', 'x', '~y', '~z'].flatMap((request) => [`${request}200`, `${request}500`]);
  const runs = fc.subarray(['A429 A200', 'B200', 'C500'], { minLength: 1 }).chain((earlier) =>
    fc.record({
      earlier: fc.constant(earlier),
      events: fc.array(fc.constantFrom(...takes, ...earlier.join(' ').split(' ')), { maxLength: 8 }),
      options: fc.record({ force: fc.boolean(), missing: fc.boolean() }),
    }),
  );
  const property = fc.property(runs, ({ earlier, events, options }) => {
    const { cassette, heldBack } = run(earlier, events, options);
    const isNew = (name) => takes.includes(name);
    const isGood = (name) => name.endsWith('200');
    expect([...cassette.filter(isNew), ...heldBack].sort()).toEqual(events.filter(isNew).sort());
    expect(heldBack.filter(isGood)).toEqual([]);
    expect(cassette).toEqual(expect.arrayContaining(events.filter((name) => !isNew(name))));
    if (options.force) expect(heldBack).toEqual([]);
    else expect(cassette.filter(isGood).length).toBeGreaterThanOrEqual(earlier.filter(isGood).length);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
