import { expect, test } from 'vitest';
import { readForeign } from '../../src/import/formats/index.js';

const entry = (text, status = 200) => ({
  request: { method: 'GET', url: 'https://llm.test/v1/models', headers: [{ name: 'accept', value: '[{' }] },
  response: { status, headers: [], content: { text } },
});

/** An archive with one entry on each line from the second on. It is large enough to be read piece by piece. */
const archive = (...entries) =>
  Buffer.from(
    `\uFEFF{"log":{"comment":"${'x'.repeat(2 ** 20)}","pages":[{"id":1}],"entries":[\n${entries.join(',\r\n')}]}}`,
  );

test('a large archive gives each exchange, and the line of each that is left out', () => {
  const texts = ['Olá "}]', 'ends in a slash \\'];
  const entries = [entry(texts[0]), entry('', 0), entry(texts[1])].map((one) => JSON.stringify(one));
  const { exchanges, skipped } = readForeign(archive(...entries), 'f');
  expect(exchanges.map(({ body }) => body.toString())).toEqual(texts);
  expect(skipped).toEqual(['f:3: log.entries.1 has no response']);
});

test.each([
  ['{"request": oops}', /^f:3: not valid JSON/],
  ['{"request": {', /^f:3: not valid JSON/],
  [JSON.stringify(entry('', 'fine')), /^f:3: log.entries.1.response.status must be/],
])('a fault in a large archive is named with its line: %s', (broken, message) => {
  expect(() => readForeign(archive(JSON.stringify(entry('')), broken), 'f')).toThrow(message);
});
