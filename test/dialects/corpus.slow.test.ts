import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { parseJson } from '../../src/base/json.js';
import { lazy } from '../../src/base/lazy.js';
import { dialectFor } from '../../src/protocols/index.js';
import { textThroughSdk } from '../support/clients.js';
import { bytesOf, conversations, hasCorpus, inParallel, sendRequest } from '../support/corpus.js';
import { cassettesIn, folder, provider, record, serve } from '../support/harness.js';

const dir = mkdtempSync(join(tmpdir(), 'mockllm-corpus-'));
afterAll(() => rmSync(dir, { recursive: true }));

/** Each accepted exchange that is a conversation. It is recorded in a cassette of its own. */
const exchanges = conversations
  .flatMap((conversation) => conversation.exchanges)
  .flatMap((exchange) => {
    const { request, response } = exchange;
    const body = response.status === 200 && request.body?.startsWith('{') && JSON.parse(request.body);
    const [path, query = ''] = request.path.split('?');
    const dialect = body && dialectFor(path, body);
    return dialect
      ? { ...exchange, body, dialect, api: dialect.api, stream: dialect.read(body, { path, query }).stream }
      : [];
  })
  .map((exchange, index) => ({ ...exchange, index }));

const documents = new Map();
const isComplete = ({ index }) => (documents.get(index).end ?? 'complete') === 'complete';
const streams = () => exchanges.filter((exchange) => exchange.stream && isComplete(exchange));

/** The same request with the other stream flag. */
function flipped({ request, body, stream, api }) {
  if (api === 'gemini') {
    const method = stream ? ':generateContent' : ':streamGenerateContent?alt=sse';
    return { path: request.path.replace(/(:|%3A)\w+(\?.*)?$/, method) };
  }
  if (api.startsWith('bedrock')) {
    const suffix = api === 'bedrock-converse' ? '-stream' : '-with-response-stream';
    return { path: stream ? request.path.replace(suffix, '') : request.path + suffix };
  }
  return { body: JSON.stringify({ ...body, stream: !stream }) };
}

/** What an official accumulator makes of a stream's bytes. Its `fetch` is given them, and opens no socket. */
function accumulate({ api }, bytes) {
  const fetch = async () => new Response(bytes, { headers: { 'content-type': 'text/event-stream' } });
  const options = { apiKey: 'dummy', baseURL: 'http://127.0.0.1:9', fetch, logLevel: 'off' };
  const request = { model: 'm', messages: [], max_tokens: 1 };
  if (api === 'openai-chat') return new OpenAI(options).chat.completions.stream(request).finalChatCompletion();
  if (api === 'openai-responses') return new OpenAI(options).responses.stream({ model: 'm' }).finalResponse();
  return new Anthropic(options).beta.messages.stream(request).finalMessage();
}

const hasAccumulator = ({ api }) => /^(openai-(chat|responses)|anthropic|vertex-anthropic)/.test(api);

/** A body without what is null or empty, and without the keys that an SDK adds. */
const essence = (body) =>
  JSON.parse(JSON.stringify(body), (key, value) =>
    value === null || value.length === 0 || /^(parsed\w*|output_parsed|output_text|obfuscation)$/.test(key)
      ? undefined
      : value,
  );

/** What OpenAI defines of a completion. Of any other key, its accumulator keeps only the last piece. */
const completion = ({ id, model, usage, choices }) => ({
  id,
  model,
  usage,
  choices: choices.map(({ index, finish_reason, logprobs, message: { role, content, refusal, tool_calls } }) => ({
    ...{ index, finish_reason, logprobs: logprobs?.content, role, content, refusal },
    calls: tool_calls?.map((call) => [call.id, call.function?.name, call.function?.arguments]),
  })),
});

const comparable = ({ api }, body) => essence(api === 'openai-chat' ? completion(body) : body);
const textOf = (blocks = []) => blocks.map((block) => (block.choice ? '' : (block.text ?? ''))).join('');

/** Fills `dir` and `documents` once, for whichever test runs first. */
const recordAll = lazy(async () => {
  const upstream = await provider(({ headers }, response) => {
    const recorded = exchanges[headers['x-corpus']].response;
    response.writeHead(200, recorded.headers).end(bytesOf(recorded));
  });
  const sendAll = (recorder) =>
    inParallel(exchanges, (exchange) =>
      sendRequest(recorder, exchange.index, exchange, { headers: { 'x-corpus': exchange.index } }),
    );
  await record(upstream.url, sendAll, { cassettes: dir });
  for (const [name, text] of Object.entries(cassettesIn(dir)))
    documents.set(Number.parseInt(name.slice(1), 10), parse(text));
});

