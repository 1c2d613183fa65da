import { describe, expect, test } from 'vitest';
import { CLIENTS, clientNamed } from '../support/clients.js';
import { exchangesIn, record, send, serve } from '../support/harness.js';

// One conversation is recorded in every API, with no marker. Its last request is then sent with one change at a time.

const GIVEN = { system: 'You advise travellers.', tools: ['weather', 'clock'] };
const [PROMPT, THANKS] = ['Is it warm in Paris?', 'Thanks'];
const RESULTS = ['Sunny and mild', 'Noon'];
const [THOUGHT, ANSWER] = ['I should look outside first.', 'It is warm. Leave the coat at home.'];
const CALLING = [{ reasoning: THOUGHT }, { tool: 'weather', args: { city: 'Paris' } }, { tool: 'clock' }];

async function standIn() {
  const upstream = await serve({ conformance: false });
  const reply = ({ turn, step, tools }) => (turn > 1 ? 'Enjoy.' : step === 0 && tools.length > 0 ? CALLING : ANSWER);
  upstream.rule({ label: 'model', reply });
  return upstream.url;
}

/** A copy of some JSON, with `change` applied to each value from the inside out. */
const mapped = (value, change) => JSON.parse(JSON.stringify(value), (key, inner) => change(inner, key));
const replaced = (value, from, to) => JSON.parse(JSON.stringify(value).replaceAll(from, to));
const without = (body, keys) => mapped(body, (inner, key) => (keys.test(key) ? undefined : inner));

const outcomeOf = (mock) => {
  const { source, drift } = mock.journal().at(-1);
  return source === 'recording' ? (drift.length > 0 ? `drift in ${drift[0].split(':')[0]}` : 'hit') : source;
};

const isThought = (item) =>
  item?.thought || item?.reasoningContent || /^(thinking|reasoning|thought)$/.test(item?.type);

const schema = { type: 'object' };
const FORMATS = {
  'openai-chat|completions|cohere': { response_format: { type: 'json_object' } },
  responses: { text: { format: { type: 'json_schema', name: 'advice', schema } } },
  anthropic: { output_config: { format: { type: 'json_schema', schema } } },
  interactions: { response_format: { type: 'text', mime_type: 'application/json', schema } },
  gemini: { generationConfig: { responseMimeType: 'application/json', responseJsonSchema: schema } },
  converse: { outputConfig: { textFormat: { type: 'json_schema', structure: { jsonSchema: { schema: '{}' } } } } },
  ollama: { format: schema },
};

/** Text as a list of parts, in the APIs that take either. */
const asParts = (body, { api }) =>
  mapped(body, (inner, key) => {
    const type = api === 'openai-responses' ? 'input_text' : 'text';
    return typeof inner === 'string' && /^(content|system|output)$/.test(key) ? [{ type, text: inner }] : inner;
  });

/** A hint on each message's parts and each tool. Converse has a block for it. */
function withCacheHints(body, { api }) {
  const hinted = (list) =>
    api === 'bedrock-converse'
      ? [...list, { cachePoint: { type: 'default' } }]
      : list.map((item) => ({ ...item, cache_control: { type: 'ephemeral' } }));
  const isHinted = (inner, key) => Array.isArray(inner) && /^(content|system|tools)$/.test(key);
  return mapped(asParts(body, { api }), (inner, key) => (isHinted(inner, key) ? hinted(inner) : inner));
}

const withEmptyFields = (body) => ({
  ...mapped(body, (inner) => (inner?.role ? { name: null, annotations: [], ...inner } : inner)),
  stop: [],
  seed: null,
});

/** Changes to the history, which goes through the SDK: `[name, outcome, change]`. */
const OF_HISTORY = [
  ['a changed result', 'miss', (h) => h.with(2, { results: ['Rain and hail', 'Noon'] })],
  ['an empty result', 'miss', (h) => h.with(2, { results: ['', 'Noon'] })],
  ['swapped results', 'miss', (h) => h.with(2, { results: RESULTS.toReversed() })],
  ['a dropped reply', 'miss', (h) => h.toSpliced(3, 1)],
  ['a dropped tool round', 'miss', (h) => h.toSpliced(1, 2)],
  [
    'reordered results',
    'hit',
    (h) => h.toSpliced(1, 2, { ...h[1], calls: h[1].calls.toReversed() }, { results: RESULTS.toReversed() }),
  ],
];

