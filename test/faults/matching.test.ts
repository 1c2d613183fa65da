import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { recorded, replaying, setClock } from '../match/support.js';
import { ask, assistant, round, system, tools, user } from '../support/chat.js';
import { cli, record, send, serve } from '../support/harness.js';

const order = (result) => [user('What do I owe?'), ...round('get_order', result)];
const ANN = '{"customer":"Ann","total":120}';

/** Runs a client that sends these messages under `mockllm run`. */
function run(cassettes, messages, ...flags) {
  const body = JSON.stringify({ model: 'gpt-test', stream: true, messages });
  const client = `fetch(process.env.OPENAI_BASE_URL + '/chat/completions', {
    method: 'POST', headers: { 'content-type': 'application/json' }, body: ${JSON.stringify(body)} }).then((reply) => reply.text())`;
  return cli(['run', '--cassettes', cassettes, ...flags, '--', process.execPath, '-e', client]);
}

describe('a broken app', () => {
  test.each([['{"customer":"Bob","total":75}'], ['null'], ['TypeError: Cannot read properties of undefined']])(
    'whose tool returns %s gets a miss that shows both results',
    async (result) => {
      const { status, error } = await ask(await replaying([[order(ANN), 'You owe $120.']]), order(result));
      expect(status).toBe(400);
      expect(error).toContain(`the result of get_order: recorded "${ANN}", now "${result}"`);
    },
  );

  test('that sends a reply back as [object Object] gets a miss that shows both', async () => {
    const chat = (reply) => [user('Hi'), assistant(reply), user('And?')];
    const { error } = await ask(await replaying([[chat('Hello.'), 'Bye.']]), chat('[object Object]'));
    expect(error).toContain('recorded "Hello.", now "[object Object]"');
  });

  test.each([[''], ['U1-a ']])(
    'that retrieves another page than the reply quotes gets a miss: "%s"',
    async (marker) => {
      const asked = (page) => [system(`Answer from this page of the handbook.\n${page}`), user(`${marker}Refunds?`)];
      const mock = await replaying([[asked('Refunds take 14 days.'), 'They take 14 days.']]);
      expect((await ask(mock, asked('Shipping is free.'))).error).toContain('it quotes "14"');
    },
  );

  test('whose judge is given another answer fails the run, unless a marker or --allow says otherwise', async () => {
    const judged = (answer, prompt = 'Verdict?') => [
      system(`Grade this answer to a question on France: ${answer}`),
      user(prompt),
    ];
    const cassettes = await recorded([
      [judged('Paris'), 'PASS'],
      [judged('Paris', 'U1-a Well?'), 'PASS'],
    ]);
    const [plain, marked, allowed] = await Promise.all([
      run(cassettes, judged('Lyon')),
      run(cassettes, judged('Lyon', 'U1-a Well?')),
      run(cassettes, judged('Lyon'), '--allow', 'instructions'),
    ]);
    expect([plain.code, marked.code, allowed.code]).toEqual([1, 0, 0]);
    expect(plain.stderr).toContain('Lyon');
  });
});