describe.skipIf(!hasCorpus)('real provider traffic', { timeout: 180_000 }, () => {
  beforeEach(() => recordAll(), 180_000);

  test('is recorded', () => {
    expect(documents.size).toBe(exchanges.length);
  });

  test('a stream as a plain body, and a body as a stream, agree with the SDK’s own accumulator', async () => {
    const mock = await serve({ cassettes: dir });
    const tally = { streams: 0, bodies: 0, unreadable: [] };
    await inParallel(exchanges.filter(hasAccumulator).filter(isComplete), async (exchange) => {
      const { index, stream, response } = exchange;
      const got = await sendRequest(mock, index, exchange, flipped(exchange));
      const [events, body] = stream ? [bytesOf(response), got.text] : [got.bytes, response.body];
      const official = await accumulate(exchange, events).catch(
        (error) => void tally.unreadable.push(`${exchange.host}: ${error.message}`),
      );
      // Mistral sends content as a list, which OpenAI's accumulator joins as if it were text.
      if (!official || JSON.stringify(official).includes('[object Object]')) return;
      const expected = JSON.parse(body);
      // A stream has usage only where it is asked for, and the accumulator lets a later null erase it.
      if (exchange.api === 'openai-chat' && !official.usage) expected.usage = undefined;
      official.choices?.[0].message.tool_calls?.forEach((call, at) => {
        // The accumulator makes up an id where the provider gave none.
        expected.choices[0].message.tool_calls[at].id ||= call.id;
      });
      expect
        .soft(comparable(exchange, official), `${index} from ${exchange.host}`)
        .toEqual(comparable(exchange, expected));
      tally[stream ? 'streams' : 'bodies']++;
    });
    console.info(tally);
    expect(tally.streams).toBeGreaterThan(400);
    expect(tally.unreadable).toEqual(['api.groq.com: missing role for choice 0']);
  });

  test('in every dialect, the other stream flag gets the same reply', async () => {
    const mock = await serve({ cassettes: dir });
    await inParallel(exchanges.filter(isComplete), (exchange) =>
      sendRequest(mock, exchange.index, exchange, flipped(exchange)),
    );
    const entries = mock.journal();
    expect(entries.length).toBeGreaterThan(1000);
    for (const { cassette, api, source, text, reasoning, toolCalls, finish } of entries) {
      const { reply = [], ...recorded } = documents.get(Number(cassette.slice(1)));
      const blocks = reply.filter((block) => !block.choice);
      const parsed = (args) => parseJson(args || '{}') ?? args;
      expect
        .soft(
          { source, text, reasoning, finish, calls: toolCalls.map(({ name, args }) => [name, parsed(args)]) },
          `${cassette} ${api}`,
        )
        .toEqual({
          source: 'recording',
          text: blocks.map((block) => block.text ?? block.refusal ?? '').join(''),
          reasoning: blocks.map((block) => block.reasoning ?? '').join(''),
          finish: recorded.finish ?? finish,
          calls: blocks.filter((block) => block.tool).map(({ tool, args }) => [tool, parsed(args)]),
        });
    }
  });

  test.each([
    ['longer', (text) => `Edited "🌍"\n${text} and more`],
    ['shorter', (text) => `é${text.length}`],
  ])('a stream’s text, made %s, comes out of its SDK as edited', async (_, edit) => {
    const edited = streams().flatMap((exchange) => {
      const document = structuredClone(documents.get(exchange.index));
      const blocks = document.reply?.filter((block) => block.text) ?? [];
      for (const block of blocks) block.text = edit(block.text);
      return blocks.length > 0 ? { exchange, document } : [];
    });
    const mock = await serve({
      cassettes: folder(
        Object.fromEntries(edited.map(({ exchange, document }) => [`c${exchange.index}.yaml`, stringify(document)])),
      ),
    });
    const other = [];
    await inParallel(edited, async ({ exchange, document }) => {
      const original = await textThroughSdk(exchange.api, { ...exchange.response, bytes: bytesOf(exchange.response) });
      if (original !== textOf(documents.get(exchange.index).reply)) return void other.push(exchange);
      const text = await textThroughSdk(exchange.api, await sendRequest(mock, exchange.index, exchange));
      expect.soft(text, `${exchange.index} from ${exchange.host}`).toBe(textOf(document.reply));
    });
    // No SDK reads the rest: Bedrock's other models, Gemini's JSON array, and some compatible providers.
    for (const exchange of other) await sendRequest(mock, exchange.index, exchange);
    const sent = mock.journal();
    for (const { exchange, document } of edited)
      expect(sent.find(({ cassette }) => cassette === `c${exchange.index}`).text).toBe(textOf(document.reply));
    const checked = edited.length - other.length;
    console.info(`${checked} of ${edited.length} streams with text are read by an official SDK.`);
    expect(checked / edited.length).toBeGreaterThan(0.9);
    expect(sent.filter(({ converted }) => converted)).toEqual([]);
  });

  const latest = (list, role) => list.findLast((message) => message.role === role);
  const blocksOf = (message) => (Array.isArray(message?.content) ? message.content : []);
  const thoughtOf = (block) => (block.type === 'thinking' ? block : block.reasoningContent?.reasoningText);
  const isCall = (block) => block.type === 'tool_use' || block.toolUse;
  const isResult = (block) => block.type === 'tool_result' || block.toolResult;
  const isOutput = (item) => item.type === 'function_call_output';
  const trim = (text) => text.slice(0, -4);
  const alter = (holder, key, change) => holder && Object.assign(holder, { [key]: change(holder[key]) });
  const remove = (list, test) => list.some(test) && list.splice(list.findLastIndex(test), 1);
  const signedThought = ({ messages }) =>
    blocksOf(latest(messages, 'assistant'))
      .map(thoughtOf)
      .find((thought) => thought?.signature);
  const inRound = ({ messages }) => blocksOf(messages.at(-1)).some(isResult) && blocksOf(messages.at(-2)).some(isCall);
  const thinksInRound = (body) => inRound(body) && signedThought(body) && body.thinking?.type !== 'disabled';
  const signedCall = ({ contents }) =>
    contents.at(-1).parts.some((part) => part.functionResponse) &&
    contents.at(-2).parts.find((part) => part.functionCall && part.thoughtSignature?.length > 60);
  const MESSAGES = /anthropic|converse/;

  /** Each edit breaks one rule in a request, and gives a false value where it does not apply. */
  const BREAKS = [
    ['a trimmed signature', MESSAGES, (body) => alter(signedThought(body), 'signature', trim)],
    [
      'changed whitespace in thinking',
      MESSAGES,
      (body) => {
        const thought = signedThought(body);
        const key = thought?.type ? 'thinking' : 'text';
        // Anthropic ignores text in a block that it sent with none.
        return thought?.[key] && alter(thought, key, (text) => `${text} `);
      },
    ],
    [
      'thinking after its call',
      MESSAGES,
      (body) =>
        thinksInRound(body) && body.messages.at(-2).content.push(...remove(body.messages.at(-2).content, thoughtOf)),
    ],
    ['a missing result', MESSAGES, (body) => inRound(body) && remove(body.messages.at(-1).content, isResult)],
    [
      'a late result',
      MESSAGES,
      (body) =>
        inRound(body) && body.messages.splice(-1, 0, { role: 'user', content: [{ type: 'text', text: 'Wait' }] }),
    ],
    ['a result without its call', MESSAGES, (body) => inRound(body) && remove(body.messages.at(-2).content, isCall)],
    ['a missing tool message', /chat/, ({ messages }) => remove(messages, ({ role }) => role === 'tool')],
    [
      'a late tool message',
      /chat/,
      ({ messages }) => messages.at(-1).role === 'tool' && messages.splice(-1, 0, { role: 'user', content: 'Wait' }),
    ],
    [
      'a tool message without its call',
      /chat/,
      ({ messages }) => alter(latest(messages, 'tool'), 'tool_call_id', trim),
    ],
    [
      'a missing output',
      /responses/,
      ({ input }) =>
        Array.isArray(input) && input.some((item) => item.type === 'function_call') && remove(input, isOutput),
    ],
    [
      'an output without its call',
      /responses/,
      (body) =>
        Array.isArray(body.input) &&
        !body.previous_response_id &&
        !body.conversation &&
        remove(body.input, (item) => item.type === 'function_call'),
    ],
    [
      'a missing function response',
      /gemini/,
      ({ contents }) => remove(contents.at(-1).parts, (part) => part.functionResponse),
    ],
    ['a trimmed thought signature', /gemini/, (body) => alter(signedCall(body), 'thoughtSignature', trim)],
    [
      'a dropped thought signature',
      /gemini/,
      (body, path) => /gemini-3/.test(path) && signedCall(body) && delete signedCall(body).thoughtSignature,
    ],
  ];

  test('dropped thinking is served with a warning', async () => {
    const mock = await serve({ cassettes: dir });
    for (const exchange of exchanges.filter(({ api, body }) => MESSAGES.test(api) && thinksInRound(body))) {
      const body = structuredClone(exchange.body);
      const reply = body.messages.at(-2);
      reply.content = reply.content.filter((block) => !thoughtOf(block));
      await sendRequest(mock, exchange.index, exchange, { body: JSON.stringify(body) });
    }
    expect(mock.journal().length).toBeGreaterThan(0);
    for (const entry of mock.journal())
      expect(entry).toMatchObject({ status: 200, warnings: [expect.stringContaining('thinking off')] });
  });

  test.each(BREAKS)('%s is refused by a server that never served the step before', async (_, apis, edit) => {
    const mock = await serve({ cassettes: dir });
    let broken = 0;
    await inParallel(exchanges, async (exchange) => {
      if (
        !apis.test(exchange.api) ||
        documents.get(exchange.index).request.broke?.some((rule) => /^[a-z]+-[a-z]+$/.test(rule))
      )
        return;
      const body = structuredClone(exchange.body);
      if (!edit(body, exchange.request.path)) return;
      const { status, text } = await sendRequest(mock, exchange.index, exchange, { body: JSON.stringify(body) });
      expect
        .soft(`${status} ${text.slice(0, 300)}`, `${exchange.index} ${exchange.request.path}`)
        .toMatch(/^400 (?!.*mockllm).*(messages\.\[?\d|input\[\d|contents\[\d)/);
      broken++;
    });
    expect(broken).toBeGreaterThan(0);
  });
});