/** Changes to the body: `[name, outcome, change, the APIs that have it]`. */
const OF_BODY = [
  ['nothing', 'hit', (body) => body],
  ['a gone system prompt', 'miss', (body) => replaced(body, GIVEN.system, ''), /^(?!openai-completions)/],
  ['empty fields', 'hit', withEmptyFields],
];
const OF_BODY_WITH_TOOLS = [
  ['a cut reply', 'miss', (body) => replaced(body, ' home.', '')],
  ['changed arguments', 'miss', (body) => replaced(body, /(?<=city\\?": ?\\?")Paris/g, 'Rome')],
  ['gone tools', 'miss', (body) => without(body, /^(tools|toolConfig)$/)],
  ['new call ids', 'hit', (body, { ids }) => ids.reduce((it, id, at) => replaced(it, id, `new_${9 - at}`), body)],
  ['parts for strings', 'hit', asParts, /openai|anthropic|cohere$/],
  ['cache hints', 'hit', withCacheHints, /chat|anthropic|converse/],
  [
    'changed reasoning',
    'drift in reasoning',
    (body) =>
      mapped(replaced(body, ' outside', ' around'), (inner, key) => (key === 'signature' ? `AAAA${inner}` : inner)),
    /^(?!cohere-v1)/,
  ],
  [
    'dropped reasoning',
    'drift in reasoning',
    (body) =>
      without(
        mapped(body, (inner) => (Array.isArray(inner) ? inner.filter((item) => !isThought(item)) : inner)),
        /^(reasoning|thinking)$/,
      ),
    /^(?!cohere-v1)/,
  ],
];

/** Holds the conversation, and gives the history of its last request. */
async function converse(client, server) {
  const first = await client.ask(server, PROMPT, GIVEN);
  if (!client.has('tools')) return [PROMPT];
  if (client.api === 'openai-chat') first.native.reasoning = first.reasoning;
  const history = [PROMPT, first, { results: RESULTS }];
  history.push(await client.ask(server, history, GIVEN), THANKS);
  await client.ask(server, history, GIVEN);
  return history;
}

test.each(CLIENTS)('$title', async (client) => {
  const { api } = client;
  const [, format] = Object.entries(FORMATS).find(([apis]) => api.match(apis));
  const { dir, result } = await record(await standIn(), async (recorder) => {
    const history = await converse(client, { url: `${recorder.url}/@trip` });
    const { path, request } = recorder.journal().at(-1);
    await send(`${recorder.url}/@format${path}`, { body: { ...request, ...format } });
    return { history, path, request };
  });
  const { history, path, request } = result;
  const mock = await serve({ cassettes: dir, conformance: false });
  const post = async (cassette, body) => {
    await send(`${mock.url}/@${cassette}${path}`, { body });
    return outcomeOf(mock);
  };

  const ids = history[1]?.calls.flatMap(({ id }) => id ?? []);
  for (const [name, outcome, change, apis = /./] of [...OF_BODY, ...(client.has('tools') ? OF_BODY_WITH_TOOLS : [])])
    if (apis.test(api)) expect.soft(await post('trip', change(request, { api, ids })), name).toBe(outcome);
  expect.soft(await post('format', { ...request, ...format }), 'the same format').toBe('hit');
  expect.soft(await post('format', request), 'a gone format').toBe('miss');
  if (!client.has('tools')) return;

  for (const [name, outcome, change] of OF_HISTORY) {
    await client.attempt({ url: `${mock.url}/@trip` }, change(history), GIVEN);
    expect.soft(outcomeOf(mock), name).toBe(outcome);
  }
  const [first, second, third] = exchangesIn(dir).slice(1);
  expect(
    [second, third].map(({ continues, earlier, prompt, later }) => ({ continues, earlier, prompt, later })),
  ).toEqual([
    {
      continues: first.ref,
      later: RESULTS.map((text) => expect.objectContaining({ result: expect.stringContaining(text) })),
    },
    { continues: second.ref, prompt: THANKS },
  ]);
});

