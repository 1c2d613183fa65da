// The cassettes in __cassettes__ were recorded from a stand-in provider, test/plugins/stand-in.js.
import { describe, expect, test } from 'mockllm/vitest';
import OpenAI from 'openai';
import { answer } from './weather.js';

const lookUp = (city) => `21 °C in ${city}`;

test('looks up the weather before it answers', async ({ mock }) => {
  expect(await answer(new OpenAI(), 'Is it warm in Paris?', lookUp)).toContain('21 °C');
  expect(mock.journal()[0].toolCalls).toMatchObject([{ name: 'get_weather', args: '{"city":"Paris"}' }]);
});

describe.concurrent('side by side', () => {
  test.for(['Oslo', 'Lima'])('asks about %s', async (city, { mock, expect }) => {
    const client = new OpenAI({ baseURL: `${mock.url}/v1` });
    expect(await answer(client, `Is it warm in ${city}?`, lookUp)).toContain(city);
  });
});

describe('with a script', () => {
  const scripted = test.extend({ mockOptions: { record: false } });

  scripted('passes on a rate limit', async ({ mock }) => {
    mock.script('U1-busy', [{ error: { status: 429 } }]);
    await expect(answer(new OpenAI({ maxRetries: 0 }), 'U1-busy Is it warm?', lookUp)).rejects.toThrow('429');
  });
});
