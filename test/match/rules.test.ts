import { cpSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ask, assistant, round, system, tools, user } from '../support/chat.js';
import { exchangesIn, folder, serve, serveCli } from '../support/harness.js';
import { lastSaid, post, recorded, recordedFrom, replaying } from './support.js';

const AGENT = system('You are a coding agent. Use the tools to help with the task.');
const TITLER = system('Write a short title for this conversation.');
const withTools = { tools: tools('read', 'write') };
const said = async (...request) => (await ask(...request)).said;
const status = async (...request) => (await ask(...request)).status;

describe('steps', () => {
  test('a prompt that returns with its tool result goes upstream again, and is saved as step 1', async () => {
    const followUp = [user('Weather?'), ...round('read', 'sunny')];
    const cassettes = await recorded(
      [
        ['Weather?', { tool: 'read' }],
        [followUp, 'Sunny.'],
      ],
      { missing: true },
    );
    expect(exchangesIn(cassettes).map(({ step }) => step)).toEqual([0, 1]);
    expect(await said(await serve({ cassettes }), followUp)).toBe('Sunny.');
  });

  test('a step past the recorded ones is a miss, so no tool runs twice', async () => {
    const mock = await replaying([['Weather?', { tool: 'read' }]]);
    expect(await status(mock, [user('Weather?'), ...round('read', 'sunny')])).toBe(400);
  });

  test('the same last prompt after other earlier words gets its own answer, or none', async () => {
    const agreed = (first) => [user(first), assistant('Shall I?'), user('Yes')];
    const mock = await replaying([
      [agreed('Delete it'), 'Deleted.'],
      [agreed('Copy it'), 'Copied.'],
    ]);
    expect(await said(mock, agreed('Copy it'))).toBe('Copied.');
    expect(await status(mock, agreed('Move it'))).toBe(400);
  });

  test('a request with a tool result and no user text matches its own recording', async () => {
    const messages = [AGENT, ...round('read', 'done')];
    expect(await said(await replaying([[messages, 'Finished.']]), messages)).toBe('Finished.');
  });

  test('a shell id in a tool result may change', async () => {
    const run = (id) => [user('Build'), ...round('read', `started shell ${id}`)];
    const mock = await replaying([[run('b81f3a9'), 'Building.']]);
    expect(await said(mock, run('07ce5d2'))).toBe('Building.');
    expect(mock.summary().drift).toEqual([]);
  });

  test('an Anthropic message with a tool result and text stays in its turn', async () => {
    const request = (reminder) => ({
      model: 'claude-test',
      max_tokens: 9,
      messages: [
        user('U1-a Go'),
        assistant([{ type: 'tool_use', id: 't1', name: 'read', input: {} }]),
        user([
          { type: 'tool_result', tool_use_id: 't1', content: 'ok' },
          { type: 'text', text: `Be brief. <system-reminder>${reminder}</system-reminder>` },
        ]),
      ],
    });
    const cassettes = await recordedFrom('Done.', (recorder) => post(recorder, '/v1/messages', request('3 todos')));
    const mock = await serve({ cassettes });
    await post(mock, '/v1/messages', request('2 todos'));
    expect(mock.journal()).toMatchObject([{ text: 'Done.', marker: 'U1-a', turn: 1, step: 1, drift: [] }]);
  });

  test('a message in a tool round counts as words, and starts a turn only with a new marker', async () => {
    const steer = (text) => [user('U1-a Go'), ...round('read', 'ok'), user(text)];
    const mock = await replaying([
      [steer('Use French'), 'Oui.'],
      [steer('Use German'), 'Ja.'],
      [steer('U2-a Stop'), 'Stopped.'],
    ]);
    for (const text of ['Use German', 'Use French', 'U2-a Stop']) await ask(mock, steer(text));
    expect(mock.journal().map(({ text, turn, step }) => `${turn}.${step} ${text}`)).toEqual([
      '1.1 Ja.',
      '1.1 Oui.',
      '2.0 Stopped.',
    ]);
  });
});

