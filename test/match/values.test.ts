import { homedir } from 'node:os';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ask, assistant, round, system, user } from '../support/chat.js';
import { record, send, serve } from '../support/harness.js';
import { post, recorded, recordedFrom, replaying, setClock } from './support.js';

const WINDOWS = String.raw`C:\Users\Ann Lee\AppData\Local\Temp\job-a1B2c3`;
const [ID_A, ID_B, ID_C] = ['a', 'b', 'c'].map((digit) => `${digit.repeat(8)}-1111-4222-8333-444455556666`);
const said = async (...request) => (await ask(...request)).said;

describe('a value in the prompt is rebound in the reply, across deltas', () => {
  test.each([
    ['a Linux temp folder', '/tmp/job-A/x.txt', '/tmp/job-B/x.txt'],
    ['from macOS to Linux', '/private/var/folders/x1/ab_c0000gn/T/job-A/x.txt', '/tmp/job-B/x.txt'],
    ['from Windows to Linux', String.raw`${WINDOWS}\src\x.txt`, '/tmp/job-B/src/x.txt'],
    ['on Windows', String.raw`${WINDOWS}\x.txt`, String.raw`D:\a\_temp\job-B\x.txt`],
    ['a pytest folder', '/tmp/pytest-of-ann/pytest-3/test_a0/x', '/tmp/pytest-of-ci/pytest-41/test_a0/x'],
    ['a hidden temp folder', '/tmp/.tmpAb3xYz/x', '/tmp/.tmpq9Rst1/x'],
    ['a temp file', '/tmp/tmpk3j9x2ab.txt', '/tmp/tmpp7w1zq_d.txt'],
    ['a file URL', 'file:///tmp/job-A/x', 'file:///tmp/job-B/x'],
    ['a UUID', ID_A, ID_B],
    ['two UUIDs that swap', `${ID_A} ${ID_B}`, `${ID_B} ${ID_A}`],
    ['a loopback port', 'http://localhost:3000/a', 'http://localhost:49152/a'],
  ])('%s', async (_, before, after) => {
    const mock = await replaying([[`Open ${before} now`, `Opened ${before}.`]]);
    expect(await said(mock, `Open ${after} now`)).toBe(`Opened ${after}.`);
    expect(mock.journal()[0].rebindings).not.toEqual([]);
  });
});

test.each([
  ['a file in a temp folder', '/tmp/job-A/a.txt', '/tmp/job-B/b.txt'],
  ['a file in the temp root', '/tmp/a.txt', '/tmp/b.txt'],
  ['a folder elsewhere', '/srv/one/x', '/srv/two/x'],
  ['a folder called tmp', '/srv/tmp/one', '/srv/tmp/two'],
  ['the port of another host', 'db:5432', 'db:3306'],
  ['one UUID twice, or two', `${ID_A} ${ID_A}`, `${ID_B} ${ID_C}`],
  ['a date that is not today', '2019-05-06', '2019-05-07'],
  ["a marker's number", 'U1-aaa', 'U2-aaa'],
])('this is content, so a change is a miss: %s', async (_, before, after) => {
  const mock = await replaying([[`Open ${before}`, 'Opened.']]);
  expect((await ask(mock, `Open ${after}`)).status).toBe(400);
});

