import { describe, expect, test } from 'vitest';
import { answering, ask, user } from '../support/chat.js';
import { editCassettes, folder, record, send, serve } from '../support/harness.js';

async function edited(edit) {
  const { dir } = await record(answering(['One', ' two', ' three']), (recorder) =>
    ask(recorder, 'Count', { cassette: 'c' }),
  );
  editCassettes(dir, edit);
  return serve({ cassettes: dir });
}

describe('edited text is cut along the old cuts', () => {
  test.each([
    ['Uno dos tres cuatro', ['Uno', ' dos', ' tres cuatro']],
    ['Just', ['Jus', 't']],
    ['ab😀cd', ['ab😀', 'cd']],
    ['1e3', ['1e3']],
  ])('%s', async (text, deltas) => {
    const mock = await edited((cassette) => cassette.replace('One two three', text));
    expect(await ask(mock, 'Count')).toMatchObject({
      deltas,
      ending: 'complete',
      text: expect.stringMatching(/"stop".*\[DONE\]/s),
    });
  });
});

test('an edited prompt is the one that matches', async () => {
  const mock = await edited((cassette) => cassette.replace('prompt: Count', "prompt: 'Count   again'  # reworded"));
  expect((await ask(mock, 'Count   again')).said).toBe('One two three');
  expect((await ask(mock, 'Count')).status).toBe(400);
});

test('an edited ending is the one that is played', async () => {
  const mock = await edited((cassette) => cassette.replace('end: complete', 'end: drop'));
  expect(await ask(mock, 'Count')).toMatchObject({ said: 'One two three', ending: 'dropped' });
});

test.each([
  ['a byte order mark', (text) => `\ufeff${text}`],
  ['old Mac line ends', (text) => text.replaceAll('\n', '\r')],
  ['no last line break', (text) => text.trimEnd()],
  ['empty documents and comments', (text) => `# note\n---\n\n${text}...\n--- # nothing\n`],
  ['a YAML directive', (text) => `%YAML 1.2\n${text}`],
  ['no first separator', (text) => text.slice('---\n'.length)],
  ['quoted numbers', (text) => text.replace('step: 0', 'step: "0"').replace('status: 200', "status: '200'")],
])('a cassette with %s replays the same', async (_, edit) => {
  const mock = await edited(edit);
  expect((await ask(mock, 'Count')).deltas).toEqual(['One', ' two', ' three']);
  expect(mock.failures()).toEqual([]);
});

