import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ask, system, user } from '../support/chat.js';
import { serve } from '../support/harness.js';
import { lastSaid, recorded, replaying } from './support.js';

// Tests of a judge or of retrieval send one prompt, and differ only in the data that the system prompt holds.

const RULES = ['You grade the essays of a school.', 'Be fair to each of the pupils.', 'Give one word as the grade.'];
const EDITED = ['You grade the essays of a college.', 'Be fair to each of the students.', RULES[2]];
const asking = (rules, essay) => [system([...rules, ...essay].join('\n')), user('Grade this essay.')];
const ALLOWED = { allow: ['instructions'] };

test.each([
  ['more lines', ['Cats purr.'], ['Dogs bark.', 'They also dig.']],
  ['fewer lines', ['Cats purr.', 'They also nap.'], ['Dogs bark.']],
])('after an edit of the rules, data with %s is further off than the same data', async (_, own, other) => {
  const exchanges = [
    [asking(RULES, other), 'poor'],
    [asking(RULES, own), 'good'],
  ];
  const server = await replaying(exchanges, ALLOWED);
  await ask(server, asking(EDITED, own));
  expect(lastSaid(server)).toBe('good');
});

const FRUITS = ['apples', 'pears', 'plums', 'figs', 'limes', 'melons'];

/** The ways in which apps lay out their data. */
const LAYOUTS = [
  (items) => items.map((item) => `It mentions ${item}.`),
  (items) => [`It mentions ${items.join(' and ')}.`],
  (items) => [JSON.stringify({ topics: items })],
  (items) => [JSON.stringify(Object.fromEntries(items.map((item) => [item, { seen: true }])), null, 2)],
  (items) => items.map((item) => JSON.stringify({ topic: item })),
  (items) => ['| id | topic |', ...items.map((item) => `| 7 | ${item} |`)],
];

test("whatever is edited around the data, no request gets another's reply", async () => {
  const closing = ['Do not explain the grade.', 'Do not quote the essay.', 'Write in English.'];
  const edit = (lines) => fc.subarray([...lines, ...lines.map((line) => `Note: ${line.toLowerCase()}`)]);
  const essays = fc.uniqueArray(fc.subarray(FRUITS), { minLength: 3, maxLength: 4, selector: String });
  const property = fc.asyncProperty(
    fc.record({ layout: fc.constantFrom(...LAYOUTS), essays, before: edit(RULES), after: edit(closing) }),
    async ({ layout, essays, before, after }) => {
      const exchanges = essays.map((items, n) => [asking(RULES, [...layout(items), ...closing]), `grade ${n}`]);
      const server = await replaying(exchanges, ALLOWED);
      for (const [n, items] of essays.entries()) {
        const { status } = await ask(server, asking(before, [...layout(items), ...after]));
        if (status === 200) expect(lastSaid(server)).toBe(`grade ${n}`);
        else expect(status).toBe(400);
      }
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 25 });
});

describe('among many recordings of one prompt', () => {
  const nameOf = (n) => [...`${n + 10}`].map((digit) => 'bacedifoguhajekilomu'.substr(2 * digit, 2)).join('');
  const essayOf = (n) => [`This is about ${nameOf(n)}.`, ...(n % 2 ? ['It has a second line.'] : [])];
  const many = () => recorded(Array.from({ length: 40 }, (_, n) => [asking(RULES, essayOf(n)), `grade ${n}`]));

  test('each request finds its own after an edit of the rules, and --accept keeps them apart', async () => {
    const cassettes = await many();
    for (const options of [ALLOWED, { accept: true }, {}]) {
      const server = await serve({ cassettes, ...options });
      for (let n = 0; n < 40; n++) {
        await ask(server, asking(EDITED, essayOf(n)));
        expect(lastSaid(server)).toBe(`grade ${n}`);
      }
      expect(server.failures()).toEqual([]);
      await server.close({ passed: true });
    }
  });

  test('new data is a tie', async () => {
    const server = await serve({ cassettes: await many(), ...ALLOWED });
    const { status, text } = await ask(server, asking(RULES, ['This is about something else.']));
    expect([status, text]).toEqual([400, expect.stringContaining('more than one recording')]);
  });

  test('one that is stored as digests is found, though another spells out its lines', async () => {
    const long = ['It has a second line.', `It goes on${' and on'.repeat(15_000)}.`];
    const others = Array.from({ length: 40 }, (_, n) => [asking(RULES, essayOf(n)), 'short']);
    const inFolder = (folder) => asking(RULES, [...long, `It is in /tmp/${folder}/essay.txt.`]);
    const server = await replaying([...others, [inFolder('run-Xa1b2Z'), 'long']]);
    await ask(server, inFolder('run-Xc3d4Z'));
    expect(lastSaid(server)).toBe('long');
  });
});
