import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ask, system, user } from '../support/chat.js';
import { record, serve } from '../support/harness.js';
import { post, recorded } from './support.js';

const onlyFile = (dir) => join(dir, readdirSync(dir)[0]);

test("a miss says so when the cassette has lost a system prompt's text", async () => {
  const cassettes = await recorded([[[system('Be brief.'), user('Hi')], 'Hello']]);
  const file = onlyFile(cassettes);
  writeFileSync(file, readFileSync(file, 'utf8').replace(/^ {2}system: .*\n/m, ''));
  const { text } = await post(await serve({ cassettes }), '/v1/chat/completions', {
    model: 'm',
    messages: [system('Be very brief.'), user('Hi')],
  });
  expect(text).toContain('the cassette has lost its text');
});

test("a tool's name is redacted, and still matches", async () => {
  const params = { tools: [{ type: 'function', function: { name: 'ask_acme42' } }] };
  const redact = String.raw`acme\d+`;
  const cassettes = await recorded([['Hi', 'Hello', params]], { redact });
  expect(readFileSync(onlyFile(cassettes), 'utf8')).not.toContain('acme42');
  const mock = await serve({ cassettes, redact });
  expect((await ask(mock, 'Hi', params)).said).toBe('Hello');
  expect(mock.summary().drift).toEqual([]);
});

test('no part of an encrypted reasoning item is rebound', async () => {
  const summary = ['One', 'Two'].map((word) => ({ type: 'summary_text', text: `${word} /tmp/job-A/x` }));
  const output = [{ type: 'reasoning', id: 'rs', encrypted_content: 'c2ln', summary }];
  const upstream = (_, response) =>
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ id: 'r', object: 'response', status: 'completed', output }));
  const read = (server, job) => post(server, '/v1/responses', { model: 'm', input: `Read /tmp/${job}/x` });
  const { dir } = await record(upstream, (recorder) => read(recorder, 'job-A'));
  expect((await read(await serve({ cassettes: dir }), 'job-B')).json.output).toEqual(output);
});