const user = (content) => ({ role: 'user', content });
const chatCall = (id) => ({ id, type: 'function', function: { name: 'weather', arguments: '{}' } });
const chatRound = (content) => ({
  messages: [
    user(PROMPT),
    { role: 'assistant', tool_calls: [chatCall('a')] },
    { role: 'tool', tool_call_id: 'a', content },
  ],
});
const messagesRound = (...content) => ({
  messages: [
    user(PROMPT),
    { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'weather', input: {} }] },
    user([{ type: 'tool_result', tool_use_id: 'a', content }]),
  ],
});
const output = (call_id, text) => ({ type: 'function_call_output', call_id, output: text });
const said = { role: 'assistant', content: ANSWER };
const [CHAT, RESPONSES, MESSAGES] = ['/v1/chat/completions', '/v1/responses', '/v1/messages'];

/** Requests that hold the word "sunny" where only one API has a place for it: `[name, path, body, outcome of changing it]`. */
const PLACES = [
  [
    "Anthropic's web search",
    MESSAGES,
    {
      messages: [
        user(PROMPT),
        {
          role: 'assistant',
          content: [
            { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'Paris' } },
            { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [{ title: 'It is sunny' }] },
            { type: 'text', text: ANSWER },
          ],
        },
        user(THANKS),
      ],
    },
  ],
  [
    "Anthropic's search results",
    MESSAGES,
    messagesRound({ type: 'search_result', source: 's', title: 't', content: [{ type: 'text', text: 'It is sunny' }] }),
  ],
  [
    "Anthropic's documents",
    MESSAGES,
    messagesRound({ type: 'document', source: { type: 'text', data: 'It is sunny' } }),
  ],
  [
    "OpenAI's MCP calls",
    RESPONSES,
    {
      input: [
        user(PROMPT),
        { type: 'mcp_call', id: 'mcp_1', name: 'weather', output: 'It is sunny' },
        said,
        user(THANKS),
      ],
    },
  ],
  [
    "Gemini's code execution",
    '/v1beta/models/m:generateContent',
    {
      contents: [
        { role: 'user', parts: [{ text: PROMPT }] },
        { role: 'model', parts: [{ codeExecutionResult: { output: 'It is sunny' } }, { text: ANSWER }] },
        { role: 'user', parts: [{ text: THANKS }] },
      ],
    },
  ],
  [
    "Converse's search results",
    '/model/m/converse',
    {
      messages: [
        user([{ text: PROMPT }]),
        { role: 'assistant', content: [{ toolUse: { toolUseId: 'a', name: 'weather', input: {} } }] },
        user([{ toolResult: { toolUseId: 'a', content: [{ searchResult: { content: [{ text: 'It is sunny' }] } }] } }]),
      ],
    },
  ],
  [
    "Cohere's documents in a result",
    '/v2/chat',
    chatRound([{ type: 'document', document: { data: { sky: 'sunny' } } }]),
  ],
  ["Cohere's documents", '/v2/chat', { messages: [user(PROMPT)], documents: ['It is sunny'] }, 'fails'],
  ["Cohere's documents in version 1", '/v1/chat', { message: PROMPT, documents: [{ text: 'It is sunny' }] }, 'fails'],
  ['a stored conversation', RESPONSES, { conversation: 'conv_1', input: [output('a', 'It is sunny')] }],
  [
    "DeepSeek's reasoning",
    CHAT,
    { messages: [user(PROMPT), { ...said, reasoning_content: 'It looks sunny.' }, user(THANKS)] },
    'drift in reasoning',
  ],
  [
    "OpenRouter's reasoning",
    CHAT,
    { messages: [user(PROMPT), { ...said, reasoning_details: [{ data: 'sunny' }] }, user(THANKS)] },
    'drift in reasoning',
  ],
  [
    "Mistral's thinking",
    CHAT,
    {
      messages: [
        user(PROMPT),
        { role: 'assistant', content: [{ type: 'thinking', thinking: [{ type: 'text', text: 'It looks sunny.' }] }] },
        user(THANKS),
      ],
    },
    'drift in reasoning',
  ],
  [
    'a reference to reasoning',
    RESPONSES,
    { input: [user(PROMPT), { type: 'item_reference', id: 'rs_sunny' }, said, user(THANKS)] },
    'drift in reasoning',
  ],
];