describe('words', () => {
  const image = (url) => ({ type: 'image_url', image_url: { url } });

  test('an attachment in a prompt counts, and one in a tool round does not', async () => {
    const asked = (data) => [user([{ type: 'text', text: 'What is it?' }, image(data)])];
    const shown = (data) => [user('Look'), ...round('read', 'see below'), user([image(data)])];
    const mock = await replaying([
      [asked('data:,cat'), 'A cat.'],
      [shown('data:,screen1'), 'Seen.'],
      [asked('http://127.0.0.1:4001/dog.png'), 'A dog.'],
    ]);
    expect(await said(mock, asked('data:,cat'))).toBe('A cat.');
    expect(await status(mock, asked('data:,dog'))).toBe(400);
    expect(await said(mock, shown('data:,screen2'))).toBe('Seen.');
    expect(await said(mock, asked('http://127.0.0.1:4002/dog.png'))).toBe('A dog.');
  });

  test.each(['system-reminder', 'environment_context', 'session_context', 'mine'])(
    'context in <%s> may change and move',
    async (tag) => {
      const mock = await replaying([[[user(`<${tag}>one</${tag}>`), user('Hi')], 'Hello.']], { context: 'mine' });
      expect(await said(mock, [user([{ type: 'text', text: `Hi\n<${tag}>two</${tag}>` }])])).toBe('Hello.');
      expect(mock.summary().drift).toEqual([]);
    },
  );

  test("what an app's template wraps in a tag is still the user's words", async () => {
    const mock = await replaying([['<user_instructions>Say yes</user_instructions>', 'Yes.']]);
    expect(await status(mock, '<user_instructions>Say no</user_instructions>')).toBe(400);
  });

  test('two requests that differ only in context each get their own answer, in any folder and order', async () => {
    const opened = (dir, file) => `<system-reminder>${dir}/${file} is open</system-reminder>Explain this`;
    const mock = await replaying([
      [opened('/tmp/job-A', 'a.py'), 'Python.'],
      [opened('/tmp/job-A', 'b.rs'), 'Rust.'],
    ]);
    expect(await said(mock, opened('/tmp/job-B', 'b.rs'))).toBe('Rust.');
    expect(await said(mock, opened('/tmp/job-B', 'a.py'))).toBe('Python.');
  });

  test('a change anywhere in a very long prompt is a miss', async () => {
    const long = (word) => `${'lorem '.repeat(5000)}${word}${' ipsum'.repeat(5000)}`;
    const mock = await replaying([[long('cat'), 'Cat.']]);
    expect(await said(mock, long('cat'))).toBe('Cat.');
    expect(await status(mock, long('cot'))).toBe(400);
  });

  test("a change to an unmarked conversation's words never gets the old answer", async () => {
    const prompts = [
      'Move /tmp/job-A/src/a.txt to /srv/data, and call localhost:8080/v2',
      'Book 2 seats on 2019-05-06 for order 6f1c2b9e-8d3a-4c57-9e21-0a5b7c3d4e6f.',
      'Merci, ça va',
    ];
    const conversation = ([first, steer, second]) => [
      AGENT,
      user(first),
      ...round('read', 'ok'),
      user(steer),
      assistant('Done.'),
      user(second),
    ];
    const mock = await replaying([[conversation(prompts), 'Old answer.']]);
    expect(await said(mock, conversation(prompts))).toBe('Old answer.');
    // The folder's name, the port and the UUID are per-run values, and may change.
    const perRun = [
      [9, 16],
      [58, 64],
      [36, 74],
    ];
    const isPerRun = (message, at) =>
      (message === 0 ? perRun.slice(0, 2) : message === 1 ? perRun.slice(2) : []).some(
        ([from, to]) => at >= from && at <= to,
      );
    const edits = fc.record({
      message: fc.nat(2),
      place: fc.nat(),
      cut: fc.nat(1),
      text: fc.string({ unit: 'grapheme', maxLength: 3 }),
    });
    const neverOld = fc.asyncProperty(edits, async ({ message, place, cut, text }) => {
      const before = prompts[message];
      const at = place % (before.length + 1);
      const after = before.slice(0, at) + text + before.slice(at + cut);
      fc.pre(after.trim() !== before && !isPerRun(message, at));
      expect(await status(mock, conversation(prompts.with(message, after)))).toBe(400);
    });
    await fc.assert(neverOld, { seed: 3, numRuns: 300 });
  });
});

