import fc from 'fast-check';
import { expect, test } from 'vitest';
import { alignText } from '../../src/match/align.js';
import { Pairing } from '../../src/match/pairing.js';
import { ask, assistant, round, system, user } from '../support/chat.js';
import { replaying } from './support.js';

const RUN = { vars: {}, markers: [], masks: [] };
const align = (was, is) =>
  alignText(was, is, { source: 'data', runs: [RUN, RUN], known: new Pairing(), marks: [], turn: 1 });

const DIGITS = '0123456789';
const BASE36 = `${DIGITS}abcdefghijklmnopqrstuvwxyz`;
const BASE62 = BASE36 + BASE36.slice(10).toUpperCase();
const HEX = BASE36.slice(0, 16);
const CROCKFORD = `${DIGITS}ABCDEFGHJKMNPQRSTVWXYZ`;

const drawn = (alphabet, length, prefix = '') =>
  fc
    .array(fc.nat(alphabet.length - 1), { minLength: length, maxLength: length })
    .map((places) => prefix + places.map((at) => alphabet[at]).join(''));

test.each([
  ['nanoid', drawn(`${BASE62}_-`, 21)],
  ['short nanoid', drawn(`${BASE62}_-`, 12)],
  ['cuid', drawn(BASE36, 20, 'cm3k9')],
  ['cuid2', drawn(BASE36, 23, 't')],
  ['ULID', drawn(CROCKFORD, 16, '01JC8Z4Q7M')],
  ['ObjectId', drawn(HEX, 16, '6731f0a2')],
  ['hex', drawn(HEX, 8)],
  ['long hex', drawn(HEX, 32)],
  ['UUID', fc.uuid()],
  ['prefixed id', drawn(BASE62, 14, 'cus_')],
  ['prefixed hex', drawn(HEX, 8, 'ord_')],
])('two of a random %s pair 999 times in 1,000, by their look alone', (_, id) => {
  const pairs = fc.sample(fc.tuple(id, id), { seed: 13, numRuns: 4000, unbiased: true });
  const unpaired = pairs.filter(([was, is]) => align(`Made ${was}.`, `Made ${is}.`).changes.length > 0);
  expect(unpaired.length, unpaired.slice(0, 6).join(' ')).toBeLessThanOrEqual(4);
});

const WORDS = `open closed pending Ann Bob Paris shipped refunded decade facade effaced strengths rhythms getUserById
  setTimeout user_name first-class McDonald iPhone PostgreSQL JavaScript TypeScript München 東京 true null`.split(
  /\s+/,
);

test('a changed word is always a change', () => {
  const word = fc.constantFrom(...WORDS);
  const form = fc.constantFrom(
    '%',
    'It is %.',
    '{"id":"%"}',
    '{"a":[{"state":"%"}]}',
    'id,name\n1,%',
    'took % ms',
    'id: %',
  );
  const property = fc.property(form, word, word, (text, was, is) => {
    fc.pre(was !== is);
    expect(align(text.replace('%', was), text.replace('%', is)).changes).not.toEqual([]);
  });
  fc.assert(property, { seed: 13, numRuns: 4000 });
});

test.each([['text'], ['digest']])('a request matches itself, with results stored as %s', async (results) => {
  const text = fc.oneof(fc.string({ unit: 'grapheme' }), fc.json(), fc.lorem({ mode: 'sentences' }), fc.uuid());
  const requests = fc
    .sample(fc.tuple(text, text, text, text), { seed: 13, numRuns: 60 })
    .map(([rules, prompt, said, result], at) => [
      system(rules),
      user(`${at} ${prompt}`),
      assistant(said),
      user('And?'),
      ...round('run', result),
    ]);
  const mock = await replaying(
    requests.map((messages, at) => [messages, `Reply ${at}`]),
    { results },
  );
  for (const [at, messages] of requests.entries()) expect((await ask(mock, messages)).said).toBe(`Reply ${at}`);
  expect(mock.summary().drift).toEqual([]);
});
