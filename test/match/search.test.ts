import fc from 'fast-check';
import { expect, test } from 'vitest';
import { finderOf, sharedLength } from '../../src/base/search.js';
import { Aligner } from '../../src/match/aligner.js';
import { AlignmentMemory } from '../../src/match/alignment-memory.js';
import { Rebinder } from '../../src/match/rebind.js';
import { findValues } from '../../src/request/masks.js';
import { SecretPolicy } from '../../src/secrets/policy.js';
import { joinFrames } from '../../src/wire/take.js';

const textOf = (limits) => fc.string({ unit: fc.constantFrom('a', 'b', 'é', '😀'), size: 'max', ...limits });
const run = (vars = {}) => ({ vars, markers: [], masks: [] });

test('two texts part where reading them character by character says', () => {
  const short = textOf({ maxLength: 40 });
  fc.assert(
    fc.property(short, short, textOf({ maxLength: 300 }), short, short, (lead, otherLead, same, rest, otherRest) => {
      const [one, other] = [same + rest, same + otherRest];
      let shared = 0;
      while (shared < one.length && one[shared] === other[shared]) shared++;
      expect(sharedLength(lead + one, otherLead + other, lead.length, otherLead.length)).toBe(shared);
    }),
    { seed: 1 },
  );
});

test('every place of every part is found, however many the parts are', () => {
  const parts = fc.uniqueArray(textOf({ minLength: 1, maxLength: 5 }), { maxLength: 200, size: 'max' });
  fc.assert(
    fc.property(parts, textOf({ maxLength: 60 }), (some, text) => {
      const places = text
        .split('')
        .flatMap((_, at) => some.filter((part) => text.startsWith(part, at)).map((part) => `${at} ${part}`));
      const found = finderOf(some)(text).map(({ start, value }) => `${start} ${value}`);
      expect(found.sort()).toEqual(places.sort());
    }),
    { seed: 2 },
  );
});

test.each([
  ['/srv/app/a.ts', ['/srv/app']],
  [String.raw`"\\srv\\app\\a.ts" and \srv/app`, [String.raw`\\srv\\app`, String.raw`\srv/app`]],
  ['/srv/apple /srv/app.old /x/srv/app /srv//app', []],
])('the working folder in %s is found as %j', (text, folders) => {
  expect(findValues(text, run({ cwd: '/srv/app' })).map(({ value }) => value)).toEqual(folders);
});

test.each([1, 200])('%d folders are rebound in JSON, however it escapes them', (count) => {
  const [from, to] = ['old', 'new'].map((name) => Array.from({ length: count }, (_, n) => `/srv/${name}${n}`));
  const pairs = from.map((path, n) => ({ kind: 'folder', from: path, to: to[n] }));
  const rebinder = new Rebinder(pairs, { runs: [run(), run()], subject: from.join(' '), request: () => [] });
  for (const slash of ['/', '\\/', '\\u002f'])
    expect(JSON.parse(rebinder.json(JSON.stringify(from).replaceAll('/', slash)))).toEqual(to);
});

test('frames keep their bytes when they are joined, at any size', () => {
  const frame = fc.tuple(textOf({ maxLength: 40 }), fc.constantFrom(1, 1, 5000), fc.boolean());
  fc.assert(
    fc.property(fc.array(frame, { maxLength: 8 }), (all) => {
      const frames = all.map(([text, times, asBytes]) =>
        asBytes ? Buffer.from(text.repeat(times)) : text.repeat(times),
      );
      const { body, ends } = joinFrames(frames);
      expect(frames.every((one, at) => body.subarray(ends[at - 1], ends[at]).equals(Buffer.from(one)))).toBe(true);
      expect(body.length).toBe(ends.at(-1) ?? 0);
    }),
    { seed: 3, numRuns: 40 },
  );
});

test('a remembered alignment is used only for the same texts, folders and day', () => {
  const options = { memory: new AlignmentMemory(), secrets: new SecretPolicy([]), marks: [], reply: () => '' };
  const on = (day, cwd) => ({ run: { ...run({ cwd }), moment: { at: Date.UTC(2031, 2, day, 12), offset: 0 } } });
  const [was, is] = ['In /srv/old on March 4, 2031', 'In /srv/new on March 9, 2031'];
  const align = (text, live) => new Aligner(on(4, '/srv/old'), live, options).align(was, text, { source: 'data' });
  const first = align(is, on(9, '/srv/new'));
  expect(first.changes).toEqual([]);
  expect(align(is, on(9, '/srv/new'))).toBe(first);
  expect(align(`${is}!`, on(9, '/srv/new')).changes).not.toEqual([]);
  expect(align(is, on(9, '/srv/other')).changes).not.toEqual([]);
  expect(align(is, on(20, '/srv/new')).changes).not.toEqual([]);
});