describe('callers', () => {
  const SUGGESTER = system('Suggest three follow-up questions.');

  test('a chat call, a title call and a suggestions call with one prompt each get their own', async () => {
    const calls = (marker) => [
      [[AGENT, user(`${marker} Fix it`)], 'Fixed.', withTools],
      [[TITLER, user(`${marker} Fix it`)], 'A fix'],
      [[SUGGESTER, user(`${marker} Fix it`)], 'Why?', { model: 'gpt-small' }],
    ];
    const mock = await replaying(calls('U1-aaa'));
    for (const [messages, reply, params] of [...calls('U1-aaa').reverse(), ...calls('U1-bbb')])
      expect(await said(mock, messages, params)).toBe(reply);
    expect(mock.summary()).toMatchObject({ drift: [], unused: [] });
  });

  test.each([
    ['without tools', {}, {}],
    ['when only the agent has tools', withTools, {}],
    ['with tools of its own', withTools, { tools: tools('classify') }],
  ])("an unrecorded side call does not get the agent's answer, %s", async (_, agent, side) => {
    const mock = await replaying([[[AGENT, user('U1-a Fix it')], 'Fixed.', agent]]);
    expect((await ask(mock, [TITLER, user('U1-a Fix it')], side)).error).toContain('another caller');
  });

  test("a side call that quotes a marked prompt under the agent's system prompt is no rewording of it", async () => {
    const mock = await replaying([['U1-a Fix it', 'Fixed.', withTools]]);
    expect(await status(mock, 'Give a title to this: U1-a Fix it')).toBe(400);
  });

  test('a reply that calls a tool which is no longer offered is not served', async () => {
    const mock = await replaying([['Save it', { tool: 'write' }, withTools]]);
    expect((await ask(mock, 'Save it', { tools: tools('read') })).error).toContain('calls write');
    expect(await status(mock, 'Save it', { tools: tools('write') })).toBe(200);
  });

  test('parallel sub-agents get their own steps in any order', async () => {
    const sub = (task, ...rest) => [system('You are a sub-agent.'), user(task), ...rest];
    const calls = [
      [sub('Count cats'), 'Cats 0'],
      [sub('Count dogs'), 'Dogs 0'],
      [sub('Count cats', ...round('read', '1')), 'Cats 1'],
      [sub('Count dogs', ...round('read', '1')), 'Dogs 1'],
    ];
    const mock = await replaying(calls);
    const answers = await Promise.all(calls.toReversed().map(([messages]) => said(mock, messages)));
    expect(answers).toEqual(['Dogs 1', 'Cats 1', 'Dogs 0', 'Cats 0']);
  });

  test("sub-agents that inherit their parent's history are told apart by their tasks", async () => {
    const message = (author, recipient, text) => ({
      type: 'agent_message',
      author,
      recipient,
      content: [{ type: 'input_text', text }],
    });
    const call = (server, dir, ...items) =>
      post(server, '/v1/responses', { model: 'm', input: [user(`Survey ${dir}`), ...items] });
    const task = (name) => message('/root', `/root/${name}`, `Count ${name}`);
    const reports = ['cats', 'dogs'].map((name) => message(`/root/${name}`, '/root', `3 ${name}`));
    const cassettes = await recordedFrom(
      ({ prompt }) => `Did: ${prompt.slice(0, 10)}`,
      async (recorder) => {
        for (const items of [[task('cats')], [task('dogs')], reports]) await call(recorder, '/tmp/job-A', ...items);
      },
    );
    const mock = await serve({ cassettes });
    for (const items of [[task('dogs')], [task('cats')], reports.toReversed(), [task('fish')]])
      await call(mock, '/tmp/job-B', ...items);
    expect(mock.journal().map(({ text }) => text)).toEqual([
      'Did: Count dogs',
      'Did: Count cats',
      'Did: Survey /tm',
      '',
    ]);
  });
});

