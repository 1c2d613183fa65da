// The requests and replies that every server is measured on.

export const DELTAS = 200;
export const GAP_MS = 30;

export const promptOf = (n) => `Question ${String(n).padStart(5, '0')}: how does a tide table work?`;

/** Four characters a delta, so that a peer that cuts by size sends as many. */
export const deltasOf = (count = DELTAS) =>
  Array.from({ length: count }, (_, n) => ` ${(n * 7919).toString(36).padStart(3, 'x').slice(-3)}`);

const HEAD = { id: 'chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG', created: 1741570283, model: 'gpt-4o' };
const frame = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ ...HEAD, object: 'chat.completion.chunk', choices: [{ index: 0, delta, logprobs: null, finish_reason }] })}\n\n`;

export const framesOf = (count) => [
  frame({ role: 'assistant', content: '' }),
  ...deltasOf(count).map((content) => frame({ content })),
  frame({}, 'stop'),
  'data: [DONE]\n\n',
];

export const PLAIN = JSON.stringify({
  ...HEAD,
  object: 'chat.completion',
  choices: [{ index: 0, message: { role: 'assistant', content: deltasOf().join('') }, finish_reason: 'stop' }],
  usage: { prompt_tokens: 12, completion_tokens: DELTAS, total_tokens: 12 + DELTAS },
});

/** About 200 KB, as an agent's is: a long system prompt, thirty tools, and an earlier turn of forty tool rounds. */
function agentContext() {
  const prose = (length, seed) => `Line ${seed} of "notes", with a path src/a.ts and more words.\n`.repeat(length / 58);
  const tools = Array.from({ length: 30 }, (_, n) => ({
    type: 'function',
    function: {
      name: `tool_${n}`,
      description: prose(700, n),
      parameters: { type: 'object', properties: { path: { type: 'string' }, limit: { type: 'number' } } },
    },
  }));
  const rounds = Array.from({ length: 40 }, (_, n) => [
    {
      role: 'assistant',
      content: null,
      tool_calls: [
        { id: `call_${n}`, type: 'function', function: { name: 'tool_1', arguments: `{"path":"src/${n}.ts"}` } },
      ],
    },
    { role: 'tool', tool_call_id: `call_${n}`, content: prose(3500, n) },
  ]);
  return {
    tools,
    history: [
      { role: 'system', content: prose(15_000, 0) },
      { role: 'user', content: 'Read the project.' },
      ...rounds.flat(),
      { role: 'assistant', content: 'Done.' },
    ],
  };
}

let serial = 0;

/** Gives a function from a prompt's number to a request. No two requests are alike: each has a `user` of its own. */
export function requests({ stream = true, large = false } = {}) {
  const { tools, history = [] } = large ? agentContext() : {};
  const [before, after] = JSON.stringify({
    model: 'gpt-4o',
    stream,
    tools,
    messages: [...history, { role: 'user', content: '\0' }],
  })
    .slice(1)
    .split('\\u0000');
  return (n) => `{"user":"u${serial++}",${before}${promptOf(n)}${after}`;
}
