// A coding agent's traffic: what it sends in each API, what the model answers, and how the answer is read.
import { createHash, randomUUID } from 'node:crypto';

export const CONVERSATIONS = 120;
export const STEPS = 6;
/** Every delta has this many characters, so that a peer that cuts by size sends as many. */
export const DELTA_LENGTH = 5;
const REPLY_LENGTH = 200 * DELTA_LENGTH;

const WORDS = `the a of to and in is that it for file test module returns value before after each when should change
  function error list build check result order first small keep read write call name line type case empty`.split(/\s+/);

const bytesOf = (seed, length) => createHash('shake256', { outputLength: length }).update(seed).digest();
const idOf = (seed, length = 24) => bytesOf(seed, length).toString('base64url').replace(/[-_]/g, 'Q').slice(0, length);

/** Lines of words, which are the same for the same seed. */
function prose(seed, length) {
  const endOf = (at) => (at % 28 === 27 ? '.\n' : at % 9 === 8 ? ', ' : ' ');
  const words = Array.from(bytesOf(seed, length >> 1), (byte, at) => WORDS[byte % WORDS.length] + endOf(at));
  return `${words.join('').slice(0, length - 1)}.`;
}

/** A folder as `mkdtemp` names it. */
export const folderOf = (seed) => `/tmp/agent-X${idOf(seed, 4)}Z`;

const TOOLS = Array.from({ length: 15 }, (_, n) => ({
  name: n === 0 ? 'read_file' : `tool_${n}`,
  description: prose(`tool ${n}`, 300),
  parameters: {
    type: 'object',
    properties: {
      path: { type: 'string', description: prose(`path ${n}`, 60) },
      limit: { type: 'number', description: prose(`limit ${n}`, 60) },
    },
    required: ['path'],
  },
}));

const [RULES, STYLE] = [prose('rules', 5000), prose('style', 2000)];

/** What many tools add to a result: an id and a timing that are new in every run. */
const receiptOf = () => `\nRequest ${randomUUID()}\nWall time: ${Math.random().toFixed(3)} seconds`;

/** A conversation in a folder. Each step but the last reads a file, and each reply quotes its path. */
export function conversation(n, folder, hasReceipts = false) {
  const steps = Array.from({ length: STEPS }, (_, step) => {
    const [seed, path] = [`${n} ${step}`, `${folder}/src/part-${n}-${step}.ts`];
    const args = step < STEPS - 1 ? JSON.stringify({ path }) : '';
    const text = `${prose(`opening ${seed}`, 300)} See ${path} for that. ${prose(`rest ${seed}`, REPLY_LENGTH)}`;
    return {
      seed,
      text: `${text.slice(0, REPLY_LENGTH - args.length - 1)}.`,
      args,
      id: `call_${idOf(seed)}`,
      result: `${path}:\n${prose(`file ${seed}`, 2000)}${hasReceipts ? receiptOf() : ''}`,
    };
  });
  return {
    system: `${RULES}\nWorking directory: ${folder}\n${STYLE}`,
    prompt: `Task ${n}: ${prose(`task ${n}`, 80)}`,
    steps,
  };
}

const deltasOf = (text) => text.match(new RegExp(`[^]{1,${DELTA_LENGTH}}`, 'g')) ?? [];
const data = (json) => `data: ${JSON.stringify(json)}\n\n`;
const event = (json) => `event: ${json.type}\n${data(json)}`;

const Chat = {
  path: '/v1/chat/completions',
  request: ({ system, prompt }, past) => ({
    model: 'gpt-4o',
    stream: true,
    tools: TOOLS.map((tool) => ({ type: 'function', function: tool })),
    messages: [
      { role: 'system', content: system },
      { role: 'user', content: prompt },
      ...past.flatMap(({ text, id, args, result }) => [
        {
          role: 'assistant',
          content: text,
          tool_calls: [{ id, type: 'function', function: { name: 'read_file', arguments: args } }],
        },
        { role: 'tool', tool_call_id: id, content: result },
      ]),
    ],
  }),
  frames({ seed, text, id, args }) {
    const head = { id: `chatcmpl-${idOf(seed, 29)}`, object: 'chat.completion.chunk', created: 1741570283 };
    const chunk = (delta, finish_reason = null) =>
      data({ ...head, model: 'gpt-4o', choices: [{ index: 0, delta, logprobs: null, finish_reason }] });
    const call = (fields) => chunk({ tool_calls: [{ index: 0, ...fields }] });
    return [
      chunk({ role: 'assistant', content: '' }),
      ...deltasOf(text).map((content) => chunk({ content })),
      ...(args ? [call({ id, type: 'function', function: { name: 'read_file', arguments: '' } })] : []),
      ...deltasOf(args).map((piece) => call({ function: { arguments: piece } })),
      chunk({}, args ? 'tool_calls' : 'stop'),
      'data: [DONE]\n\n',
    ];
  },
  read: ({ choices: [{ delta } = {}] }) => ({ text: delta?.content, args: delta?.tool_calls?.[0].function.arguments }),
};

