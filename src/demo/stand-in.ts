import type { Step } from '../cassette/exchange.js';
import type { Mock } from '../server/mock.js';
import { startMock } from '../server/start.js';

const DELIVERY = { delay: 250, pace: 25 };

/** A small provider that needs no key and no network: a second mockllm, with a rule for each example. */
export async function startStandIn(): Promise<Mock> {
  const provider = await startMock();
  const answer = (label: string, prompt: string, reply: Step) =>
    provider.rule({ label, prompt, reply: { ...DELIVERY, ...reply } });
  answer('text', 'tides', {
    text: 'Tides are the rise and fall of the sea, caused by the pull of the Moon and the Sun.',
  });
  provider.rule({
    label: 'tools',
    prompt: 'warm',
    steps: [
      { text: 'Let me check.', tool: 'get_weather', args: { city: 'Paris' }, ...DELIVERY },
      ({ results }) => ({ text: `Yes: it is ${results[0]} in Paris.`, ...DELIVERY }),
    ],
  });
  answer('thinking', 'prime', { reasoning: '91 is 7 times 13, so it has other factors.', text: 'No. 91 = 7 × 13.' });
  answer('drop', 'tunnel', { text: 'The train entered the tunnel and the signal was lost.', fault: { drop: 5 } });
  answer('abort', 'Count', { text: Array.from({ length: 100 }, (_, n) => n + 1).join(' '), pace: 100 });
  return provider;
}
