import { expect, test } from 'vitest';
import { conversations, hasCorpus, inParallel, recordCorpus, sendRequest } from '../support/corpus.js';
import { folder, serve } from '../support/harness.js';
import { BREAKS, HARMLESS } from './mutators.js';

/** Whether a request was `answered`, or was a `miss` or a `tie` between recordings. */
function outcomeOf({ status, text }) {
  if (status !== 400 || !text.includes('mockllm: ')) return 'answered';
  return text.includes('more than one recording') ? 'tie' : 'miss';
}

/** Replays each request of the corpus once for each mutator that applies to it. */
async function replayChanged(mock, mutators) {
  const cases = [];
  await inParallel([...conversations.entries()], async ([index, { id, exchanges }]) => {
    for (const [at, exchange] of exchanges.entries()) {
      const original = exchange.request.body ?? '';
      if (!original.startsWith('{')) continue;
      for (const [change, mutate] of Object.entries(mutators)) {
        const body = JSON.parse(original);
        if (!mutate(body)) continue;
        const response = await sendRequest(mock, index, exchange, { body: Buffer.from(JSON.stringify(body)) });
        cases.push({ change, outcome: outcomeOf(response), where: `${id} #${at}`, said: response.text.slice(0, 600) });
      }
      await sendRequest(mock, index, exchange);
    }
  });
  return cases;
}

function expectNearlyAll(title, cases, isRight) {
  const wrong = cases.filter((one) => !isRight(one));
  console.info(`${title}: ${cases.length - wrong.length} of ${cases.length}`);
  expect(cases.length).toBeGreaterThan(300);
  expect(wrong.length / cases.length, JSON.stringify(wrong, null, 1)).toBeLessThanOrEqual(0.01);
}

test.skipIf(!hasCorpus)(
  'real conversations miss when they are broken, and are answered after a harmless change',
  async () => {
    const { dir } = await recordCorpus(folder());
    const mock = await serve({ cassettes: dir });
    const [broken, harmless] = [await replayChanged(mock, BREAKS), await replayChanged(mock, HARMLESS)];
    const untied = harmless.filter(({ outcome }) => outcome !== 'tie');
    expectNearlyAll('Breaks caught', broken, ({ outcome }) => outcome !== 'answered');
    expectNearlyAll(
      `Harmless changes answered, besides ${harmless.length - untied.length} ties`,
      untied,
      ({ outcome }) => outcome === 'answered',
    );
  },
  180_000,
);