const Anthropic = {
  path: '/v1/messages',
  request: ({ system, prompt }, past) => ({
    model: 'claude-sonnet-4-5',
    max_tokens: 4096,
    stream: true,
    system,
    tools: TOOLS.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
    messages: [
      { role: 'user', content: prompt },
      ...past.flatMap(({ text, id, args, result }) => [
        {
          role: 'assistant',
          content: [
            { type: 'text', text },
            { type: 'tool_use', id, name: 'read_file', input: JSON.parse(args) },
          ],
        },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: result }] },
      ]),
    ],
  }),
  frames({ seed, text, id, args }) {
    const message = { id: `msg_${idOf(seed)}`, type: 'message', role: 'assistant', model: 'claude-sonnet-4-5' };
    const block = (index, content_block, deltas) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ];
    const said = deltasOf(text).map((piece) => ({ type: 'text_delta', text: piece }));
    const input = deltasOf(args).map((piece) => ({ type: 'input_json_delta', partial_json: piece }));
    return [
      { type: 'message_start', message: { ...message, content: [], usage: { input_tokens: 4000, output_tokens: 1 } } },
      ...block(0, { type: 'text', text: '' }, said),
      ...(args ? block(1, { type: 'tool_use', id, name: 'read_file', input: {} }, input) : []),
      { type: 'message_delta', delta: { stop_reason: args ? 'tool_use' : 'end_turn' }, usage: { output_tokens: 200 } },
      { type: 'message_stop' },
    ].map(event);
  },
  read: ({ delta }) => ({ text: delta?.text, args: delta?.partial_json }),
};

const Responses = {
  path: '/v1/responses',
  request: ({ system, prompt }, past) => ({
    model: 'gpt-4o',
    stream: true,
    instructions: system,
    tools: TOOLS.map((tool) => ({ type: 'function', ...tool })),
    input: [
      { role: 'user', content: prompt },
      ...past.flatMap(({ text, id, args, result }) => [
        { role: 'assistant', content: [{ type: 'output_text', text }] },
        { type: 'function_call', call_id: id, name: 'read_file', arguments: args },
        { type: 'function_call_output', call_id: id, output: result },
      ]),
    ],
  }),
  frames({ seed, text, id, args }) {
    const part = { type: 'output_text', text, annotations: [] };
    const message = { id: `msg_${idOf(seed)}`, type: 'message', role: 'assistant', content: [part] };
    const call = { id: `fc_${idOf(seed)}`, type: 'function_call', call_id: id, name: 'read_file', arguments: args };
    const response = { id: `resp_${idOf(seed)}`, object: 'response', created_at: 1741570283, model: 'gpt-4o' };
    const item = (output_index, whole, empty, events) => [
      { type: 'output_item.added', output_index, item: { ...whole, ...empty, status: 'in_progress' } },
      ...events.map(({ type, ...rest }) => ({ type, item_id: whole.id, output_index, ...rest })),
      { type: 'output_item.done', output_index, item: { ...whole, status: 'completed' } },
    ];
    const said = item(0, message, { content: [] }, [
      { type: 'content_part.added', content_index: 0, part: { ...part, text: '' } },
      ...deltasOf(text).map((delta) => ({ type: 'output_text.delta', content_index: 0, delta })),
      { type: 'output_text.done', content_index: 0, text },
      { type: 'content_part.done', content_index: 0, part },
    ]);
    const called = item(1, call, { arguments: '' }, [
      ...deltasOf(args).map((delta) => ({ type: 'function_call_arguments.delta', delta })),
      { type: 'function_call_arguments.done', arguments: args },
    ]);
    const items = args ? [said, called] : [said];
    const output = items.map((events) => events.at(-1).item);
    const usage = { input_tokens: 4000, output_tokens: 200, total_tokens: 4200 };
    return [
      { type: 'created', response: { ...response, status: 'in_progress', output: [] } },
      ...items.flat(),
      { type: 'completed', response: { ...response, status: 'completed', output, usage } },
    ].map(({ type, ...rest }, sequence_number) => event({ type: `response.${type}`, sequence_number, ...rest }));
  },
  read: ({ type, delta }) => (type === 'response.output_text.delta' ? { text: delta } : { args: delta }),
};

/** Responses as OpenAI itself sends them: its first and last events repeat the settings, and each delta is padded. */
export const EchoingResponses = {
  ...Responses,
  frames(step, one) {
    const { instructions, tools } = Responses.request(one, []);
    const [created, ...rest] = Responses.frames(step).map((frame) => JSON.parse(frame.split('data: ')[1]));
    return [created, { ...created, type: 'response.in_progress' }, ...rest].map((json, at) =>
      event({
        ...json,
        sequence_number: at,
        ...(json.response && { response: { ...json.response, instructions, tools } }),
        ...(json.delta && { logprobs: [], obfuscation: idOf(`${step.seed} ${at}`, 4 + (at % 9)) }),
      }),
    );
  },
};

/** Each API's path, its request after some steps, the frames of a step's reply, and what one event adds to a reply. */
export const APIS = { Chat, Anthropic, Responses };

/** The text and the call's arguments in a stream. */
export function readReply(api, stream) {
  const pieces = Array.from(stream.matchAll(/^data: (\{.*)$/gm), ([, json]) => api.read(JSON.parse(json)));
  const [text, args] = ['text', 'args'].map((key) => pieces.map((piece) => piece[key] ?? '').join(''));
  return { text, args };
}
