import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { quickRead } from '../../src/cassette/quick-read.js';
import { unfolded } from '../../src/cassette/take-line.js';
import { cassettesIn, exchangesOf, folder, ROOT, send, serve } from '../support/harness.js';
import { LAYOUTS } from '../support/layouts.js';
import format1 from './format-1/expected.json' with { type: 'json' };
import format2 from './format-2/expected.json' with { type: 'json' };

const folderOf = (format) => `${ROOT}/test/cassette/format-${format}`;

/** `LONG` stands for a text that is past the format's size cap. */
const post = (mock, path, body, times) =>
  send(mock.url + path, { body: body.replace('LONG', 'A long prompt. '.repeat(times)) });

async function expectBytes(mock, expected, times) {
  for (const { path, body, ...recorded } of expected) {
    const { status, bytes } = await post(mock, path, body, times);
    expect({ path, status, sha256: createHash('sha256').update(bytes).digest('hex') }).toEqual({ path, ...recorded });
  }
  expect(mock.failures()).toEqual([]);
}

describe('a cassette of format 1', () => {
  test('replays the bytes that it was recorded from, with no drift', async () => {
    await expectBytes(await serve({ cassettes: folderOf(1), strict: true }), format1, 600);
  });

  test('is rebound in another run', async () => {
    const mock = await serve({ cassettes: folderOf(1) });
    const [{ path, body }] = format1;
    await post(mock, path, body.replace('job-A1b2C3', 'job-Z9y8X7').replace('U1-a1b2', 'U1-z9y8'));
    expect(mock.journal()).toMatchObject([{ drift: [], toolCalls: [{ args: '{"path":"/tmp/job-Z9y8X7/notes"}' }] }]);
  });
});

describe('a cassette of format 2', () => {
  const text = cassettesIn(folderOf(2))['all.yaml'];
  const strictly = (cassettes) => serve({ cassettes, strict: true, var: { tenant: 'tenant-ann' } });

  test('replays the bytes that it was recorded from, with no drift', async () => {
    await expectBytes(await strictly(folderOf(2)), format2, 7000);
  });

  test.each(Object.keys(LAYOUTS))('does so after "%s"', async (layout) => {
    await expectBytes(await strictly(folder({ 'all.yaml': await LAYOUTS[layout](text) })), format2, 7000);
  });

  test('keeps its marks, which later steps inherit', async () => {
    const elsewhere = format2.map(({ body, ...rest }) => ({ ...rest, body: body.replace('alpha', 'gamma') }));
    await expectBytes(await strictly(folderOf(2)), elsewhere, 7000);
  });

  test('is read by the quick reader as by the parser', () => {
    const [_heading, ...documents] = text.split(/^(?=---$)/m);
    expect(documents.map(quickRead).map(unfolded)).toEqual(exchangesOf(text));
  });

  test("uses the keys of a request that the editors' schema has, but for those of format 1", () => {
    const { properties } = JSON.parse(readFileSync(`${ROOT}/dist/cassette.schema.json`, 'utf8'));
    const exchanges = exchangesOf(text);
    const keysIn = (values) => [...new Set(values.flatMap((value) => Object.keys(value)))].sort();
    const keysOf = (schema) => Object.keys(schema.properties).sort();
    const messages = exchanges.flatMap(({ earlier = [], later = [] }) => [...earlier, ...later]);
    const ofFormat1 = ['broke', 'digests', 'failed', 'proof', 'values'];
    expect(Object.keys(properties)).toEqual(expect.arrayContaining(keysIn(exchanges)));
    expect([...keysIn(exchanges.map(({ request }) => request)), ...ofFormat1].sort()).toEqual(
      keysOf(properties.request).filter((key) => key !== 'audio'),
    );
    expect(keysIn(messages.filter((one) => typeof one === 'object'))).toEqual(keysOf(properties.later.items.anyOf[1]));
    expect(keysIn(exchanges.flatMap(({ varies = [] }) => varies))).toEqual(keysOf(properties.varies.items));
  });
});