describe('a new id', () => {
  test('that a tool makes is the one that the reply uses', async () => {
    const made = (id) => [user('File it'), ...round('create_ticket', `{"ticket":"${id}"}`)];
    const mock = await replaying([[made('V1StGXR8_Z5jdHi6B-myT'), 'Filed as V1StGXR8_Z5jdHi6B-myT.']]);
    expect((await ask(mock, made('Uakgb_J5m9g-0JDMbcJqL'))).said).toBe('Filed as Uakgb_J5m9g-0JDMbcJqL.');
  });

  test.each([[{}], [{ mask: [/"id":(\d+)/] }]])('changes the order and not the quantity: %o', async (options) => {
    const made = (id) => [user('Buy it'), ...round('create_order', `{"id":${id}}`)];
    const mock = await replaying([[made(1), { tool: 'add_line', args: { order: 1, quantity: 1 } }]], options);
    expect((await ask(mock, made(7))).args).toBe('{"order":7,"quantity":1}');
    expect(mock.summary().drift).toEqual([]);
  });

  const upload = (name, content) => ({
    headers: { 'content-type': 'multipart/form-data; boundary=x' },
    body: `--x\r\nContent-Disposition: form-data; name="file"; filename="${name}"\r\n\r\n${content}\r\n--x--\r\n`,
  });
  const document = (id) => ({
    model: 'claude-test',
    max_tokens: 9,
    messages: [
      user([{ type: 'document', title: `${id}.txt`, source: { type: 'text', media_type: 'text/plain', data: 'Hi' } }]),
    ],
  });
  const lines = (id) => `{"custom_id":"${id}","method":"POST","url":"/v1/chat/completions","body":{"model":"m"}}`;

  test.each([
    ['a path', (id) => [[`/v1/things/${id}`, { method: 'GET' }]]],
    ['a query', (id) => [[`/v1/things?owner=${id}`, { method: 'GET' }]]],
    ["an upload's name", (id) => [['/v1/files', upload(`${id}.txt`, 'Hi')]]],
    ["a document's name", (id) => [['/v1/messages', { body: document(id) }]]],
    [
      "a batch's custom_id",
      (id) => [
        ['/v1/messages/batches', { body: { requests: [{ custom_id: id, params: { model: 'm' } }] } }],
        ['/v1/messages/batches/msgbatch_1/results', { method: 'GET' }],
      ],
    ],
    [
      "an uploaded batch's custom_id",
      (id) => [
        ['/v1/files', upload('batch.jsonl', lines(id))],
        ['/v1/files/file-out/content', { method: 'GET' }],
      ],
    ],
  ])('in %s is a hit, and the answer has the live one', async (_, requestsFor) => {
    const [was, is] = [randomUUID(), randomUUID()];
    const answer = (id) => ({ type: 'message', role: 'assistant', content: [{ type: 'text', text: `About ${id}` }] });
    const upstream = (_request, response) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer(was)));
    const lastAnswer = async (server, id) => {
      const responses = [];
      for (const [path, request] of requestsFor(id)) responses.push(await send(`${server.url}/@job${path}`, request));
      return responses.at(-1).text;
    };
    const { dir } = await record(upstream, (recorder) => lastAnswer(recorder, was));
    expect(await lastAnswer(await serve({ cassettes: dir }), is)).toBe(JSON.stringify(answer(is)));
  });
});

test('two conversations that open with one prompt are coherent in the other order', async () => {
  const next = (joke) => [user('A joke'), assistant(joke), user('Explain it')];
  const mock = await replaying([
    ['A joke', 'Cats'],
    [next('Cats'), 'About cats'],
    ['A joke', 'Dogs'],
    [next('Dogs'), 'About dogs'],
  ]);
  expect((await ask(mock, next('Dogs'))).said).toBe('About dogs');
  expect((await ask(mock, next('Cats'))).said).toBe('About cats');
  expect((await ask(mock, next('Owls'))).status).toBe(400);
});

test('"Book tomorrow", ten days later, is drift, and a test can set its clock to the recording\'s', async () => {
  const today = () => [system(`Today is ${new Date().toISOString().slice(0, 10)}.`), user('U1-trip Book tomorrow')];
  setClock('2031-03-04T12:00:00Z');
  const cassettes = await recorded([[today(), { tool: 'book', args: { date: '2031-03-05' } }]]);
  setClock('2031-03-14T12:00:00Z');
  const mock = await serve({ cassettes });
  await ask(mock, today());
  setClock(mock.recordedAt('U1-trip'));
  await ask(mock, today());
  expect(new Date().toISOString()).toBe('2031-03-04T12:00:00.000Z');
  expect(mock.journal().map(({ drift }) => drift)).toEqual([[expect.stringContaining('2031-03-05')], []]);
});

