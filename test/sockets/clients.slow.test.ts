import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { OpenAIRealtimeWS } from 'openai/realtime/ws';
import { ResponsesWS } from 'openai/resources/responses/ws';
import { describe, expect, test } from 'vitest';
import { cassettesIn, record, serve } from '../support/harness.js';
import { socketProvider } from '../support/sockets.js';
import { CREATE, live, realtime, toolOutput, userText } from '../support/voice.js';

const PROMPT = 'U1-a How is the weather?';
const TOOL = { name: 'get_weather', parameters: { type: 'object' } };
const STEPS = [{ tool: 'get_weather', args: { city: 'Oslo' } }, 'It is cold in Oslo today.'];
const OUTCOME = { args: { city: 'Oslo' }, text: 'It is cold in Oslo today.' };

const openai = (url) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'dummy' });

/** Each holds one tool conversation through an official client. */
const CLIENTS = {
  realtime: (url) =>
    new Promise((resolve, reject) => {
      // This client speaks only TLS, so it asks the server itself for a certificate.
      const socket = new OpenAIRealtimeWS({ model: 'voice', options: { rejectUnauthorized: false } }, openai(url));
      const session = { type: 'realtime', output_modalities: ['audio'], tools: [{ type: 'function', ...TOOL }] };
      const outcome = { text: '' };
      socket.on('error', reject);
      socket.on('session.created', () => socket.send({ type: 'session.update', session }));
      socket.on('session.updated', () => [userText(PROMPT), CREATE].map((event) => socket.send(event)));
      socket.on('response.output_audio_transcript.delta', ({ delta }) => {
        outcome.text += delta;
      });
      socket.on('response.function_call_arguments.done', ({ call_id, arguments: args }) => {
        outcome.args = JSON.parse(args);
        socket.send(toolOutput(call_id, 'cold'));
      });
      socket.on('response.done', ({ response }) => {
        if (response.output[0].type === 'function_call') return socket.send(CREATE);
        socket.close();
        resolve(outcome);
      });
    }),

  responses: (url) =>
    new Promise((resolve, reject) => {
      const socket = new ResponsesWS(openai(url));
      const request = {
        type: 'response.create',
        model: 'gpt-test',
        store: false,
        tools: [{ type: 'function', ...TOOL }],
      };
      const outcome = { text: '' };
      socket.on('error', reject);
      socket.on('response.output_text.delta', ({ delta }) => {
        outcome.text += delta;
      });
      socket.on('response.completed', ({ response: { id, output } }) => {
        const [{ call_id, arguments: args }] = output;
        if (!call_id) return [socket.close(), resolve(outcome)];
        outcome.args = JSON.parse(args);
        socket.send({
          ...request,
          previous_response_id: id,
          input: [{ type: 'function_call_output', call_id, output: 'cold' }],
        });
      });
      socket.send({ ...request, input: PROMPT });
    }),

  async live(url) {
    const outcome = { text: '' };
    let finish = () => undefined;
    const finished = new Promise((resolve, reject) => {
      finish = (error) => (error ? reject(new Error(error)) : resolve(outcome));
    });
    function onmessage({ toolCall, serverContent }) {
      outcome.text += serverContent?.outputTranscription?.text ?? '';
      for (const { id, name, args } of toolCall?.functionCalls ?? []) {
        outcome.args = args;
        session.sendToolResponse({ functionResponses: [{ id, name, response: { output: 'cold' } }] });
      }
      if (serverContent?.turnComplete) finish();
    }
    const session = await new GoogleGenAI({ apiKey: 'dummy', httpOptions: { baseUrl: url } }).live.connect({
      model: 'voice',
      config: {
        responseModalities: ['AUDIO'],
        outputAudioTranscription: {},
        tools: [{ functionDeclarations: [TOOL] }],
      },
      callbacks: { onmessage, onclose: ({ code, reason }) => finish(`${code} ${reason}`) },
    });
    session.sendClientContent({ turns: PROMPT });
    return finished.finally(() => session.close());
  },
};

async function scripted() {
  const mock = await serve();
  mock.script('U1-a', STEPS);
  return mock;
}

const UPSTREAMS = { realtime: () => socketProvider(realtime()), responses: scripted, live: () => socketProvider(live) };

describe.each(Object.keys(CLIENTS))('the official client of %s', (name) => {
  const converse = ({ url }) => CLIENTS[name](url);

  test('completes a tool conversation on replay', async () => {
    const { dir, result } = await record((await UPSTREAMS[name]()).url, converse);
    expect(result).toEqual(OUTCOME);
    expect(Object.values(cassettesIn(dir)).join()).toContain(`text: ${OUTCOME.text}`);
    const mock = await serve({ cassettes: dir, strict: true });
    expect(await converse(mock)).toEqual(OUTCOME);
    expect(await mock.close()).toMatchObject({ misses: [], drift: [], warnings: [], problems: [], unused: [] });
  });

  test('completes it from a script', async () => {
    const mock = await scripted();
    expect(await converse(mock)).toEqual(OUTCOME);
    expect(mock.journal()).toMatchObject([
      { marker: 'U1-a', step: 0, toolCalls: [{ name: 'get_weather' }] },
      { marker: 'U1-a', step: 1, text: OUTCOME.text },
    ]);
  });

  test('is told of a miss', async () => {
    const mock = await serve();
    await expect(converse(mock)).rejects.toThrow('no recording answers U1-a turn 1 step 0');
    expect(mock.failures()).toHaveLength(1);
  });
});

test('the Agents SDK, which sends its settings again as a reply begins, has one exchange for each reply', async () => {
  const { RealtimeAgent, RealtimeSession, tool } = await import('@openai/agents/realtime');
  async function converse({ url }) {
    const parameters = { type: 'object', properties: {}, required: [], additionalProperties: true };
    const tools = [tool({ ...TOOL, description: 'Weather', parameters, strict: false, execute: () => 'cold' })];
    const session = new RealtimeSession(new RealtimeAgent({ name: 'guide', tools }), { transport: 'websocket' });
    await session.connect({ apiKey: 'dummy', url: `${url.replace('http', 'ws')}/v1/realtime?model=voice` });
    return new Promise((resolve, reject) => {
      session.on('error', reject);
      session.on('agent_end', (_context, _agent, text) => text && resolve(text));
      session.sendMessage(PROMPT);
    }).finally(() => session.close());
  }
  const { dir } = await record((await scripted()).url, converse);
  const mock = await serve({ cassettes: dir });
  expect(await converse(mock)).toBe(OUTCOME.text);
  expect(mock.journal({ marker: 'U1-a' }).map(({ step }) => step)).toEqual([0, 1]);
  expect(await mock.close()).toMatchObject({ misses: [], drift: [], problems: [], unused: [] });
});
