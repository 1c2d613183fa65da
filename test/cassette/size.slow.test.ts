import { expect, test } from 'vitest';
import { answering, ask, system, user } from '../support/chat.js';
import { clientNamed } from '../support/clients.js';
import { cassettesIn, folder, record, serve } from '../support/harness.js';

const TURNS = 200;
const INSTRUCTIONS = 'Answer from the handbook, and say so where it is silent. '.repeat(40);

const sentence = (who, turn, length) =>
  `${who} ${turn} says that the parcel left the depot late. `.repeat(30).slice(0, length).trim();

/** Records a chat and replays it. Gives the length of what was said, and of the cassette without its `wire`. */
async function measure(name, length, systemAt) {
  // Gemini's SDK sends each delta back as a part of its own, which is slow and changes nothing here.
  const client = clientNamed(name, name !== 'Gemini');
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
  const { dir, result } = await record(upstream.url, chat);
  const mock = await serve({ cassettes: dir });
  expect(await chat(mock)).toBe(result);
  expect(mock.summary()).toMatchObject({ drift: [], unused: [] });
  const stored = Object.values(cassettesIn(dir))
    .join('')
    .replace(/^wire:\n(?: .*\n)*/gm, '');
  return { said: result.length + INSTRUCTIONS.length, stored: stored.length };
}

const started = Date.now();
const timed = (turn) => `${INSTRUCTIONS}\nIt is ${new Date(started + turn * 1000).toISOString()}.`;

test.each(['OpenAI Chat', 'OpenAI Responses', 'Anthropic', 'Gemini'])(
  'a long chat in %s takes at most twice what was said, though its system prompt holds the time',
  async (name) => {
    const { said, stored } = await measure(name, 1000, timed);
    expect(stored).toBeLessThan(2 * said);
  },
  120_000,
);

test('with short messages, each turn adds little more than its keys', async () => {
  const { said, stored } = await measure('OpenAI Chat', 100, () => INSTRUCTIONS);
  expect((stored - said) / TURNS).toBeLessThan(400);
}, 120_000);

test('a 10 MB prompt leaves the cassette small, and still tells prompts apart', async () => {
  const long = 'Ten megabytes. '.repeat(700_000);
  const { dir } = await record(answering('Read it'), (recorder) => ask(recorder, [system(long), user(`${long}A`)]));
  expect(Object.values(cassettesIn(dir))[0].length).toBeLessThan(10_000);
  const mock = await serve({ cassettes: dir });
  expect((await ask(mock, [system(long), user(`${long}A`)])).said).toBe('Read it');
  expect((await ask(mock, [system(long), user(`${long}B`)])).status).toBe(400);
  expect(mock.summary().drift).toEqual([]);
});
