import type { Mock } from '../server/mock.js';
import { startMock } from '../server/start.js';

const DELIVERY = { delay: 250, pace: 25 };

/** A small provider that needs no key and no network: a second mockllm, with a rule for each example. */
export async function startStandIn(): Promise<Mock> {
  const provider = await startMock();
  const tides = 'Tides are the rise and fall of the sea, caused by the pull of the Moon and the Sun.';
  provider.rule({ label: 'text', prompt: 'tides', reply: { text: tides, ...DELIVERY } });
  provider.rule({
    label: 'tools',
    prompt: 'warm',
    steps: [
      { text: 'Let me check.', tool: 'get_weather', args: { city: 'Paris' }, ...DELIVERY },
      ({ results }) => ({ text: `Yes: it is ${results[0]} in Paris.`, ...DELIVERY }),
    ],
  });
  provider.rule({
    label: 'thinking',
    prompt: 'prime',
    reply: { reasoning: '91 is 7 times 13, so it has other factors.', text: 'No. 91 = 7 × 13.', ...DELIVERY },
  });
  provider.rule({
    label: 'drop',
    prompt: 'tunnel',
    reply: { text: 'The train entered the tunnel and the signal was lost.', fault: { drop: 5 }, ...DELIVERY },
  });
  provider.rule({
    label: 'abort',
    prompt: 'Count',
    reply: { text: Array.from({ length: 100 }, (_, n) => n + 1).join(' '), ...DELIVERY, pace: 100 },
  });
  return provider;
}
