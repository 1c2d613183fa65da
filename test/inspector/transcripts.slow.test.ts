import { expect as see } from '@playwright/test';
import { expect, test } from 'vitest';
import { answering, ask, round, SSE, user } from '../support/chat.js';
import { cli, editCassettes, folder, record, send } from '../support/harness.js';
import { inspected, retimed, useBrowser } from './browser.js';

const open = useBrowser();
const sayings = (page) => page.locator('.saying');
const CIPHERTEXT = 'Zm9vYmFy'.repeat(40);

test('reasoning that a Responses tool loop sends back is named, with or without a summary', async () => {
  const { mock } = await inspected({ fallback: 'Done', conformance: false });
  const input = [
    user('Plan a trip'),
    { type: 'reasoning', id: 'rs_1', summary: [{ type: 'summary_text', text: 'Check trains.' }] },
    { type: 'web_search_call', id: 'ws_1', status: 'completed', action: { type: 'search', query: 'night trains' } },
    { type: 'reasoning', id: 'rs_2', summary: [], encrypted_content: CIPHERTEXT },
    { type: 'function_call', call_id: 'c1', name: 'book', arguments: '' },
    { type: 'function_call_output', call_id: 'c1', output: '' },
  ];
  await send(`${mock.url}/v1/responses`, { body: { model: 'm', input } });
  await see(sayings(await open(`${mock.inspectorUrl}#/traffic/1`))).toHaveText([
    'userPlan a trip',
    'reasoningCheck trains.',
    /^tool call.*web_search.*night trains/,
    'reasoningOnly the provider can read it',
    'tool callbookNo arguments',
    'tool resultbookNothing returned',
    'modelDone',
  ]);
});

test("Anthropic's server tools are calls and results: in a reply, sent back, and in the cassette", async () => {
  const found = { type: 'web_search_result', title: 'Tides today', encrypted_content: CIPHERTEXT };
  const content = [
    { type: 'text', text: 'Searching.' },
    { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'high tide' } },
    { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [found] },
    { type: 'text', text: 'At noon.' },
  ];
  const events = [
    { type: 'message_start', message: { id: 'msg_1', type: 'message', role: 'assistant', content: [] } },
    ...content.flatMap((content_block, index) => [
      { type: 'content_block_start', index, content_block },
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_stop' },
  ];
  const stream = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  const messages = [user('When is high tide?'), { role: 'assistant', content }, user('And tomorrow?')];
  const call = ({ url }) => send(`${url}/v1/messages`, { body: { model: 'm', max_tokens: 9, stream: true, messages } });
  const { dir } = await record((_, response) => response.writeHead(200, SSE).end(stream), call);
  const { mock } = await inspected({ cassettes: dir });
  await call(mock);

  const page = await open(`${mock.inspectorUrl}#/traffic/1`);
  const search = [/^tool call.*web_search.*high tide/, /^tool result.*web_search.*Tides today/];
  const reply = [/Searching/, ...search, /At noon/];
  await see(sayings(page)).toHaveText([/high tide\?/, ...reply, /tomorrow/, ...reply]);
  await page.getByRole('link', { name: /\.yaml/ }).click();
  await see(sayings(page)).toHaveText([/high tide\?/, /Searching.At noon/, ...search, /tomorrow/, ...reply]);
  await see(page.getByRole('tabpanel')).not.toContainText(/attachment|Zm9v/);
});

test('each result is with its call, whatever order they came in', async () => {
  const [[paris, warm], [oslo, cold]] = [
    round('weather', '24 degrees', 'a', { city: 'Paris' }),
    round('weather', '3 degrees', 'b', { city: 'Oslo' }),
  ];
  const messages = [user('Compare'), { ...paris, tool_calls: [...paris.tool_calls, ...oslo.tool_calls] }, cold, warm];
  const { dir } = await record(answering('Go south.'), (recorder) => ask(recorder, messages));
  const { mock } = await inspected({ cassettes: dir });
  await ask(mock, messages);
  const page = await open(`${mock.inspectorUrl}#/traffic/1`);
  const paired = [/Compare/, /Paris/, /24 degrees/, /Oslo/, /3 degrees/, /south/];
  await see(sayings(page)).toHaveText(paired);
  await page.getByRole('link', { name: /\.yaml/ }).click();
  await see(page.getByRole('tab', { name: 'YAML' })).toBeVisible();
  await see(sayings(page)).toHaveText(paired);
  expect((await cli(['show', dir])).stdout).toMatch(/Paris"} → 24 degrees\n.*Oslo"} → 3 degrees/);
});

