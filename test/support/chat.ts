import { send } from './harness.js';

// A Chat provider and client written by hand, so that tests do not check mockllm's renderer against itself.

export const chunk = (delta, finish = null, extra = {}) =>
  `data: ${JSON.stringify({ id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1, model: 'gpt-test', choices: [{ index: 0, delta, finish_reason: finish }], ...extra })}\n\n`;

export const SSE = { 'content-type': 'text/event-stream' };

const pieces = (text) => (Array.isArray(text) ? text : (text.match(/.{1,5}/gsu) ?? []));

/** The frames of a reply: text (whole or as deltas), or `{ tool, args }`. */
export function frames(reply) {
  const deltas = reply.tool
    ? [
        {
          tool_calls: [
            { index: 0, id: reply.id ?? 'call_1', type: 'function', function: { name: reply.tool, arguments: '' } },
          ],
        },
        ...pieces(JSON.stringify(reply.args ?? {})).map((text) => ({
          tool_calls: [{ index: 0, function: { arguments: text } }],
        })),
      ]
    : pieces(reply).map((content) => ({ content }));
  return [
    chunk({ role: 'assistant', content: '' }),
    ...deltas.map((delta) => chunk(delta)),
    chunk({}, reply.tool ? 'tool_calls' : 'stop'),
    'data: [DONE]\n\n',
  ];
}

/** A provider's handler that streams whatever `answer` gives for the request. A number is an error status. */
export const answering = (answer) => (request, response) => {
  const reply = typeof answer === 'function' ? answer(request.body, request) : answer;
  if (typeof reply !== 'number') return response.writeHead(200, SSE).end(frames(reply).join(''));
  return response
    .writeHead(reply, { 'content-type': 'application/json', 'retry-after': '1' })
    .end(JSON.stringify({ error: { message: `error ${reply}` } }));
};

export const user = (content) => ({ role: 'user', content });
export const system = (content) => ({ role: 'system', content });
export const assistant = (content) => ({ role: 'assistant', content });
export const tools = (...names) =>
  names.map((name) => ({ type: 'function', function: { name, parameters: { type: 'object' } } }));

/** A tool call and its result. */
export const round = (name, result, id = 'call_1', args = {}) => [
  {
    role: 'assistant',
    content: null,
    tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(args) } }],
  },
  { role: 'tool', tool_call_id: id, content: result },
];

/** Streams a completion. `said` is its text, `args` its tool arguments, and `error` the message of a refusal. */
export async function ask(server, messages, { headers, onChunk, cassette, ...params } = {}) {
  const body = {
    model: 'gpt-test',
    stream: true,
    messages: typeof messages === 'string' ? [user(messages)] : messages,
    ...params,
  };
  const response = await send(`${server.url}${cassette ? `/@${cassette}` : ''}/v1/chat/completions`, {
    body,
    headers,
    onChunk,
  });
  const deltas = [...response.text.matchAll(/^data: (\{"id".*\})\n\n/gm)].map(
    ([, json]) => JSON.parse(json).choices[0]?.delta ?? {},
  );
  return {
    ...response,
    deltas: deltas.flatMap((delta) => delta.content || []),
    said: deltas.map((delta) => delta.content ?? '').join(''),
    args: deltas.map((delta) => delta.tool_calls?.[0].function.arguments ?? '').join(''),
    error: response.status >= 400 ? JSON.parse(response.text).error.message : undefined,
  };
}
