import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { lazy } from '../../src/base/lazy.js';
import { bytesOf, conversations, hasCorpus, inParallel, recordCorpus, sendRequest } from '../support/corpus.js';
import { cassettesIn, editCassettes, exchangesOf, folder, serve } from '../support/harness.js';

const dir = mkdtempSync(join(tmpdir(), 'mockllm-corpus-'));
afterAll(() => rmSync(dir, { recursive: true }));

const all = conversations.flatMap(({ exchanges }, index) =>
  exchanges.map((exchange, at) => ({ ...exchange, index, at })),
);
const isExact = (got, { response }) => got.status === response.status && got.bytes.equals(bytesOf(response));

async function replayAll(cassettes, order = [...conversations.entries()]) {
  const mock = await serve({ cassettes });
  const wrong = [];
  await inParallel(order, async ([index, { exchanges }]) => {
    for (const [at, exchange] of exchanges.entries()) {
      const got = await sendRequest(mock, index, exchange);
      if (!isExact(got, exchange)) wrong.push(`c${index} ${at}: ${got.status} ${got.text.slice(0, 400)}`);
    }
  });
  return { wrong, summary: mock.summary(), mock };
}

/** Records the corpus into `dir` once, for whichever test runs first. */
const recorded = lazy(async () => {
  const wrong = [];
  const { summary } = await recordCorpus(
    dir,
    (got, exchange) => isExact(got, exchange) || wrong.push(exchange.request.path),
  );
  return { wrong, summary };
});

describe.skipIf(!hasCorpus)('real provider traffic', { timeout: 180_000 }, () => {
  beforeEach(async () => {
    await recorded();
    expect(readdirSync(dir).filter((name) => name.endsWith('.yaml'))).toHaveLength(conversations.length);
  }, 180_000);

  test('is relayed unchanged while it is recorded', async () => {
    const { wrong, summary } = await recorded();
    expect(wrong).toEqual([]);
    expect(summary).toMatchObject({ counts: { recorded: all.length }, problems: [] });
  });

  test('replays byte for byte in shuffled order, with no drift, refusal, warning or unused recording', async () => {
    const entries = [...conversations.entries()];
    const [shuffled] = fc.sample(fc.shuffledSubarray(entries, { minLength: entries.length }), { seed: 7, numRuns: 1 });
    const { wrong, summary, mock } = await replayAll(dir, shuffled);
    expect(wrong).toEqual([]);
    expect(summary).toMatchObject({ misses: [], refusals: [], drift: [], unused: [], problems: [] });
    expect(mock.journal().flatMap((entry) => entry.warnings)).toEqual([]);
  });

  test('replays the same from a CRLF checkout', async () => {
    const copy = folder(cassettesIn(dir));
    editCassettes(copy, (text) => text.replaceAll('\n', '\r\n'));
    expect((await replayAll(copy)).wrong).toEqual([]);
  });

  test('takes at most half the bytes that crossed the wire', () => {
    const wire = all.reduce(
      (sum, { request, response }) => sum + bytesOf(request).length + bytesOf(response).length,
      0,
    );
    const stored = Object.values(cassettesIn(dir)).reduce((sum, text) => sum + Buffer.byteLength(text), 0);
    console.info(`The cassettes take ${(stored / wire).toFixed(3)} of the wire's bytes.`);
    expect(stored / wire).toBeLessThan(0.5);
  });

  test('is stored as prose that grep finds, in every dialect', () => {
    const files = cassettesIn(dir);
    const tally = {};
    for (const [name, text] of Object.entries(files)) {
      for (const { request, reply, wire } of exchangesOf(text)) {
        if (!request.api || wire.status !== 200) continue;
        const lines = (reply ?? []).flatMap((block) => (block.text ?? block.reasoning ?? '').split('\n'));
        tally[request.api] ??= { replies: 0, readable: 0, not: [] };
        tally[request.api].replies++;
        if (reply && lines.every((line) => text.includes(line))) tally[request.api].readable++;
        else tally[request.api].not.push(name);
      }
    }
    console.info(JSON.stringify(tally));
    expect(Object.keys(tally)).toEqual(expect.arrayContaining(['openai-chat', 'anthropic', 'gemini']));
    for (const { replies, readable } of Object.values(tally)) expect(readable / replies).toBeGreaterThanOrEqual(0.99);
  });
});