describe('folders', () => {
  const readAt = async (mock, messages) => JSON.parse((await ask(mock, messages)).args);

  test('a Windows path inside JSON arguments stays valid JSON, either way', async () => {
    const mock = await replaying([
      [`Read in ${WINDOWS}`, { tool: 'read', args: { path: String.raw`${WINDOWS}\notes\new.txt`, text: 'a\nb' } }],
      ['List /tmp/job-A', { tool: 'list', args: { path: '/tmp/job-A' } }],
    ]);
    expect(await readAt(mock, 'Read in /tmp/job-B')).toEqual({ path: '/tmp/job-B/notes/new.txt', text: 'a\nb' });
    expect(await readAt(mock, String.raw`Read in C:\Temp\b`)).toMatchObject({
      path: String.raw`C:\Temp\b\notes\new.txt`,
    });
    expect(await readAt(mock, `List ${WINDOWS}`)).toEqual({ path: WINDOWS });
  });

  test('the working folder that an agent declares is rebound, also with dashes for slashes', async () => {
    const at = (cwd) => [system(`You are an agent.\nWorking directory: ${cwd}`), user(`Test ${cwd}/a.js`)];
    const mock = await replaying([
      [at('/home/ann/app'), 'See /home/ann/app/a.js, not /home/ann/app-2; log: -home-ann-app'],
    ]);
    expect(await said(mock, at('/builds/42'))).toBe('See /builds/42/a.js, not /home/ann/app-2; log: -builds-42');
    expect(mock.summary().drift).toEqual([]);
  });

  test("an agent's own folders that are named after the project are no drift", async () => {
    const at = (cwd, ...names) => [
      system(`Working directory: ${cwd}\nNotes: ${names.map((name) => `~/.agent/tmp/${name}/a.md`)}`),
      user('Go'),
    ];
    const mock = await replaying([[at('/srv/My_App', 'my-app', '-srv-My-App'), 'Wrote ~/.agent/tmp/my-app/a.md']]);
    expect(await said(mock, at('/ci/build', 'build', '-ci-build'))).toBe('Wrote ~/.agent/tmp/build/a.md');
    expect(mock.summary().drift).toEqual([]);
  });

  test('the temp folder around a working folder is rebound too', async () => {
    const at = (job) => [user(`<environment_context><cwd>/tmp/${job}/repo</cwd></environment_context>Go`)];
    const mock = await replaying([[at('job-A'), 'Wrote /tmp/job-A/out.txt']]);
    expect(await said(mock, at('job-B'))).toBe('Wrote /tmp/job-B/out.txt');
  });

  test.each([
    ['HOME', '/home/ann', '/Users/bob', '.rc', '.rc'],
    ['TMPDIR', '/scratch/t', '/mnt/fast', 'job-A/x', 'job-B/x'],
  ])('a folder under another %s is rebound', async (name, before, after, belowBefore, belowAfter) => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const cassettes = await recorded([]);
    vi.stubEnv(name, before);
    await recorded([[`Edit ${before}/${belowBefore}`, `Edited ${before}/${belowBefore}`]], { cassettes });
    vi.stubEnv(name, after);
    expect(await said(await serve({ cassettes }), `Edit ${after}/${belowAfter}`)).toBe(`Edited ${after}/${belowAfter}`);
  });

  test('a fixed path that happened to be the home folder still matches itself', async () => {
    const path = `${homedir()}/.rc`;
    const cassettes = await recorded([[`U1-aaa Edit ${path}`, `A1-aaa ${path}`]]);
    const mock = await serve({ cassettes, var: { home: '/home/other' } });
    expect(await said(mock, `U1-bbb Edit ${path}`)).toBe(`A1-bbb ${path}`);
  });

  test('a value that only a tool result held is rebound in later replies', async () => {
    const made = (id, port) => [
      user('Start'),
      ...round('run', `job ${id} on 127.0.0.1:${port}`),
      assistant('Ok'),
      user('Stop'),
    ];
    const mock = await replaying([[made(ID_A, 4001), { tool: 'stop', args: { id: ID_A, port: 4001, after: 4001 } }]]);
    expect(await readAt(mock, made(ID_B, 4002))).toEqual({ id: ID_B, port: 4002, after: 4001 });
  });

  test('results of parallel calls may come back in another order', async () => {
    const made = (one, two, order) => {
      const [[first, firstResult], [second, secondResult]] = [round('new', one, 'c1'), round('new', two, 'c2')];
      const calls = { ...first, tool_calls: [...first.tool_calls, ...second.tool_calls] };
      return [user('Make two'), calls, ...order([firstResult, secondResult])];
    };
    const mock = await replaying([[made(ID_A, ID_B, (results) => results), `First: ${ID_A}`]]);
    expect(
      await said(
        mock,
        made(ID_C, ID_A, (results) => results.reverse()),
      ),
    ).toBe(`First: ${ID_C}`);
  });

  test("a folder that only a tool's description or an earlier call names is rebound", async () => {
    const offer = (job) => ({
      tools: [{ type: 'function', function: { name: 'ls', description: `Lists /tmp/${job}` } }],
    });
    const resumed = (job) => [user('Go on'), ...round('ls', 'ok', 'c1', { path: `/tmp/${job}` })];
    const mock = await replaying([
      ['List', 'In /tmp/job-A', offer('job-A')],
      [resumed('job-A'), 'Saw /tmp/job-A'],
    ]);
    expect(await said(mock, 'List', offer('job-B'))).toBe('In /tmp/job-B');
    expect(await said(mock, resumed('job-B'))).toBe('Saw /tmp/job-B');
    expect(mock.summary().drift).toEqual([]);
  });

  test('a longer folder name may push a prompt past the size at which it is stored whole', async () => {
    const prompt = (job) => `In /tmp/${job} ${'x'.repeat(7980)}`;
    const mock = await replaying([[prompt('a'), 'Short']]);
    expect(await said(mock, prompt('a-much-longer-name'))).toBe('Short');
  });
});