describe('several candidates', () => {
  const base = (result = 'ok', args = {}) => [user('Go in /tmp/job-A'), ...round('read', result, 'call_1', args)];
  const moved = (messages) => JSON.parse(JSON.stringify(messages).replaceAll('job-A', 'job-B'));

  test.each([
    ['tools', [base(), { tools: tools('read') }], [base(), withTools]],
    [
      'system prompt',
      [[system('Answer in one short line'), ...base()]],
      [[system('Answer in one long line'), ...base()]],
    ],
    ['model', [base(), { model: 'a' }], [base(), { model: 'b' }]],
    ['history', [base('ok', { n: 1 })], [base('ok', { n: 2 })]],
    ['tool results', [base('sunny')], [base('rainy')]],
    ['parameters', [base(), { temperature: 0 }], [base(), { temperature: 1 }]],
  ])('are told apart by %s', async (_, [one, oneParams], [two, twoParams]) => {
    const mock = await replaying([
      [one, 'One', oneParams],
      [two, 'Two', twoParams],
    ]);
    expect(await said(mock, moved(two), twoParams)).toBe('Two');
    expect(await said(mock, moved(one), oneParams)).toBe('One');
    expect(mock.summary().drift).toEqual([]);
  });

  test('unmasked words come before masked ones', async () => {
    const mock = await replaying([
      ['List /tmp/one', 'One'],
      ['List /tmp/two', 'Two'],
    ]);
    expect(await said(mock, 'List /tmp/two')).toBe('Two');
    expect((await ask(mock, 'List /tmp/six')).error).toContain('more than one recording');
  });

  test('one request made in two folders with the same answer is no ambiguity', async () => {
    const mock = await replaying(['one', 'two'].map((name) => [`List /tmp/${name}`, `/tmp/${name} is empty`]));
    expect(await said(mock, 'List /tmp/six')).toBe('/tmp/six is empty');
  });

  test('different requests that fit equally are a miss that names them', async () => {
    const mock = await replaying([
      ['Weather?', 'One', { temperature: 0 }],
      ['Weather?', 'Two', { temperature: 1 }],
    ]);
    const { error } = await ask(mock, 'Weather?', { temperature: 0.5 });
    expect(new Set(error.match(/\.yaml:\d+/g)).size).toBe(2);
  });

  test('two cassettes may agree on a request, but if they differ one must be named', async () => {
    const cassettes = folder();
    for (const [name, reply] of Object.entries({ a: 'One', b: 'Two' })) {
      const dir = await recorded([
        ['Hi', reply, { cassette: name }],
        ['Bye', 'Same', { cassette: name }],
      ]);
      cpSync(join(dir, `${name}.yaml`), join(cassettes, `${name}.yaml`));
    }
    const mock = await serve({ cassettes });
    expect((await ask(mock, 'Hi')).error).toMatch(/a\.yaml:\d+.*b\.yaml:\d+/);
    expect(await said(mock, 'Hi', { cassette: 'b' })).toBe('Two');
    expect(await said(mock, 'Bye')).toBe('Same');
  });
});