test.each([
  [
    'an unknown key',
    (text) => text.replace('finish:', 'finsh:'),
    /c\.yaml:\d+: finsh: unknown key \(did you mean "finish"\?\)/,
  ],
  ['a newer format', (text) => text.replace('mockllm: 2', 'mockllm: 9'), /c\.yaml:2: .*format 9 is newer/],
  [
    'a missing shape',
    (text) => text.replace(/"order": "[^"]*"/, '"order": "0 17"'),
    /c\.yaml:\d+: wire\.order: there is no shape 17/,
  ],
  [
    'an absurd order',
    (text) => text.replace(/"order": "[^"]*"/, '"order": "1x99999999999"'),
    /wire\.order: more than 1000000 frames/,
  ],
  [
    'an order that would fill memory',
    (text) => text.replace(/"order": "[^"]*"/, '"order": "1x999999"'),
    /wire\.order: the reply would be over 128 MB/,
  ],
  ['absurd cuts', (text) => text.replace(/"0\.text": "[^"]*"/, '"0.text": "1x99999999999"'), /wire\.cuts: more than/],
  ['an unknown hole', (text) => text.replace('{{finish}}', '{{fin}}'), /\{\{fin\}\} is not a hole/],
  [
    'a header that would split the response',
    (text) => text.replace('content-type: text/event-stream', 'x: "a\\r\\nb: c"'),
    /cannot be sent in a header/,
  ],
  ['bad indentation', (text) => text.replace('  api:', '     api:'), /c\.yaml:\d+: /],
])('a cassette with %s is named with its line, and fails the run', async (_, edit, problem) => {
  const mock = await edited(edit);
  expect(mock.summary().problems).toEqual([expect.stringMatching(problem)]);
  expect((await ask(mock, 'Count')).error).toMatch(problem);
});

const bomb = [...Array(9).keys()].map((n) => `  k${n + 1}: &k${n + 1} [${`*k${n}, `.repeat(9)}*k${n}]`).join('\n');

test.each([
  ['an alias bomb', `prompt: Hi\nraw:\n  k0: &k0 x\n${bomb}\n`, /alias/i],
  [
    'deep nesting',
    `prompt: Hi\nraw: ${'['.repeat(100_000)}${']'.repeat(100_000)}\n`,
    /bad\.yaml:\d+: .*(nest|stack|deep)/i,
  ],
  ['deep nesting by dashes', `prompt: Hi\nraw:\n${'- '.repeat(1e6)}a\n`, /nests more than 200/],
  ['another encoding', Buffer.from('prompt: Hi\nreply: café\n', 'latin1'), /bad\.yaml:1: not UTF-8/],
  ['a list of exchanges', '- prompt: Hi\n  reply: Hello\n', /put "---" between exchanges/],
  ['no reply', 'prompt: Hi\n', /nothing to answer with/],
  [
    'two kinds in one block',
    'prompt: Hi\nreply:\n  - text: a\n    tool: b\n',
    /bad\.yaml:3: reply\.0: a block is one of/,
  ],
])('a file with %s is refused, and the others are served', async (_, content, problem) => {
  const mock = await serve({ cassettes: folder({ 'bad.yaml': content, 'good.yaml': 'prompt: Hi\nreply: Hello\n' }) });
  expect(mock.summary().problems).toEqual([expect.stringMatching(problem)]);
  expect((await ask(mock, 'Hi')).said).toBe('Hello');
});

test('among more edited recordings than are checked at start-up, each still answers, and a broken one says so', async () => {
  const mock = await edited((cassette) => {
    const copies = [...Array(300).keys()].map((n) => cassette.replace('prompt: Count', `prompt: Q${n}`));
    const moved = `${cassette.replace('prompt: Count\n', '')}prompt: Moved\n`;
    return [...copies, moved, cassette.replace('finish:', 'finish: [')].join('');
  });
  expect([(await ask(mock, 'Q299')).said, (await ask(mock, 'Moved')).said]).toEqual(['One two three', 'One two three']);
  expect((await ask(mock, 'Count')).error).toMatch(/c\.yaml:\d{4,}: /);
  expect(mock.summary().problems).toHaveLength(1);
});

test('a new process takes back thinking as it has been edited, and no longer as it was', async () => {
  const upstream = await serve();
  upstream.script('U1-think', [
    [
      { reasoning: 'As recorded', signature: 'c2ln' },
      { tool: 'look', id: 't1' },
    ],
    'Done',
  ]);
  const step = ({ url }, thinking) => {
    const round = [
      {
        role: 'assistant',
        content: [
          { type: 'thinking', thinking, signature: 'c2ln' },
          { type: 'tool_use', id: 't1', name: 'look', input: {} },
        ],
      },
      user([{ type: 'tool_result', tool_use_id: 't1', content: 'Seen' }]),
    ];
    return send(`${url}/v1/messages`, {
      body: { model: 'm', messages: [user('U1-think'), ...(thinking ? round : [])] },
    });
  };
  const { dir } = await record(upstream.url, async (recorder) => [
    await step(recorder),
    await step(recorder, 'As recorded'),
  ]);
  editCassettes(dir, (text) => text.replace('As recorded', 'As edited'));
  const mock = await serve({ cassettes: dir });
  expect([(await step(mock, 'As edited')).status, (await step(mock, 'As recorded')).status]).toEqual([200, 400]);
});
