import type { JsonObject } from '../base/json.js';

/** A request of the demo, and the example cassette that answers it. */
export interface ExampleRequest {
  cassette: string;
  path: string;
  body: JsonObject;
  /** The client hangs up once it has this many deltas. */
  hangUpAfter?: number;
}

const chat = (cassette: string, prompt: string, more: JsonObject[] = [], tools?: JsonObject[]): ExampleRequest => ({
  cassette,
  path: '/v1/chat/completions',
  body: { model: 'stand-in', stream: true, messages: [{ role: 'user', content: prompt }, ...more], tools },
});

const WEATHER = [
  {
    type: 'function',
    function: { name: 'get_weather', parameters: { type: 'object', properties: { city: { type: 'string' } } } },
  },
];

const WEATHER_ROUND = [
  {
    role: 'assistant',
    content: 'Let me check.',
    tool_calls: [{ id: 'call_1', type: 'function', function: { name: 'get_weather', arguments: '{"city":"Paris"}' } }],
  },
  { role: 'tool', tool_call_id: 'call_1', content: '24 °C' },
];

/** The demo's requests, in order. They are here because they are written in providers' own forms. */
export const EXAMPLE_REQUESTS: [ExampleRequest, ...ExampleRequest[]] = [
  chat('text', 'What are tides?'),
  chat('tool-loop', 'U1-weather Is it warm in Paris?', [], WEATHER),
  chat('tool-loop', 'U1-weather Is it warm in Paris?', WEATHER_ROUND, WEATHER),
  {
    cassette: 'signed-thinking',
    path: '/v1/messages',
    body: {
      model: 'stand-in',
      stream: true,
      max_tokens: 2048,
      thinking: { type: 'enabled', budget_tokens: 1024 },
      messages: [{ role: 'user', content: 'Is 91 prime?' }],
    },
  },
  chat('drop', 'Tell me about the tunnel.'),
  { ...chat('abort', 'Count to a hundred.'), hangUpAfter: 4 },
];