test('a request that continues a reply by its id is shown with the whole conversation', async () => {
  const { mock } = await inspected();
  const calls = ['Paris', 'Oslo'].map((city) => ({ tool: 'weather', args: { city } }));
  mock.script('U1-chain', [{ reply: calls }, { tool: 'book', args: { to: 'Paris' } }, 'Booked.']);
  const step = async (body) =>
    JSON.parse((await send(`${mock.url}/v1/responses`, { body: { model: 'm', ...body } })).text);
  const answer = ({ id, output }, ...results) => {
    const input = output.map(({ call_id }, at) => ({ type: 'function_call_output', call_id, output: results[at] }));
    return step({ previous_response_id: id, input: input.reverse() });
  };
  await answer(await answer(await step({ input: 'U1-chain go' }), 'warm', 'cold'), 'seat 12');
  await see(sayings(await open(`${mock.inspectorUrl}#/traffic/3`))).toHaveText([
    /U1-chain go/,
    /Paris/,
    'tool resultweatherwarm',
    /Oslo/,
    'tool resultweathercold',
    /book/,
    'tool resultbookseat 12',
    /Booked/,
  ]);
});

test('a reply in a file, an error and a raw body are shown', async () => {
  const cassettes = folder({
    'long.txt': 'The text in the file',
    'a.yaml': [
      'prompt: Filed\nfile: long.txt',
      'prompt: Failed\nerror: { status: 429, message: Slow down }',
      'http: GET /v1/stock\nraw: { left: 7 }',
    ].join('\n---\n'),
  });
  await record(answering(503), (recorder) => ask(recorder, 'Recorded'), { cassettes });
  const { mock } = await inspected({ cassettes });
  const page = await open(`${mock.inspectorUrl}#/cassettes`);
  const shown = { Filed: 'The text in the file', Failed: '429: Slow down', stock: '"left": 7', Recorded: 'error 503' };
  for (const [name, text] of Object.entries(shown)) {
    await page.getByRole('option', { name }).click();
    await see(page.getByRole('tabpanel')).toContainText(text);
  }
});

test('a reply of more than 5,000 frames plays to its end', { timeout: 30_000 }, async () => {
  const words = Array.from({ length: 6000 }, (_, n) => ` w${n}`);
  const { dir } = await record(answering(words), (recorder) => ask(recorder, 'Long'));
  editCassettes(dir, retimed(`0 ${'1 '.repeat(6000)}0 0`));
  const { mock } = await inspected({ cassettes: dir });
  const page = await open('about:blank');
  await page.clock.install();
  await page.goto(`${mock.inspectorUrl}#/cassettes`);
  await page.getByRole('option').click();
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.getByRole('button', { name: 'Play at recorded pace' }).click();
  await page.clock.runFor(100);
  await page.clock.fastForward(5450);
  await see(page.locator('.by-model .text')).toHaveText(/w5000 .* w55\d\d$/);
});

/** The words of an element, in the order in which they are drawn from left to right. */
const drawn = (locator, words) =>
  locator.evaluate((element, words) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const lefts = new Map();
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      for (const word of words.filter((one) => node.data.includes(one) && !lefts.has(one))) {
        const range = new Range();
        range.setStart(node, node.data.indexOf(word));
        range.setEnd(node, node.data.indexOf(word) + word.length);
        lefts.set(word, range.getBoundingClientRect().left);
      }
    }
    return [...lefts.keys()].sort((a, b) => lefts.get(a) - lefts.get(b));
  }, words);