describe('the clock', () => {
  async function replayedLater(before, reply, after) {
    setClock('2031-03-04T10:15:30');
    const cassettes = await recorded([[before(), reply]]);
    setClock('2031-11-20T16:40:05');
    return ask(await serve({ cassettes }), (after ?? before)());
  }

  test.each([
    ['ISO', () => new Date().toISOString()],
    ['toString', () => new Date().toString()],
    ['toUTCString', () => new Date().toUTCString()],
    ['en-US', () => new Date().toLocaleString('en-US')],
    ['en-GB', () => new Date().toLocaleString('en-GB')],
    ['a full date', () => new Date().toLocaleDateString('en-US', { dateStyle: 'full' })],
    ['Unix time', () => `${Date.now()}`],
  ])('today and now may be spelled as %s', async (_, stamp) => {
    expect((await replayedLater(() => `It is ${stamp()}. Hello`, 'Hi')).said).toBe('Hi');
  });

  test('the output of date(1) and another zone offset are per-run values', async () => {
    const before = () => 'Tue Mar  4 10:15:30 UTC 2031, or 2031-03-04T10:15:30+01:00';
    const after = () => 'Thu Nov 20 16:40:05 UTC 2031, or 2031-11-20T16:40:05-08:00';
    expect((await replayedLater(before, 'Hi', after)).said).toBe('Hi');
  });

  test('today is rebound in any spelling, and other dates stay', async () => {
    const prompt = (now) => () => [system(`Now: ${now}`), user('Date?')];
    const reply = 'Tuesday, March 4, 2031 at 10:15, not 2031-03-05';
    const { said } = await replayedLater(prompt('2031-03-04 10:15:30'), reply, prompt('2031-11-20 16:40:05'));
    expect(said).toBe('Thursday, November 20, 2031 at 16:40, not 2031-03-05');
  });

  test('a fixed date that was today when it was recorded stays as it is', async () => {
    const prompt = (nonce, today) => () => [system(`Today: ${today}`), user(`U1-${nonce} Book 2031-03-04`)];
    const { said } = await replayedLater(prompt('a', '2031-03-04'), 'Booked 2031-03-04', prompt('b', '2031-11-20'));
    expect(said).toBe('Booked 2031-03-04');
  });

  test('a run that began just before midnight keeps its date', async () => {
    setClock('2031-03-04T10:00:00');
    const cassettes = await recorded([['Today is 2031-03-04', 'Hi']]);
    setClock('2031-11-21T00:00:20');
    expect(await said(await serve({ cassettes }), 'Today is 2031-11-20')).toBe('Hi');
  });

  test("an appointment's time is content", async () => {
    const { status } = await replayedLater(
      () => 'Meet 2031-03-04 at 19:00',
      'Ok',
      () => 'Meet 2031-11-20 at 20:00',
    );
    expect(status).toBe(400);
  });
});

describe('markers and options', () => {
  test("a marker's suffix is rebound only in tokens shaped like a marker", async () => {
    const mock = await replaying([['U1-weather Hi', 'A1-weather: the weather, U1-weather, A1-weathers']]);
    expect(await said(mock, 'U1-k3j9 Hi')).toBe('A1-k3j9: the weather, U1-k3j9, A1-weathers');
    expect(mock.journal()[0].rebindings).toEqual([{ kind: 'marker', from: 'weather', to: 'k3j9' }]);
  });

  test('each turn may have a suffix of its own, or all may share one', async () => {
    const turns = (one, two) => [user(`U1-${one} One`), assistant('Ok'), user(`U2-${two} Two`)];
    const mock = await replaying([[turns('aaa', 'bbb'), 'A1-aaa A2-bbb']]);
    expect(await said(mock, turns('ccc', 'ddd'))).toBe('A1-ccc A2-ddd');
    expect(await said(mock, turns('eee', 'eee'))).toBe('A1-eee A2-eee');
  });

  test('a marker at the end of a very long prompt is rebound', async () => {
    const prompt = (nonce) => `${'lorem '.repeat(3000)}U1-${nonce}`;
    expect(await said(await replaying([[prompt('aaa'), 'A1-aaa']]), prompt('bbb'))).toBe('A1-bbb');
  });

  test('--marker names another pattern', async () => {
    const mock = await replaying([['[case:a1b2] Hi', 'Done [case:a1b2]']], { marker: String.raw`\[case:\w+\]` });
    expect(await said(mock, '[case:z9y8] Hi')).toBe('Done [case:z9y8]');
    expect(mock.journal()[0].marker).toBe('[case:z9y8]');
  });

  test('--var masks and rebinds a whole word', async () => {
    const cassettes = await recorded([['Greet ann', 'Hi ann, planning?']], { var: ['user=ann'] });
    expect(await said(await serve({ cassettes, var: ['user=bob'] }), 'Greet bob')).toBe('Hi bob, planning?');
  });

  test('a --mask added after recording applies to both sides', async () => {
    const at = (order, build) => [system(`You run build ${build}.`), user(`Ship ord_${order}`)];
    const cassettes = await recorded([[at('111', 77), 'Shipped ord_111 from 77']]);
    const mock = await serve({ cassettes, mask: [String.raw`ord_\d+`, String.raw`build (\d+)`] });
    expect(await said(mock, at('222', 78))).toBe('Shipped ord_222 from 78');
    expect(mock.summary().drift).toEqual([]);
  });

  test('a --redact added after recording applies to both sides', async () => {
    const mock = await serve({ cassettes: await recorded([['Use pin-111', 'Ok']]), redact: String.raw`pin-\d+` });
    expect(await said(mock, 'Use pin-111')).toBe('Ok');
    expect(await said(mock, 'Use pin-222')).toBe('Ok');
  });
});