/** Records a request, and gives a function that says what becomes of another. */
async function replayerOf(path, recorded) {
  const post = ({ url }, body) => send(url + path, { body: { model: 'm', ...body } });
  const { dir } = await record(await standIn(), (recorder) => post(recorder, recorded));
  const mock = await serve({ cassettes: dir });
  return async (body) => {
    await post(mock, body);
    return mock.summary().failingDrift.length > 0 ? 'fails' : outcomeOf(mock);
  };
}

test.each(PLACES)('a change to %s is noticed', async (_, path, body, outcome = 'miss') => {
  const replay = await replayerOf(path, body);
  expect([await replay(body), await replay(replaced(body, 'sunny', 'wet'))]).toEqual(['hit', outcome]);
});

test("a provider's own tool that is left out of the history is a miss", async () => {
  const search = { type: 'web_search_call', id: 'ws_1', action: { type: 'search', query: 'Paris' } };
  const replay = await replayerOf(RESPONSES, { input: [user(PROMPT), search, said, user(THANKS)] });
  expect(await replay({ input: [user(PROMPT), said, user(THANKS)] })).toBe('miss');
});

test("Cohere's results of one tool pair with their calls by their arguments", async () => {
  const calls = ['Paris', 'Rome'].map((city) => ({ name: 'weather', parameters: { city } }));
  const bodyOf = (...results) => ({
    chat_history: [
      { role: 'USER', message: PROMPT },
      { role: 'CHATBOT', tool_calls: calls },
    ],
    tool_results: results.map(([at, sky]) => ({ call: calls[at], outputs: [{ sky }] })),
  });
  const replay = await replayerOf('/v1/chat', bodyOf([0, 'sunny'], [1, 'wet']));
  expect(await replay(bodyOf([1, 'wet'], [0, 'sunny']))).toBe('hit');
  expect(await replay(bodyOf([1, 'sunny'], [0, 'wet']))).toBe('miss');
});

describe.each([
  ['previous_response_id', ({ id }) => ({ previous_response_id: id, input: [] })],
  ['a stored conversation', () => ({ conversation: 'conv_1', input: [] })],
  [
    'references',
    ({ body }) => ({ input: [user(PROMPT), ...body.output.map(({ id }) => ({ type: 'item_reference', id }))] }),
  ],
])('calls that are stored behind %s', (name, pastOf) => {
  const client = clientNamed('OpenAI Responses', false);
  const answer = async (server, ...results) => {
    const first = await client.ask(server, PROMPT, GIVEN);
    const past = pastOf(first);
    const input = [...past.input, ...results.map(([at, text]) => output(first.calls[at].id, text))];
    await send(server.url + RESPONSES, { body: { model: client.model, ...past, input } });
    return outcomeOf(server);
  };

  test('have their results compared, in any order', async () => {
    const { dir } = await record(await standIn(), (recorder) => answer(recorder, [0, 'sunny'], [1, 'noon']));
    const mock = await serve({ cassettes: dir });
    expect(await answer(mock, [1, 'noon'], [0, 'sunny'])).toBe('hit');
    expect(await answer(mock, [0, 'wet'], [1, 'noon'])).toBe('miss');
    expect(await answer(mock, [1, 'sunny'], [0, 'noon'])).toBe('miss');
    const [first, second] = exchangesIn(dir);
    if (name === 'previous_response_id') expect(second).toMatchObject({ continues: first.ref, later: [{}, {}] });
  });
});
