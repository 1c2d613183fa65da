import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { formatExchange } from '../../src/cassette/format.js';
import { quickRead } from '../../src/cassette/quick-read.js';
import { chunk, frames, SSE, user } from '../support/chat.js';
import { editCassettes, exchangesIn, record, send, serve } from '../support/harness.js';

const AWKWARD = [
  ...[
    'a\tb',
    'trailing  \nspaces ',
    'a\rb\r\nc',
    'a\n---\nb',
    '...\n',
    '{{0}} {{noise}} {{{x}}}',
    '$' + '{x}',
    'a\0b',
    'half \ud83d',
    'null',
    '1e3',
    'yes',
  ],
  ...[
    '\n\nleading',
    ' indented\nmore',
    'end\n\n\n',
    `"it's"`,
    '# crc 00000000',
    '<<<<<<< HEAD',
    '\ufeffbom \u2028 \x85 \x7f',
    '- a: b',
    ' ',
    '\\',
    'a: "b" #c',
  ],
];
const text = fc
  .array(
    fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ unit: 'binary', maxLength: 4 }), fc.string({ maxLength: 6 })),
    { minLength: 1, maxLength: 4 },
  )
  .map((parts) => parts.join(''));

/** Records each response under a prompt of its own, and expects the same bytes back, from a CRLF checkout too. */
async function expectExact(responses, path = '/v1/chat/completions') {
  const sendAll = (server) =>
    Promise.all(
      responses.map((_, n) =>
        send(`${server.url}${path}`, { body: { model: 'm', stream: true, messages: [user(`${n}`)] } }),
      ),
    );
  const { dir } = await record(({ body }, response) => {
    const { type = SSE['content-type'], bytes } = responses[body.messages[0].content];
    response.writeHead(200, { 'content-type': type }).end(bytes);
  }, sendAll);
  const exchanges = exchangesIn(dir);
  for (const lineEnd of ['\n', '\r\n']) {
    editCassettes(dir, (cassette) => cassette.replaceAll('\n', lineEnd));
    const replayed = await sendAll(await serve({ cassettes: dir }));
    expect(replayed.map(({ bytes }) => bytes.toString('latin1'))).toEqual(
      responses.map(({ bytes }) => Buffer.from(bytes).toString('latin1')),
    );
  }
  return exchanges.sort((a, b) => a.prompt - b.prompt);
}

describe('record and replay give back', () => {
  test('awkward text, which is stored as the reply', async () => {
    const texts = [...AWKWARD, ...fc.sample(text, { seed: 1, numRuns: 100 })].filter(Boolean);
    const exchanges = await expectExact(texts.map((said) => ({ bytes: frames(said.match(/.{1,3}/gs)).join('') })));
    expect(exchanges.map(({ reply }) => reply[0].text)).toEqual(texts);
  });

  test('any bytes, under any content type, in a known API or not', async () => {
    const piece = fc.oneof(
      fc.uint8Array({ maxLength: 12 }).map((bytes) => Buffer.from(bytes)),
      fc
        .oneof(
          text.map((content) => chunk({ content })),
          fc.json({ maxDepth: 2 }),
          fc.constantFrom('\n', '\n\n', '\r\n\r\n', 'data: ', '[', ',', ']', '{{id}}', ': ping\n\n'),
        )
        .map((part) => Buffer.from(part)),
    );
    const type = fc.constantFrom(
      'text/event-stream',
      'application/json',
      'application/x-ndjson',
      'application/vnd.amazon.eventstream',
      'audio/mpeg',
    );
    const responses = fc.sample(
      fc.record({ type, bytes: fc.array(piece, { maxLength: 8 }).map((parts) => Buffer.concat(parts)) }),
      { seed: 2, numRuns: 150 },
    );
    await expectExact(responses);
    await expectExact(responses, '/unknown');
  });

  test("each provider's way of spelling JSON, with the text still readable", async () => {
    const spellings = [
      String.raw`\u003cb\u003e`,
      String.raw`caf\u00e9 \ud83d\ude00`,
      String.raw`a\/b`,
      String.raw`\u0041\u00E9 é`,
      String.raw`\u000a`,
    ];
    const exchanges = await expectExact(
      spellings.map((spelled) => ({
        bytes: `data: { "x": 1.0, "choices": [ {"delta": {"content": "${spelled}"}} ]  }\r\n\r\n`.repeat(2),
      })),
    );
    expect(exchanges.map(({ reply }) => reply[0].text)).toEqual(
      spellings.map((spelled) => JSON.parse(`"${spelled}${spelled}"`)),
    );
  });

  test('a last chunk with usage and no choices, several choices, a key that occurs twice, and absurd counts', async () => {
    const usage = 'data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":2,"total_tokens":9}}\n\n';
    const second = (content) => chunk({ content }).replace('"index":0', '"index":1');
    const [first] = await expectExact([
      { bytes: chunk({ content: 'a' }) + second('x') + chunk({ content: 'b' }) + second('y') + usage },
      { bytes: 'data: {"choices":[{"delta":{"content":"a","content":"b"}}]}\n\n' },
      { bytes: 'data: {"choices":[],"usage":{"prompt_tokens":-1,"completion_tokens":0.5}}\n\n' },
    ]);
    expect(first).toMatchObject({ reply: [{ text: 'ab' }, { text: 'xy', choice: 1 }], usage: { input: 7, output: 2 } });
  });
});