describe('takes', () => {
  test('are served in order and then start over, and a miss consumes none', async () => {
    const mock = await replaying(['1', '2', '3'].map((reply) => ['Count', reply]));
    const answers = [];
    for (const prompt of ['Count', 'Other', 'Count', 'Count', 'Count']) answers.push(await said(mock, prompt));
    expect(answers).toEqual(['1', '', '2', '3', '1']);
  });

  test('a 429 and its retry replay under a new marker, twice', async () => {
    const mock = await replaying([429, 'Fine'].map((reply) => ['U1-aaa Hi', reply]));
    const statuses = [];
    for (const nonce of ['bbb', 'bbb', 'ccc', 'ccc']) statuses.push(await status(mock, `U1-${nonce} Hi`));
    expect(statuses).toEqual([429, 200, 429, 200]);
  });

  test('with one take, a retry gets the same answer', async () => {
    const mock = await replaying([['Hi', 'Hello']]);
    expect([await said(mock, 'Hi'), await said(mock, 'Hi')]).toEqual(['Hello', 'Hello']);
  });
});

describe('markers', () => {
  test('a marked prompt may be reworded, which is drift', async () => {
    const mock = await replaying([[[AGENT, user('U1-a Fix it')], 'Fixed.']]);
    expect(await said(mock, [AGENT, user('U1-a Repair it')])).toBe('Fixed.');
    expect(mock.journal()[0].drift).toEqual([expect.stringMatching(/^wording: .*Fix it.*Repair it/)]);
    expect(await status(mock, [AGENT, user('U1-b Repair it')])).toBe(400);
    expect(await status(mock, [system('You are a coding agent. Use the tools.'), user('U1-a Repair it')])).toBe(400);
  });

  test('a compacted history finds its turn, but a later turn does not', async () => {
    const turn = (text) => [user(text), assistant('Ok.')];
    const mock = await replaying([[[...turn('U1-a One'), ...turn('U2-a Two'), user('U3-a Three')], 'Third.']]);
    expect(await said(mock, [user('Summary: U1-a and U2-a are done.'), user('U3-a Three')])).toBe('Third.');
    expect(await status(mock, [...turn('A'), ...turn('B'), ...turn('C'), user('U3-a Three')])).toBe(400);
  });

  test("a marker that is recorded never gets another marker's recording", async () => {
    const mock = await replaying([
      ['U1-rain Go', 'Wet'],
      ['U1-sun Go', 'Dry'],
      [[user('U1-sun Go'), ...round('read', 'ok')], 'Still dry'],
    ]);
    expect(await said(mock, 'U1-rain Go')).toBe('Wet');
    expect(await status(mock, [user('U1-rain Go'), ...round('read', 'ok')])).toBe(400);
  });

  test("another provider's recording answers only through a marker, and a plain request shares a stream's", async () => {
    const mock = await replaying([
      ['U1-a Hi', 'Marked'],
      ['Hi', 'Unmarked'],
    ]);
    const viaAnthropic = (text) => post(mock, '/v1/messages', { model: 'm', max_tokens: 9, messages: [user(text)] });
    expect((await viaAnthropic('U1-b Hi')).json.content[0].text).toBe('Marked');
    expect((await viaAnthropic('Hi')).status).toBe(400);
    await ask(mock, 'Hi', { stream: false });
    expect(lastSaid(mock)).toBe('Unmarked');
  });
});