describe('what has changed decides the outcome', () => {
  const RULES = 'You help with orders. The desk closes at 17:45.';
  const FORMAT = { type: 'json_schema', json_schema: { name: 'answer', schema: { type: 'object' } } };
  const ROWS = '[{"item":"pen","n":24},{"item":"ink","n":2}]';

  /** One conversation, with some of its parts changed. */
  function request({
    rules = RULES,
    prompt = 'What did\nI buy?',
    said = 'Let me look.',
    args = { user: 'ann' },
    ...rest
  } = {}) {
    const {
      rows = ROWS,
      stock = 'In stock',
      ids = ['call_1', 'call_2'],
      swap = false,
      reasoning = 'think hard',
      ...params
    } = rest;
    const [[one, listed], [other, stocked]] = [round('list', rows, ids[0], args), round('stock', stock, ids[1])];
    const reply = {
      ...assistant(said),
      reasoning_content: reasoning,
      tool_calls: [...one.tool_calls, ...other.tool_calls],
    };
    const messages = [
      ...(rules ? [system(rules)] : []),
      user(prompt),
      reply,
      ...(swap ? [stocked, listed] : [listed, stocked]),
    ];
    return [messages, { tools: tools('list', 'stock'), response_format: FORMAT, temperature: 0, ...params }];
  }

  async function outcomeOf(changes, { allow, ...base } = {}) {
    const [messages, params] = request(base);
    const mock = await replaying([[messages, 'Pens and ink. Come before 17:45.', params]], { allow });
    const { status } = await ask(mock, ...request({ ...base, ...changes }));
    const { drift, failingDrift } = mock.summary();
    if (status !== 200) return 'miss';
    return failingDrift.length > 0 ? 'fails' : drift.length > 0 ? 'drift' : 'hit';
  }

  const MARKED = { prompt: 'U1-a What did I buy?' };
  const ALLOWED = [
    ['a result', { stock: 'Sold out' }, 'miss', 'results'],
    ['which call a result answers', { rows: 'In stock', stock: ROWS }, 'miss', 'results'],
    ['an earlier reply', { said: 'Let me' }, 'miss', 'history'],
    ['an earlier call', { args: { user: 'bob' } }, 'miss', 'history'],
    ['what the reply quotes', { rules: RULES.replace('17:45', '16:30') }, 'miss', 'quotes', MARKED],
    ['the system prompt', { rules: `${RULES} Be brief.` }, 'fails', 'instructions'],
    ['the system prompt, to none', { rules: '' }, 'miss', 'instructions', { rules: 'You help with orders.' }],
    ['the tools, to none', { tools: undefined }, 'miss', 'instructions'],
    ['the output format, to none', { response_format: undefined }, 'miss', 'instructions'],
  ];

  test.each(ALLOWED)('%s: only its own --allow makes it drift', async (_, changes, outcome, kind, base = {}) => {
    const others = ['results', 'history', 'quotes', 'instructions'].filter((one) => one !== kind);
    expect(await outcomeOf(changes, base)).toBe(outcome);
    expect(await outcomeOf(changes, { ...base, allow: kind })).toBe('drift');
    expect(await outcomeOf(changes, { ...base, allow: others })).toBe(outcome);
  });

  const described = [{ type: 'function', function: { name: 'list', description: 'New' } }, ...tools('stock')];

  test.each([
    ["the user's words", { prompt: 'What did I order?' }, 'miss'],
    ["the user's words, with a marker", { prompt: 'U1-a What did I order?' }, 'drift', MARKED],
    ['the system prompt, with a marker', { rules: `${RULES} Be brief.` }, 'drift', MARKED],
    [
      'a very short system prompt, by a sentence',
      { rules: 'Help. Always be polite to the customer.' },
      'drift',
      { ...MARKED, rules: 'Help.', tools: undefined },
    ],
    [
      'the same with no marker',
      { rules: 'Help. Always be polite to the customer.' },
      'fails',
      { rules: 'Help.', tools: undefined },
    ],
    ["a tool's definition", { tools: described }, 'drift'],
    ['the model', { model: 'gpt-next' }, 'drift'],
    ['a parameter', { temperature: 1 }, 'drift'],
    ['a parameter whose old value the reply has by chance', { max_tokens: 99 }, 'drift', { max_tokens: 45 }],
    ['the reasoning that is sent back', { reasoning: 'guess' }, 'drift'],
    ['the order of rows', { rows: JSON.stringify(JSON.parse(ROWS).reverse()) }, 'drift'],
    ['the order of results', { swap: true }, 'hit'],
    ['a per-run value', { stock: 'In stock (9ms)' }, 'hit', { stock: 'In stock (31ms)' }],
    ['the spelling of JSON', { rows: '[ {"n": 24.0, "item": "pen"},\n {"item": "ink", "n": 2} ]' }, 'hit'],
    ['the spelling of a bare number', { stock: '24.0' }, 'hit', { stock: '24' }],
    ['line ends', { prompt: 'What did\r\nI buy?' }, 'hit'],
    [
      'a string, to parts',
      { stock: [{ type: 'text', text: 'In stock', cache_control: { type: 'ephemeral' } }] },
      'hit',
    ],
    ['call ids', { ids: ['a', 'b'] }, 'hit'],
    ['empty fields', { rows: ROWS.replace('24', '24,"note":null,"tags":[]'), stop: null }, 'hit'],
  ])('%s', async (_, changes, outcome, base = {}) => {
    expect(await outcomeOf(changes, base)).toBe(outcome);
  });

  test('a compacted history is drift with a marker', async () => {
    const mock = await replaying([[[user('U1-a One'), assistant('Ok.'), user('U2-a Two')], 'Second.']]);
    expect((await ask(mock, [user('Summary: one is done.'), user('U2-a Two')])).said).toBe('Second.');
    expect(mock.summary().drift).toHaveLength(1);
  });
});
