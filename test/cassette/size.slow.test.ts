import { expect, test } from 'vitest';
import { clientNamed } from '../support/clients.js';
import { cassettesIn, folder, record, serve } from '../support/harness.js';

const TURNS = 200;
const INSTRUCTIONS = 'Answer from the handbook, and say so where it is silent. '.repeat(40);

const sentence = (who, turn, length) =>
  `${who} ${turn} says that the parcel left the depot late. `.repeat(30).slice(0, length).trim();

/** Records a chat and replays it. Gives the length of what was said, and of the cassette without its `wire`. */
async function measure(name, length, systemAt) {
  const client = clientNamed(name);
  const replies = Array.from({ length: TURNS }, (_, turn) => sentence('Bot', turn, length));
  const queue = replies.map((reply) => `---\nqueue: true\nreply: ${reply}\n`).join('');
  const upstream = await serve({ cassettes: folder({ 'queue.yaml': queue }) });
  const chat = async (server) => {
    const history = [];
    for (let turn = 0; turn < TURNS; turn++) {
      history.push(sentence('Ann', turn, length));
      history.push(await client.ask(server, history, { system: systemAt(turn), tools: ['search', 'track', 'refund'] }));
    }
    return history.map((message) => message.text ?? message).join('');
  };
  const t0 = Date.now();
  const { dir, result } = await record(upstream.url, chat);
  const t1 = Date.now();
  const mock = await serve({ cassettes: dir });
  expect(await chat(mock)).toBe(result);
  expect(mock.summary()).toMatchObject({ drift: [], unused: [] });
  const stored = Object.values(cassettesIn(dir)).join('').replace(/^wire:\n(?: .*\n)*/gm, '');
  require('node:fs').appendFileSync('/tmp/store.size', `${name} ${length} ${systemAt(0) !== systemAt(1)} ratio ${(stored.length / (result.length + INSTRUCTIONS.length)).toFixed(2)} per-turn ${Math.round((stored.length - result.length - INSTRUCTIONS.length) / TURNS)} file ${Object.values(cassettesIn(dir)).join('').length} rec ${t1 - t0} replay ${Date.now() - t1}\n`);
  return { said: result.length + INSTRUCTIONS.length, stored: stored.length };
}

const fixed = () => INSTRUCTIONS;
const started = Date.now();
const timed = (turn) => `${INSTRUCTIONS}\nIt is ${new Date(started + turn * 1000).toISOString()}.`;

test.each([
  ['OpenAI Chat', 'the same', fixed],
  ['OpenAI Chat', 'the time in its', timed],
  ['OpenAI Responses', 'the time in its', timed],
  ['Anthropic', 'the time in its', timed],
  ['Gemini', 'the time in its', timed],
])('a long chat in %s, with %s system prompt, takes at most twice what was said', async (name, _, systemAt) => {
  const { said, stored } = await measure(name, 1000, systemAt);
  expect(stored).toBeLessThan(2 * said);
}, 120_000);

test('with short messages, each turn adds little more than its keys', async () => {
  const { said, stored } = await measure('OpenAI Chat', 100, fixed);
  expect((stored - said) / TURNS).toBeLessThan(400);
}, 120_000);