test('the quick look at a document agrees with the YAML parser, or gives up', () => {
  const head = fc.record({
    earlier: fc.array(text, { maxLength: 2 }),
    prompt: text,
    step: fc.nat(),
    reply: fc.array(fc.record({ text, args: text }), { maxLength: 1 }),
    request: fc.record({ model: text, params: fc.dictionary(text, fc.jsonValue({ maxDepth: 1 })), system: text }),
  });
  let read = 0;
  fc.assert(
    fc.property(head, (exchange) => {
      const yaml = formatExchange(exchange);
      expect(parse(yaml)).toEqual(JSON.parse(JSON.stringify(exchange)));
      const peeked = quickRead(yaml);
      if (peeked) expect(peeked).toEqual(parse(yaml));
      read += peeked ? 1 : 0;
    }),
    { seed: 4, numRuns: 400 },
  );
  expect(read).toBeGreaterThan(80);
});

test('it does so for whatever people type, too', () => {
  const value = fc.constantFrom(
    ...[
      '',
      '|',
      '|-',
      '>',
      'a b',
      'a: b',
      'a #b',
      'a#b',
      "'it''s'",
      "'a' b",
      '"a\\n"',
      '"a" # c',
      '1',
      '007',
      '1.50',
      '1e3',
      '0x1f',
      '-1',
      '~',
      'Null',
      'True',
      'true',
    ],
    ...[
      '.5',
      '.inf',
      '[a]',
      '["a"]',
      '{a: 1}',
      '{"a": 1}',
      '{a: b}',
      '&x y',
      '*x',
      '- a',
      '? a',
      'a:',
      'é',
      '1_000',
      '<<',
    ],
  );
  const line = fc.tuple(
    fc.constantFrom('', '', '  ', '  ', '    ', ' ', '\t'),
    fc.constantFrom('a: ', 'b: ', 'c:', 'd:', '- ', '- e: ', '', '# ', 'null: ', '0.text: '),
    value,
  );
  let read = 0;
  fc.assert(
    fc.property(fc.array(line, { maxLength: 4 }), (lines) => {
      const yaml = lines.map((parts) => `${parts.join('')}\n`).join('');
      const quick = quickRead(yaml);
      if (quick) expect(quick).toEqual(parse(yaml));
      read += quick ? 1 : 0;
    }),
    { seed: 5, numRuns: 30_000 },
  );
  expect(read).toBeGreaterThan(100);
});
