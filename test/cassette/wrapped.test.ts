import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { format } from 'prettier';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { splitDocuments } from '../../src/cassette/documents.js';
import { quickRead } from '../../src/cassette/quick-read.js';

test('a cassette that Prettier has wrapped is read without the parser', async () => {
  const written = readFileSync('cassettes/tool-loop.yaml', 'utf8');
  const wrapped = await format(written, { parser: 'yaml' });
  expect(wrapped).toContain('take: {\n');
  const documentsOf = (text) =>
    splitDocuments(Buffer.from(text))
      .map(String)
      .filter((one) => one.startsWith('---'));
  expect(documentsOf(wrapped).map((text) => quickRead(text))).toEqual(documentsOf(written).map((text) => parse(text)));
});

test('a flow collection on several lines is read as the parser reads it, or left to the parser', () => {
  const piece = fc.constantFrom(
    ...[
      '"a"',
      '"a",',
      "'it''s \"b\"',",
      '"it\'s",',
      '"c',
      "'d",
      '1,',
      '12345678901234567890,',
      ',',
      '[],',
      '[',
      '],',
      '',
    ],
    ...['{ "k": 1 },', "{ 'k': 1, 'k': 2 },", '# note', 'plain,'],
  );
  const line = fc.tuple(fc.constantFrom('  ', '  ', '    ', ''), piece).map((parts) => `${parts.join('')}\n`);
  const [opening, closing] = [fc.constantFrom(' [\n', '\n  [\n'), fc.constantFrom('  ]\n', ']\n', '  ]\n  b: 1\n')];
  let read = 0;
  fc.assert(
    fc.property(opening, fc.array(line, { maxLength: 3 }), closing, (start, lines, end) => {
      const yaml = `a:${start}${lines.join('')}${end}`;
      const quick = quickRead(yaml);
      if (quick) expect(quick).toEqual(parse(yaml));
      read += quick ? 1 : 0;
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(read).toBeGreaterThan(100);
});
