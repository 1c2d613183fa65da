import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeResponse } from '../../src/record/capture.js';
import { readCall } from '../../src/request/call.js';
import { CredentialIndex } from '../../src/secrets/credential-index.js';
import { credentialsOf } from '../../src/secrets/credentials.js';
import { SecretPolicy } from '../../src/secrets/policy.js';
import { bytesOf, conversations, hasCorpus } from '../support/corpus.js';

const { text: redact } = new SecretPolicy([]).redactor;

// The secret in each is between ⟨ and ⟩.
test.each([
  'HOME=/root\nDB_PASSWORD=⟨swordfish⟩\nPORT=1',
  'export STRIPE_SECRET_KEY="⟨abc-def⟩"',
  'GITHUB_TOKEN=⟨0123abcd4567efgh⟩ npm test',
  'PGPASSWORD=⟨p@ss;w0rd!⟩',
  'password=⟨swordfish⟩',
  '\x1b[32mAPI_KEY=⟨abc123⟩\x1b[0m',
  'aws_secret_access_key = ⟨wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY⟩',
  'db:\n  password: ⟨hunter2⟩\n',
  'Server=db;Password=⟨hunter2⟩;Port=1',
  'GET /a?api_key=⟨abc123⟩&page=2',
  'Authorization: Bearer ⟨abc123def456⟩',
  'Got {"user": "ann", "password": "⟨swordfish⟩"} back',
  "{'client_secret': '⟨a-b-c-d⟩'}",
  '{"token":"⟨Zq8vN3xL0pW7rT5yB2mK9cD⟩"}',
  '{"body":"{\\"apiKey\\":\\"⟨abc\\\\\\"def⟩\\"}"}',
  '{"out":"A=1\\nAPI_KEY=⟨abcdef⟩\\nB=2"}',
  '{"api_key":"⟨abc1⟩',
  'amqp://guest:⟨guest⟩@localhost',
])('%j loses its secret, and nothing more the second time', (marked) => {
  const clean = marked.replace(/⟨.*⟩/, '[REDACTED]');
  expect([redact(marked.replace(/[⟨⟩]/g, '')), redact(clean)]).toEqual([clean, clean]);
});

test.each([
  'password = input()',
  'password = input("Password: ")\nprint("ok")',
  'api_key: string',
  'secret_key: Uint8Array;',
  'max_tokens=100',
  'MAX_TOKENS=100000',
  '{"token": "hello", "secret": "banana", "password": null, "api_key": ""}',
  '{"password": "Enter your password", "api_key": {"type": "string"}}',
  '{"nextPageToken": "Zq8vN3xL0pW7rT5yB2mK9cD", "next_token": "Zq8vN3xL0pW7rT5yB2mK9cD"}',
  'OPENAI_API_KEY=your-key-here\nA_API_KEY=<key>\nB_API_KEY=$KEY\nC_API_KEY=sk-...\nDB_PASSWORD=\nD_API_KEY=xxxxxxxx',
  'OpenAI(api_key=os.environ["OPENAI_API_KEY"], password=password, access_token=self.token2)',
  'connect(\n    password=pw,\n    api_key=key\n)',
  'API_KEY=os.getenv("API_KEY")',
  'const apiKey = process.env.OPENAI_API_KEY;',
  'if (password === "" || token == other1) url += "&password=" + pw + "&x"',
  'Forgot your password: click here. The secret: patience.',
  'SORT_KEY=created_at_2024\nSSH_PRIVATE_KEY=/home/ann/.ssh/id_ed25519',
  'postgres://{user}:{password}@host and http://localhost:3000/@ann, or http://host:80?to=ann@b.example',
])('%j is no secret', (text) => {
  expect(redact(text)).toBe(text);
});

test('the index finds just what looking for each credential would', () => {
  const word = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom('a', 'b'), minLength, maxLength, size: 'max' });
  fc.assert(
    fc.property(fc.array(word(8, 11), { maxLength: 60, size: 'max' }), word(0, 80), (credentials, text) => {
      const index = new CredentialIndex();
      for (const credential of credentials) index.add(credential);
      const expected = [...text].flatMap((_, at) => {
        const lengths = credentials.filter((one) => text.startsWith(one, at)).map((one) => one.length);
        return lengths.length > 0 ? [[at, at + Math.max(...lengths)]] : [];
      });
      expect(index.find(text, false)).toEqual(expected);
    }),
    { seed: 5 },
  );
});

test('a policy forgets its oldest credentials, but never those that it started with', () => {
  const policy = new SecretPolicy([], ['lasting-key-1']);
  policy.learn(Array.from({ length: 25_000 }, (_, index) => `tenant-${index}-key`));
  expect(policy.redactor.text('lasting-key-1 tenant-1-key tenant-24999-key')).toBe(
    '[REDACTED] tenant-1-key [REDACTED]',
  );
});

test.runIf(hasCorpus)(
  'redaction changes no text in the corpus',
  () => {
    const policy = new SecretPolicy([]);
    const changed = new Set();
    const search = (text) => {
      for (const [start, end] of policy.redactor.find(text))
        changed.add(text.slice(Math.max(0, start - 30), end).slice(0, 120));
    };
    const visit = (value) => (typeof value === 'string' ? search(value) : Object.values(value ?? {}).forEach(visit));
    for (const { request, response } of conversations.flatMap(({ exchanges }) => exchanges)) {
      const [path, query = ''] = request.path.split('?');
      const { json } = readCall({ ...request, path, query, bytes: bytesOf(request) });
      policy.learn(credentialsOf(request.headers, query, json));
      policy.learnContent(json);
      visit([request.path, json, request.body, response.body]);
      const capture = {
        ...response,
        body: bytesOf(response),
        headersAt: 0,
        chunks: [],
        stop: 'end',
        stoppedAt: 0,
      };
      const { dialect } = readCall({ ...request, path, query, bytes: bytesOf(request) });
      const stored = JSON.stringify(encodeResponse(capture, { dialect, policy }));
      const mark = stored.search(/\[REDACTED\]|ek_REDACTED/);
      if (mark >= 0 && !capture.body.includes('REDACTED')) changed.add(stored.slice(Math.max(0, mark - 60), mark));
    }
    expect([...changed]).toEqual([]);
  },
  60_000,
);