describe('every part of a reply', () => {
  const prompt = (job) => `Read /tmp/${job}`;
  const reply = (signing) => [
    { reasoning: ['Think /tm', 'p/job', '-A/x'], ...signing },
    { text: ['See /tmp/j', 'ob-A/x'] },
    { tool: 'read', args: ['{"path":"/tmp/jo', 'b-A/x"}'] },
  ];
  const responses = (job, stream) => [
    '/v1/responses',
    { model: 'm', stream, instructions: `In /tmp/${job}`, input: prompt(job) },
  ];
  const gemini = (method) => (job) => [
    `/v1beta/models/m:${method}`,
    { contents: [{ role: 'user', parts: [{ text: prompt(job) }] }] },
  ];
  const anthropic = (job) => [
    '/v1/messages',
    { model: 'm', max_tokens: 9, stream: true, messages: [user(prompt(job))] },
  ];

  async function replayed(request, blocks) {
    const call = (server, job) => send(server.url + request(job)[0], { body: request(job)[1] });
    const mock = await serve({ cassettes: await recordedFrom(blocks, (recorder) => call(recorder, 'job-A')) });
    const { text } = await call(mock, 'job-B22');
    return { wire: text, ...mock.journal()[0] };
  }

  test.each([
    ['Chat', (job) => ['/v1/chat/completions', { model: 'm', stream: true, messages: [user(prompt(job))] }]],
    ['a Responses stream and its snapshots', (job) => responses(job, true)],
    ['a plain Responses body', (job) => responses(job, false)],
    ['a Gemini event stream', gemini('streamGenerateContent?alt=sse')],
    ['a Gemini array', gemini('streamGenerateContent')],
    ['a plain Gemini body', gemini('generateContent')],
  ])('is rebound in %s', async (_, request) => {
    const { wire, text, reasoning, toolCalls } = await replayed(request, reply());
    expect(wire).not.toContain('job-A');
    expect([reasoning, text, JSON.parse(toolCalls[0].args).path]).toEqual(
      ['Think ', 'See ', ''].map((lead) => `${lead}/tmp/job-B22/x`),
    );
  });

  test.each([
    ['signed', anthropic, { signature: 'c2ln' }],
    ['encrypted', (job) => responses(job, true), { encrypted: 'c2ln' }],
  ])('but %s reasoning is left alone', async (_, request, signing) => {
    const { wire, text, reasoning } = await replayed(request, reply(signing));
    expect([reasoning, text]).toEqual(['Think /tmp/job-A/x', 'See /tmp/job-B22/x']);
    expect(wire).toContain('"c2ln"');
  });

  test('is rebound in an API that no dialect reads', async () => {
    const echo = ({ bytes }, response) => response.writeHead(200, { 'content-type': 'application/json' }).end(bytes);
    const { dir } = await record(echo, (recorder) => post(recorder, '/v1/jobs', { id: ID_A, note: 'U1-aaa' }));
    const { json } = await post(await serve({ cassettes: dir }), '/v1/jobs', { note: 'U1-bbb', id: ID_B });
    expect(json).toEqual({ id: ID_B, note: 'U1-bbb' });
  });
});
