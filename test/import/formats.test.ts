import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { brotliCompressSync, deflateRawSync, deflateSync, gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { MockllmError } from '../../src/base/errors.js';
import { type ForeignExchange, readForeign } from '../../src/import/formats/index.js';

const ADDRESS = 'https://llm.example/v1/chat';
const REPLY = Buffer.from('{"text":"Olá"}');
const GZIPPED = gzipSync(REPLY);
const BINARY = Buffer.from([0, 0xff, 0xfe, 1]);

function only(content: string | object): ForeignExchange {
  const { exchanges } = readForeign(Buffer.from(typeof content === 'string' ? content : JSON.stringify(content)), 'f');
  expect(exchanges).toHaveLength(1);
  return exchanges[0] as ForeignExchange;
}

function vcrpy(response: string, request = 'body: null'): string {
  const indented = (lines: string): string => lines.replaceAll('\n', '\n    ');
  return `interactions:
- request:
    method: POST
    uri: ${ADDRESS}
    ${indented(request)}
  response:
    status: {code: 200, message: OK}
    ${indented(response)}
version: 1
`;
}

function ruby(body: string, uri = ADDRESS): string {
  return `---
http_interactions:
- request:
    method: post
    uri: ${uri}
    body: {encoding: US-ASCII, string: ''}
  response:
    status: {code: 200, message: OK}
    headers:
      !binary "WC1JZA==":
      - !binary "Nw=="
    body:
      ${body}
  recorded_at: Tue, 04 Mar 2025 05:06:07 GMT
`;
}

function go(duration: string): string {
  return `---
version: 2
interactions:
    - id: 0
      request:
        url: ${ADDRESS}
        method: GET
      response:
        body: |+
            data: 1

        headers:
            Vary: [Origin, Referer]
        status: 429 Too Many Requests
        code: 429
        duration: ${duration}
`;
}

function harEntry(content: object, extra: object = {}, encoding = 'gzip'): object {
  return {
    startedDateTime: '2025-03-04T05:06:07.000Z',
    time: 900,
    timings: { blocked: 100, wait: 500, receive: 300 },
    request: { method: 'POST', url: ADDRESS, headers: [{ name: ':path', value: '/' }], postData: { text: 'hi' } },
    response: { status: 200, headers: [{ name: 'Content-Encoding', value: encoding }], content },
    ...extra,
  };
}

const har = (...entries: object[]): object => ({ log: { entries } });
const nock = (entry: object): object => [
  { scope: 'https://llm.example:443', method: 'POST', path: '/v1/chat', status: 200, ...entry },
];

describe('vcrpy', () => {
  it('gives the request and the response, dated by its header', () => {
    const response = `headers:\n  Date: ['Tue, 04 Mar 2025 05:06:07 GMT']\nbody:\n  string: '${REPLY}'`;
    expect(only(vcrpy(response, 'body: hi\nheaders:\n  X-Id:\n  - !!binary |\n    Nw=='))).toEqual({
      method: 'POST',
      url: ADDRESS,
      requestHeaders: { 'x-id': '7' },
      requestBody: Buffer.from('hi'),
      status: 200,
      headers: { date: 'Tue, 04 Mar 2025 05:06:07 GMT' },
      body: REPLY,
      recordedAt: new Date('2025-03-04T05:06:07Z'),
    });
  });

  it.each([
    ['binary', 'body: !!binary |\n  aGk=', 'hi'],
    ['a Python 2 string', "body: !!python/unicode 'hi'", 'hi'],
    ['a BytesIO', 'body: !!python/object/new:_io.BytesIO\n  state: !!python/tuple\n  - !!binary aGk=\n  - 0', 'hi'],
    ['an iterator', 'body: !!python/object/apply:builtins.iter\n  args:\n  - [h, !!binary aQ==]\n  state: 0', 'hi'],
    ['a mapping', 'body: {a: 1}', '{"a":1}'],
    ['null', 'body: null', ''],
  ])('reads a request body that is %s', (_name, request, expected) => {
    expect(String(only(vcrpy('body: {string: x}', request)).requestBody)).toBe(expected);
  });

  it("reads aiohttp's header names", () => {
    const response = 'headers:\n  ? !!python/object/new:multidict._multidict.istr\n  - X-Id\n  : a';
    expect(only(vcrpy(response)).headers).toEqual({ 'x-id': 'a' });
  });

  it('reads the httpx form, in JSON', () => {
    const response = { status_code: 201, content: String(REPLY), headers: { 'content-encoding': 'gzip' } };
    const { status, headers, body } = only({ interactions: [{ request: { method: 'GET', uri: ADDRESS }, response }] });
    expect({ status, headers, body }).toEqual({ status: 201, headers: {}, body: REPLY });
  });

  it('reads parsed_body with the types that PyYAML meant', () => {
    const { body } = only(
      vcrpy('parsed_body: {n: y, id: 12e3, zip: 089, seed: 18446744073709551615, p: 1.0e-07, z: null}'),
    );
    expect(String(body)).toBe('{"n":"y","id":"12e3","zip":"089","seed":18446744073709551615,"p":1e-7,"z":null}');
  });
});

describe('Ruby VCR', () => {
  it.each([
    ['text', `string: '${REPLY}'`, REPLY],
    ['binary', `string: !binary |-\n        ${BINARY.toString('base64')}`, BINARY],
    ['exact bytes', `base64_string: |\n        ${BINARY.toString('base64')}`, BINARY],
    ['quoted by an old libyaml', "string: ! 'hi\n\n'", Buffer.from('hi\n')],
  ])('reads a body that is %s', (_name, written, body) => {
    expect(only(ruby(written))).toMatchObject({
      method: 'POST',
      headers: { 'x-id': '7' },
      body,
      recordedAt: new Date('2025-03-04T05:06:07Z'),
    });
  });

  it.each(['"<BASE>/v1/chat"', 'https://<RESOURCE>.example/v1/chat'])(
    'keeps the path of the filtered URL %s',
    (uri) => {
      expect(only(ruby('string: x', uri)).url).toBe('https://redacted.invalid/v1/chat');
    },
  );

  it('reads a compressed cassette', () => {
    expect(readForeign(deflateSync(ruby('string: x')), 'f').exchanges).toEqual([only(ruby('string: x'))]);
  });
});

describe('go-vcr', () => {
  it('keeps the blank line that ends a stream', () => {
    expect(only(go('1s'))).toMatchObject({
      status: 429,
      headers: { vary: 'Origin, Referer' },
      requestBody: Buffer.alloc(0),
      body: Buffer.from('data: 1\n\n'),
    });
  });

  it.each([
    ['1m2.5s', 62_500],
    ['250ms', 250],
    ['500µs', 0.5],
    ['2000000', 2],
    ['0s', undefined],
    ['""', undefined],
  ])('reads the duration %s', (duration, totalMs) => {
    expect(only(go(duration)).totalMs).toBe(totalMs);
  });
});

describe('HAR', () => {
  const chunks = (encoding: BufferEncoding): string =>
    JSON.stringify([GZIPPED.subarray(0, 10), GZIPPED.subarray(10)].map((chunk) => chunk.toString(encoding)));

  it("reads a browser's entry, whose body is already decompressed", () => {
    expect(only(har(harEntry({ text: String(REPLY), mimeType: 'application/json' })))).toEqual({
      method: 'POST',
      url: ADDRESS,
      requestHeaders: {},
      requestBody: Buffer.from('hi'),
      status: 200,
      headers: { 'content-type': 'application/json' },
      body: REPLY,
      recordedAt: new Date('2025-03-04T05:06:07Z'),
      waitMs: 500,
      totalMs: 800,
    });
  });

  it.each([
    ['base64 chunks', { encoding: 'base64', text: chunks('base64') }, GZIPPED],
    ['hex chunks', { text: chunks('hex') }, GZIPPED],
    ['base64', { encoding: 'base64', text: BINARY.toString('base64') }, BINARY],
    ['hex', { _isBinary: true, text: BINARY.toString('hex') }, BINARY],
  ])("reads Polly's %s", (_name, content, body) => {
    const exchange = only(har(harEntry(content, { _order: 0 })));
    expect([exchange.body, exchange.waitMs, exchange.totalMs]).toEqual([body, undefined, 900]);
  });

  it('rebuilds a form from its fields', () => {
    const request = { method: 'POST', url: ADDRESS, postData: { params: [{ name: 'q', value: 'a b' }] } };
    expect(String(only(har(harEntry({}, { request }))).requestBody)).toBe('q=a+b');
  });

  it('lists the entries that hold nothing to replay', () => {
    const archive = har(
      harEntry({}, { response: { status: 0 } }),
      harEntry({}, { request: { url: 'wss://llm.example/' } }),
      harEntry({ size: 5 }),
    );
    expect(readForeign(Buffer.from(JSON.stringify(archive)), 'f')).toEqual({
      format: 'har',
      exchanges: [],
      skipped: [
        'f:1: log.entries.0 has no response',
        'f:1: log.entries.1 is not an HTTP request',
        'f:1: log.entries.2 was saved without its response body',
      ],
    });
  });
});

describe('nock-back', () => {
  it.each([
    ['JSON', { response: { text: 'Olá' } }, REPLY],
    ['a JSON list', { response: ['ab'] }, Buffer.from('["ab"]')],
    ['text that looks like hex', { response: 'cafe', rawHeaders: ['Content-Type', 'text/plain'] }, Buffer.from('cafe')],
    ['binary', { response: BINARY.toString('hex'), responseIsBinary: true }, BINARY],
    ['compressed', { response: [GZIPPED.toString('hex')], rawHeaders: { 'content-encoding': 'gzip' } }, GZIPPED],
  ])('reads a response that is %s', (_name, entry, body) => {
    expect(only(nock(entry))).toMatchObject({ url: ADDRESS, body });
  });

  it('reads a binary upload, which nock does not flag', () => {
    expect(only(nock({ body: BINARY.toString('hex') })).requestBody).toEqual(BINARY);
  });
});

describe('content-encoding', () => {
  const encodingOf = (body: Buffer, claimed: string): string | undefined => {
    const content = { encoding: 'base64', text: body.toString('base64'), mimeType: 'application/json' };
    return only(har(harEntry(content, {}, claimed))).headers['content-encoding'];
  };

  it.each([
    ['gzip', GZIPPED],
    ['br', brotliCompressSync(REPLY)],
    ['br', brotliCompressSync(Buffer.alloc(2_000_000))],
    ['deflate', deflateSync(REPLY)],
    ['deflate', deflateRawSync(REPLY)],
    ['zstd', Buffer.from('28b52ffd2000010000', 'hex')],
  ])('%s stays only on a body that is encoded so (%#)', (coding, body) => {
    expect(encodingOf(body, coding)).toBe(coding);
    for (const plain of [REPLY, Buffer.from('3 words'), Buffer.alloc(0)])
      expect(encodingOf(plain, coding)).toBeUndefined();
  });

  it('is restored on JSON that is still gzipped', () => {
    expect(encodingOf(GZIPPED, '')).toBe('gzip');
  });
});

describe('any file', () => {
  it.each([go('1s'), JSON.stringify(nock({ response: 'hi' }), null, 2)])(
    'reads the same with a BOM and CRLF (%#)',
    (file) => {
      expect(only(`\ufeff${file.replaceAll('\n', '\r\n')}`)).toEqual(only(file));
    },
  );

  const bomb = Array.from({ length: 30 }, (_, level) => `a${level + 1}: &a${level + 1} [${`*a${level},`.repeat(9)}]`);

  it.each([
    ['empty', '', /^f: not a vcrpy, Ruby VCR, go-vcr, HAR or nock-back file$/],
    ['some other JSON', '[{"name":"x"}]', /^f: not a vcrpy/],
    ['binary', BINARY, /^f: not a cassette: it is not UTF-8 text$/],
    ['a cut-off archive', GZIPPED.subarray(0, 15), /^f: cannot decompress it: .+$/],
    ['broken JSON', '{\n"log": {\n"entries" []}}', /^f:3: not valid JSON: colon expected$/],
    ['endlessly nested JSON', '['.repeat(200_000), /^f: its JSON is nested too deeply$/],
    ['broken YAML', 'interactions:\n- a: 1\n\tb: 2\n', /^f:3: not a valid YAML cassette: .+$/],
    ['two documents', 'a: 1\n---\nb: 2\n', /^f:2: not a valid YAML cassette: it holds more than one document$/],
    ['broken base64', vcrpy('body: {string: !!binary "a?"}'), /^f:8: .+ not base64$/],
    ['an alias bomb', `a0: &a0 x\n${bomb.join('\n')}`, /^f: not a valid YAML cassette: Excessive alias count.+$/],
    ['a body inside itself', vcrpy('parsed_body: &a [*a]'), /^f:8: .+parsed_body must be nested at most 200 deep$/],
    ['without a status', go('1s').replace('code:', 'x:'), /^f:9: interactions\.0\.response\.code is missing$/],
    [
      'without a host',
      ruby('string: x', '/v1'),
      /^f:5: http_interactions\.0\.request\.uri must be an http or https URL$/,
    ],
    [
      'wrong in a JSON field',
      JSON.stringify(nock({ status: 'OK' }), null, 2),
      /^f:6: 0\.status must be an HTTP status code$/,
    ],
  ])('is refused in one line when it is %s', (_name, content, message) => {
    const read = (): unknown => readForeign(Buffer.from(content), 'f');
    expect(read).toThrow(MockllmError);
    expect(read).toThrow(message);
  });
});

describe("other projects' cassettes", () => {
  const corpus = new URL('../../../shared/corpus/foreign/', import.meta.url);

  /** Whether a body is whole, by the framing that its content type names. */
  function isWhole(body: Buffer, type: string): boolean {
    if (type.includes('amazon.eventstream')) {
      let end = 0;
      while (end < body.length) end += body.readUInt32BE(end) || body.length + 1;
      return end === body.length;
    }
    if (type.includes('event-stream')) return /^(?:event|data):.*\r?\n\r?\n$/s.test(String(body));
    const documents = type.includes('ndjson') ? String(body).trim().split('\n') : [String(body)];
    return documents.every((document) => typeof JSON.parse(document) === 'object');
  }

  it.for([
    ['vcrpy', 'vcrpy'],
    ['vcrpy-parsed-body', 'vcrpy'],
    ['ruby-vcr', 'ruby-vcr'],
    ['go-vcr', 'go-vcr'],
    ['polly-har', 'har'],
    ['nock-back', 'nock-back'],
  ] as const)('in %s give whole bodies', ([folder, expected], { skip }) => {
    skip(!existsSync(corpus), '../shared/corpus is absent');
    expect.hasAssertions();
    for (const name of readdirSync(new URL(folder, corpus))) {
      const { format, exchanges, skipped } = readForeign(readFileSync(new URL(`${folder}/${name}`, corpus)), name);
      expect([format, skipped, exchanges.length > 0], name).toEqual([expected, [], true]);
      for (const { requestBody, headers, body } of exchanges) {
        expect(isWhole(requestBody, 'application/json'), name).toBe(true);
        const plain = headers['content-encoding'] ? gunzipSync(body) : body;
        expect(isWhole(plain, headers['content-type'] ?? ''), name).toBe(true);
      }
    }
  });
});
