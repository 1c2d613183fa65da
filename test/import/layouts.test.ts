import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readForeign } from '../../src/import/formats/index.js';
import { ask, frames, user } from '../support/chat.js';
import { cli, exchangesIn, folder, send, serve } from '../support/harness.js';

const BLANK = '**REDACTED**';
const CHAT = 'https://llm.example/v1/chat/completions';
const question = (prompt) => JSON.stringify({ model: 'gpt-test', stream: true, messages: [user(prompt)] });

async function imported(name, content) {
  const cwd = folder({ [name]: content });
  expect(await cli(['import', name, '--out', 'out'], { cwd })).toMatchObject({ code: 0, stderr: '' });
  return join(cwd, 'out');
}

describe("LangChain's lists of requests and responses", () => {
  const binary = (bytes) => `!!binary ${Buffer.from(bytes).toString('base64')}`;
  const lists = (pairs, { uri = BLANK, type = BLANK } = {}) =>
    [
      'requests:',
      ...pairs.map(
        ([sent]) => `- {body: ${binary(sent)}, headers: {authorization: ['${BLANK}']}, method: POST, uri: '${uri}'}`,
      ),
      'responses:',
      ...pairs.map(
        ([, reply]) =>
          `- {body: {string: ${binary(reply)}}, headers: {Content-Type: '${type}', Retry-After: '${BLANK}'}, status: {code: 200}}`,
      ),
    ].join('\n');
  const pairs = [
    [question('One'), frames('First').join('')],
    [question('Two'), gzipSync(frames('Second').join(''))],
  ];

  test.each([
    ['chat.yaml', lists(pairs, { uri: CHAT, type: 'text/event-stream' })],
    ['redacted.yaml.gz', gzipSync(lists(pairs))],
  ])('%s replays', async (name, content) => {
    const mock = await serve({ cassettes: await imported(name, content) });
    const second = await ask(mock, 'Two');
    expect([(await ask(mock, 'One')).said, second.said]).toEqual(['First', 'Second']);
    expect(second.headers['content-type']).toBe('text/event-stream');
    expect(second.headers).not.toHaveProperty('retry-after');
  });

  test.each([
    ['{"object": "response", "output": [{"type": "message"}]}', '/v1/responses'],
    ['event: message_start\ndata: {"type":"message_start","message":{"type":"message"}}\n\n', '/v1/messages'],
    ['{"object":"list","data":[{"object":"embedding"}]}', '/v1/embeddings'],
    ['data: {"candidates": [], "modelVersion": "g-2.5"}\n\n', '/v1beta/models/g-2.5:streamGenerateContent?alt=sse'],
  ])('the redacted URL of %j is %s', (reply, path) => {
    const { exchanges } = readForeign(Buffer.from(lists([['{}', reply]])), 'f');
    expect(exchanges).toMatchObject([{ url: `https://redacted.invalid${path}` }]);
  });

  test('a URL that cannot be told is named, and lists of unequal length are refused', () => {
    expect(readForeign(Buffer.from(lists([['{}', '{}']])), 'f').skipped).toEqual([
      expect.stringMatching(/^f:2: requests\.0 has a redacted URL/),
    ]);
    expect(() => readForeign(Buffer.from('requests: [{}]\nresponses: []'), 'f')).toThrow('as many as the requests');
  });
});

describe('go-vcr', () => {
  const cassette = (request, response) =>
    stringify({ interactions: [{ request, response: { code: 200, ...response } }] });

  test("a stream's duration is spread over its frames", async () => {
    const body = frames('one two three four').join('');
    const response = { body, duration: '2s', headers: { 'Content-Type': ['text/event-stream'] } };
    const dir = await imported('go.yaml', cassette({ method: 'POST', url: CHAT, body: question('Hi') }, response));
    const gaps = exchangesIn(dir)[0]
      .wire.ms.split(' ')
      .map((run) => Number.parseInt(run, 10));
    expect(Math.max(...gaps)).toBeLessThan(500);
    expect(Math.min(...gaps)).toBeGreaterThan(0);
  });

  test.each([
    ['売上.csv', '売上.csv'],
    ['é.csv', 'é.csv'],
    [Buffer.from('売上.csv').toString('latin1'), '売上.csv'],
  ])('a header that holds %s replays as UTF-8', async (written, name) => {
    const response = { body: 'a,b', headers: { 'Content-Disposition': [`attachment; filename="${written}"`] } };
    const dir = await imported('go.yaml', cassette({ method: 'GET', url: 'https://llm.example/file' }, response));
    const { headers } = await send(`${(await serve({ cassettes: dir })).url}/file`, { method: 'GET' });
    expect(Buffer.from(headers['content-disposition'], 'latin1').toString()).toBe(`attachment; filename="${name}"`);
  });
});