describe('drift', () => {
  const messages = (result = 'ok', head = AGENT) => [head, user('Go'), ...round('read', result)];
  const params = { ...withTools, temperature: 0 };
  const described = [{ type: 'function', function: { name: 'read', description: 'New' } }, ...tools('write')];

  test.each([
    [/^parameters: temperature 0 → 1$/, messages(), { temperature: 1 }],
    [/^model: gpt-test → gpt-next$/, messages(), { model: 'gpt-next' }],
    [/^tools: \+list$/, messages(), { tools: tools('read', 'write', 'list') }],
    [/^tools: a definition changed: recorded ".*object.*", now nothing$/, messages(), { tools: described }],
    [/^system prompt: .*coding.*writing/, messages('ok', system(AGENT.content.replace('coding', 'writing'))), {}],
  ])('is served and named: %s', async (drift, live, changed) => {
    const mock = await replaying([[messages(), 'Done.', params]]);
    expect(await said(mock, live, { ...params, ...changed })).toBe('Done.');
    expect(mock.journal()[0].drift).toEqual([expect.stringMatching(drift)]);
    expect(mock.summary().drift).toHaveLength(1);
  });

  test('a result that is now an error is a miss', async () => {
    const mock = await replaying([[messages(), 'Done.']]);
    expect((await ask(mock, messages('Error: no such file'))).error).toContain(
      'recorded "ok", now "Error: no such file"',
    );
  });

  test('another start put in the mouth of the model is a miss', async () => {
    const mock = await replaying([[[user('List'), assistant('[')], '1]']]);
    expect(await said(mock, [user('List'), assistant('[')])).toBe('1]');
    expect((await ask(mock, [user('List'), assistant('{')])).error).toContain('recorded "[", now "{"');
  });

  test('ids of users, the order of tools, cache hints and billing blocks are none', async () => {
    const request = (id, names, cache_control) => ({
      model: 'm',
      max_tokens: 9,
      metadata: { user_id: id },
      system: [`x-anthropic-billing-header: cch=${id};`, 'Be brief.'].map((text) => ({
        type: 'text',
        text,
        cache_control,
      })),
      tools: names.map((name) => ({ name, input_schema: { type: 'object' }, cache_control })),
      messages: [user(cache_control ? [{ type: 'text', text: 'Hi', cache_control }] : 'Hi')],
    });
    const cassettes = await recordedFrom('Hello', (recorder) =>
      post(recorder, '/v1/messages', request('a1', ['x', 'y'])),
    );
    const mock = await serve({ cassettes });
    await post(mock, '/v1/messages', request('b2', ['y', 'x'], { type: 'ephemeral' }));
    expect(mock.journal()).toMatchObject([{ text: 'Hello', drift: [] }]);
  });

  test.each([
    ['passes a faithful run', ['--strict'], { temperature: 0 }, 0, /1/],
    ['fails on drift', ['--strict'], { temperature: 1 }, 1, /temperature 0 → 1/],
    ['fails on an unused recording', ['--strict'], undefined, 1, /hi\.yaml:\d+/],
    ['is needed for drift to fail a run', [], { temperature: 1 }, 0, /temperature 0 → 1/],
  ])('--strict %s', async (_, flags, live, code, logged) => {
    const server = await serveCli(['replay', await recorded([['Hi', 'Hello', { temperature: 0 }]]), ...flags]);
    if (live) expect(await said(server, 'Hi', live)).toBe('Hello');
    expect(await server.stop()).toMatchObject({ code, stderr: expect.stringMatching(logged) });
  });
});

test('a context tag that is named after recording holds for those recordings', async () => {
  const conversations = (memory) => [
    [user(`Hi <memory>${memory}</memory>`)],
    [user('Sum it'), user(`<memory>${memory}</memory>`)],
    [user(`<memory>${memory}</memory>Plan`), assistant('Planned.'), user('Go on')],
    [user(['Read', '<memory>', memory, '</memory>'].map((text) => ({ type: 'text', text })))],
  ];
  const cassettes = await recorded(conversations('likes tea').map((messages, n) => [messages, `Reply ${n}`]));
  const [named, unnamed] = [await serve({ cassettes, context: 'memory' }), await serve({ cassettes })];
  for (const memory of ['likes tea', 'has a dog'])
    for (const [n, messages] of conversations(memory).entries())
      expect((await ask(named, messages)).said).toBe(`Reply ${n}`);
  expect(named.summary().drift).toEqual([]);
  expect((await ask(named, [user('Bye <memory>likes tea</memory>')])).error).toBeDefined();
  expect((await ask(unnamed, conversations('has a dog')[0])).error).toBeDefined();
});