test('Arabic with a Latin word runs from right to left, and differs by whole words', async () => {
  const words = ['Python', 'لغة', 'SQL', 'سهلة', 'جدا'];
  const { dir } = await record(answering('Yes'), (recorder) => ask(recorder, words.join(' ').replace('سهلة', 'صعبة')));
  const { mock } = await inspected({ cassettes: dir });
  await ask(mock, words.join(' '));
  const page = await open(`${mock.inspectorUrl}#/traffic/1`, { viewport: { width: 1600, height: 800 } });
  await see(page.locator('ins')).toHaveText(['سهلة']);
  const expected = words.toReversed();
  for (const place of ['h2', '.line.turn', 'td.added', '.callout bdi >> nth=-1'])
    expect(await drawn(page.locator(place), words), place).toEqual(expected);
  await page.getByRole('tab', { name: 'Transcript' }).click();
  expect(await drawn(page.locator('.by-user'), words)).toEqual(expected);
});

test('no excerpt ends or starts in part of an emoji', async () => {
  const family = '👩‍👩‍👧';
  const text = (pad, word) => `${'x'.repeat(pad)}${family.repeat(200)} ${word} ${family.repeat(200)}`;
  const { dir } = await record(answering('Yes'), (recorder) => ask(recorder, text(0, 'before')));
  const { mock } = await inspected({ cassettes: dir });
  for (const pad of [0, 1, 2]) await ask(mock, text(pad, 'after'));
  const page = await open(mock.inspectorUrl);
  for (const view of ['', '/1/difference', '/2/difference', '/3/transcript']) {
    await page.goto(`${mock.inspectorUrl}#/traffic${view}`);
    await see(page.getByRole('main')).toContainText(view ? `#${view[1]} at` : 'need a look');
    const shown = await page.locator('#app').textContent();
    expect(shown).toContain(family);
    expect(shown.replaceAll(family, '').match(/.{0,20}(\u200d|[\p{Cs}\ufffd👩👧])/u)?.[0], view).toBeUndefined();
  }
});

test('a long prompt that differs at its end shows that end, stored whole or not', async () => {
  const prompt = (lines, last) =>
    `${Array.from({ length: lines }, (_, n) => `Clause ${n} holds.`).join('\n')}\nSign in ${last}`;
  for (const lines of [500, 7000]) {
    const { dir } = await record(answering('Yes'), (recorder) => ask(recorder, prompt(lines, 'Rome')));
    const { mock } = await inspected({ cassettes: dir });
    await ask(mock, prompt(lines, 'Oslo'));
    const page = await open(`${mock.inspectorUrl}#/traffic/1`);
    await see(page.locator('ins').last()).toHaveText(/Oslo$/);
    await see(page.locator('.difference')).toContainText(lines === 500 ? 'Sign in Rome' : 'keeps only its start');
    await see(page.locator('.difference')).not.toContainText(/[\da-f]{12}/);
  }
});

test('at 400 px each side of a difference has the width of the screen, and the list is a tap away', async () => {
  const { dir } = await record(answering('At 06:59.'), (recorder) => ask(recorder, 'Find the first train to Lyon'));
  const { mock } = await inspected({ cassettes: dir });
  await ask(mock, 'Find the last train to Lyon');
  const page = await open(mock.inspectorUrl, { viewport: { width: 400, height: 800 } });
  await page.getByRole('option').click();
  for (const side of ['td.removed', 'td.added'])
    expect((await page.locator(side).boundingBox()).width).toBeGreaterThan(340);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(400);
  await page.getByRole('link', { name: 'Back to the list' }).click();
  await see(page.getByRole('option')).toBeVisible();
});
