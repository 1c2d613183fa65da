import { expect, test } from 'vitest';
import { bytesOf, conversations, hasCorpus, sendRequest } from '../support/corpus.js';
import { record } from '../support/harness.js';
import { inspected } from './browser.js';

const sample = [...conversations.entries()]
  .filter(([index]) => index % 12 === 0)
  .flatMap(([index, { exchanges }]) => exchanges.map((exchange) => ({ index, exchange })));

async function sendSample(server) {
  for (const { index, exchange } of sample) await sendRequest(server, index, exchange);
}

test.skipIf(!hasCorpus)(
  'a reply that a fault has broken is still shown, in every API',
  { timeout: 120_000 },
  async () => {
    const { mock, get } = await inspected({ fallback: 'one two three', conformance: false });
    const streams = sample.filter(({ exchange }) =>
      /"stream": ?true|stream/i.test(exchange.request.path + exchange.request.body),
    );
    for (const { index, exchange } of streams)
      for (const fault of ['malformed=1', 'error=1', 'end=1'])
        await sendRequest(mock, index, exchange, { headers: { 'x-mockllm-fault': fault } });
    const broken = mock.journal().filter(({ api, stream, faults }) => api && stream && faults.length > 0);
    expect(new Set(broken.map(({ api }) => api)).size).toBeGreaterThan(3);
    for (const { id, api, faults } of broken) {
      const { row, delivery } = await get(`exchanges/${id}`);
      expect(delivery.reply[0].text, api).toMatch(/^one/);
      expect(row.failure, `${api} ${faults}`).toBe({ 'error=1': 'error', 'end=1': 'early' }[faults[0]]);
    }
  },
);

test.skipIf(!hasCorpus)(
  'real traffic shows what the journal has, and its deltas add up to its reply',
  { timeout: 120_000 },
  async () => {
    const { dir } = await record(({ index }, response) => {
      const recorded = sample[index].exchange.response;
      response.writeHead(recorded.status, recorded.headers).end(bytesOf(recorded));
    }, sendSample);
    const { mock, get } = await inspected({ cassettes: dir });
    await sendSample(mock);
    const journal = mock.journal();
    expect(new Set(journal.map(({ api }) => api)).size).toBeGreaterThan(4);
    for (const { id, api, text, usage, deltas } of journal) {
      const { row, request, delivery, recording } = await get(`exchanges/${id}`);
      const spoken = (index) =>
        ['text', 'refusal'].includes(delivery.reply[index].kind) && !delivery.reply[index].choice;
      const added = delivery.frames.flatMap(({ adds = [] }) => adds).sort(([a], [b]) => a - b);
      expect(added.flatMap(([index, piece]) => (spoken(index) ? piece : [])).join(''), `${api} ${id}`).toBe(text);
      expect([row.usage?.input, row.usage?.output], `${api} ${id}`).toEqual([usage?.input, usage?.output]);
      if (api) {
        expect(request.transcript.length).toBeGreaterThan(0);
        expect(delivery.frames.filter(({ adds }) => adds)).toHaveLength(deltas);
      }
      expect((await get(`recordings/${recording}`)).yaml).toContain('\nwire:');
    }
  },
);
