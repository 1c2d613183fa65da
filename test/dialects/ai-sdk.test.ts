import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { stepCountIs, tool } from 'ai';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { stepsOf } from '../support/ai-sdk.js';
import { serve } from '../support/harness.js';

const at = (baseURL) => ({ baseURL, apiKey: 'dummy' });

const MODELS = [
  ['OpenAI Chat', (url) => createOpenAI(at(`${url}/v1`)).chat('gpt-5')],
  ['OpenAI Responses', (url) => createOpenAI(at(`${url}/v1`)).responses('gpt-5')],
  ['Anthropic', (url) => createAnthropic(at(`${url}/v1`))('claude-sonnet-4-5')],
  ['Google', (url) => createGoogleGenerativeAI(at(`${url}/v1beta`))('gemini-3-pro-preview')],
  [
    'Google’s Interactions',
    (url) => createGoogleGenerativeAI(at(`${url}/v1beta`)).interactions('gemini-3-pro-preview'),
  ],
];

describe.each(MODELS)('the AI SDK’s parser for %s', (name, modelAt) => {
  test.each([true, false])('reads a scripted tool loop (streamed: %s)', async (stream) => {
    const mock = await serve();
    mock.script('U1-loop', [
      [
        { reasoning: 'Two cities.' },
        { text: 'Checking.' },
        { tool: 'weather', args: { city: 'Paris' } },
        { tool: 'weather', args: { city: 'Oslo' } },
      ],
      [{ reasoning: 'One more.' }, { tool: 'weather', args: { city: 'Rome' } }],
      { text: 'Warm.', finish: 'length', usage: { input: 12, output: 3, cost: 0.1 } },
    ]);
    const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: async () => 'warm' });
    const steps = await stepsOf(stream, {
      model: modelAt(mock.url),
      prompt: 'U1-loop',
      tools: { weather },
      stopWhen: stepCountIs(5),
    });
    expect(
      steps.map(({ text, toolCalls, finishReason }) => [text, toolCalls.map(({ input }) => input.city), finishReason]),
    ).toEqual([
      ['Checking.', ['Paris', 'Oslo'], 'tool-calls'],
      ['', ['Rome'], 'tool-calls'],
      ['Warm.', [], 'length'],
    ]);
    expect(steps[2].usage).toMatchObject({ inputTokens: 12, outputTokens: 3 });
    if (name !== 'OpenAI Chat') expect(steps[0].reasoningText).toBe('Two cities.');
    expect(mock.journal().flatMap(({ warnings }) => warnings)).toEqual([]);
  });

  test.each([true, false])('reads a reply with no usage, and an error status (streamed: %s)', async (stream) => {
    const mock = await serve();
    mock.script('U1-bare', [{ text: 'Hi', usage: null }]);
    expect(await stepsOf(stream, { model: modelAt(mock.url), prompt: 'U1-bare' })).toMatchObject([
      { text: 'Hi', finishReason: 'stop' },
    ]);
    await expect(stepsOf(stream, { model: modelAt(mock.url), prompt: '@err 429' })).rejects.toThrow(
      // It cannot read the errors of Interactions, whose `code` is a word.
      name.includes('Interactions') ? 'Too Many Requests' : 'mockllm: a scripted 429',
    );
  });

  test('reports an error event', async () => {
    const mock = await serve();
    mock.script('U1-broken', [{ text: 'One two', fault: { error: 1, message: 'It broke' } }]);
    await expect(stepsOf(true, { model: modelAt(mock.url), prompt: 'U1-broken' })).rejects.toThrow('It broke');
  });
});
