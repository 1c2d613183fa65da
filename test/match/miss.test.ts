import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { ask, assistant, round, system, tools, user } from '../support/chat.js';
import { folder, serve, serveCli } from '../support/harness.js';
import { post, recorded, replaying } from './support.js';

const WRITTEN = 'Write the reply here.';

/** A server that has also the YAML which a miss suggested. */
function withSuggestion(cassettes, message) {
  writeFileSync(join(cassettes, 'suggested.yaml'), message.slice(message.indexOf('\n---\n') + 1));
  return serve({ cassettes });
}

describe('a miss', () => {
  test("gives the position, the nearest recording, the first difference and a command, in the SDK's error and the log", async () => {
    const cassettes = await recorded([
      ['Tell a joke', 'No.'],
      ['Is it warm in Paris?', 'Yes.'],
    ]);
    const server = await serveCli(['replay', cassettes]);
    const client = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'test' });
    const error = await client.chat.completions
      .create({ model: 'gpt-test', messages: [user('Is it warm in Rome?')] })
      .catch((thrown) => thrown);
    expect([error.status, error.headers.get('x-should-retry')]).toEqual([400, 'false']);
    for (const text of [error.message, (await server.stop()).stderr]) {
      expect(text).toContain('no recording answers turn 1 step 0');
      expect(text).toContain('user message 1: recorded "Is it warm in Paris?", now "Is it warm in Rome?"');
      expect(text.replace(/:\d+ /g, ' ')).toContain(
        `mockllm record --missing --upstream http://127.0.0.1 ${cassettes}`,
      );
    }
    const [, file, line] = /Nearest: (.*):(\d+)/.exec(error.message);
    const [document] = readFileSync(file, 'utf8')
      .split('\n')
      .slice(line - 1)
      .join('\n')
      .split('\n---');
    expect(document).toMatch(/^mockllm: 2\n.*^prompt: Is it warm in Paris\?$/ms);
  });

  test('names the step when the words are recorded', async () => {
    const mock = await replaying([['U1-aaa Go', 'Gone.']]);
    const { error } = await ask(mock, [user('U1-bbb Go'), ...round('read', 'ok')]);
    expect(error).toContain('U1-bbb turn 1 step 1');
    expect(error).toContain('it answers step 0, and this request is at step 1');
  });

  test('shows the real difference, not a per-run value before it', async () => {
    const mock = await replaying([['In /tmp/job-A add tests', 'Ok']]);
    expect((await ask(mock, 'In /tmp/job-B add docs')).error).toContain(
      'recorded "In ‹folder› add tests", now "In ‹folder› add docs"',
    );
  });

  test('points at the conversation that this one continues', async () => {
    const mock = await replaying([
      ['Plan a trip to Rome', 'When?'],
      ['And what about the weather', 'Where?'],
    ]);
    const { error } = await ask(mock, [user('Plan a trip to Rome'), assistant('When?'), user('What about May')]);
    expect(error).toMatch(/Nearest: .*plan-a-trip/);
    expect(error).toContain('user message 2');
  });

  test('names the system prompt when only that keeps a marked prompt from being reworded', async () => {
    const mock = await replaying([[[system('Be brief and kind'), user('U1-a Go')], 'Ok']]);
    const { error } = await ask(mock, [system('Be brief and calm'), user('U1-a Run')]);
    expect(error).toMatch(/First difference: .*Go.*Run.*system prompt/);
  });
});

describe('the YAML that a miss suggests answers it', () => {
  const long = (job) => `In /tmp/${job}: ${'lorem ipsum '.repeat(1000)}`;
  const cwd = (job) => [system(`Working directory: /tmp/${job}/repo`), user(`Test /tmp/${job}/repo/a.js`)];

  test.each([
    ['a plain prompt', 'Hi'],
    ['a marked prompt at a later step', [user('U1-a Go'), ...round('read', 'ok')]],
    ['a second turn', [user('One'), assistant('Ok'), user('Two')]],
    ['text that YAML would misread', 'a: "b"\n---\n\t# c\r\nnull'],
    ['no user text', [system('Begin'), ...round('read', 'ok')]],
    ['an image', [user([{ type: 'image_url', image_url: { url: 'data:,cat' } }])]],
    ['a secret', `Use sk-proj-${'a1B2'.repeat(12)} now`],
    ['a long prompt, in the next run', long('job-A'), long('job-B')],
    ['a working folder, in the next run', cwd('job-A'), cwd('job-B')],
  ])('for %s', async (_, messages, next = messages) => {
    const cassettes = folder();
    const { error } = await ask(await serve({ cassettes }), messages);
    const mock = await withSuggestion(cassettes, error);
    expect((await ask(mock, next)).said).toBe(WRITTEN);
    expect((await ask(mock, 'In short, something else')).status).toBe(400);
  });

  test('for a request that is no conversation', async () => {
    const cassettes = folder();
    const embed = (server) => post(server, '/v1/embeddings', { model: 'e', input: 'a' });
    const { json } = await embed(await serve({ cassettes }));
    expect((await embed(await withSuggestion(cassettes, json.error.message))).status).toBe(200);
  });

  test("for a side call, without taking the agent's answer away", async () => {
    const agent = [[system('You are an agent.'), user('U1-a Go')], 'Gone.', { tools: tools('read') }];
    const title = [system('Write a title.'), user('U1-a Go')];
    const cassettes = await recorded([agent]);
    const mock = await withSuggestion(cassettes, (await ask(await serve({ cassettes }), title)).error);
    expect((await ask(mock, title)).said).toBe(WRITTEN);
    expect((await ask(mock, agent[0], agent[2])).said).toBe('Gone.');
  });
});

test('a hand-written reply that names the earlier messages answers only after them', async () => {
  const mock = await serve({
    cassettes: folder({ 'a.yaml': 'earlier: [Delete it]\nprompt: Go on\nreply: Deleted.\n' }),
  });
  const after = (first) => ask(mock, [user(first), assistant('Sure?'), user('Go on')]);
  expect((await after('Delete it')).said).toBe('Deleted.');
  expect((await after('Copy it')).status).toBe(400);
});
