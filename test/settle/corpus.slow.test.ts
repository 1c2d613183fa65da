import { expect, test } from 'vitest';
import { bytesOf, conversations, hasCorpus, inParallel, recordCorpus, sendRequest } from '../support/corpus.js';
import { folder } from '../support/harness.js';
import { replays, settles } from './support.js';

/** A request with one more line in each tool result that is text, and another model. */
function changed({ request }) {
  if (!/"(messages|contents)"/.test(request.body ?? '') || !request.body.startsWith('{')) return bytesOf(request);
  const json = JSON.parse(request.body, (_, value) =>
    (value?.role === 'tool' || value?.type === 'tool_result') && typeof value.content === 'string'
      ? { ...value, content: `${value.content}\nChecked twice.` }
      : value,
  );
  return Buffer.from(JSON.stringify(json.model ? { ...json, model: `${json.model}-next` } : json));
}

const sendChanged = (mock) =>
  inParallel([...conversations.entries()], async ([index, { exchanges }]) => {
    for (const exchange of exchanges) await sendRequest(mock, index, exchange, { body: changed(exchange) });
  });

test.skipIf(!hasCorpus)(
  'changes to real traffic are accepted, and then replay strictly',
  { timeout: 300_000 },
  async () => {
    const { dir } = await recordCorpus(folder());
    const { summary } = await settles('accept', dir, sendChanged);
    expect(summary.notes).toHaveLength(100);
    await replays(dir, sendChanged);
  },
);
