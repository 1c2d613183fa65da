import { expect, test } from 'vitest';
import { ask, round, system, user } from '../support/chat.js';
import { record, send, serve } from '../support/harness.js';
import { recorded, setClock } from './support.js';

const [THEN, NOW] = ['2031-03-04T09:00:42', '2031-11-20T14:35:11'];

/** Records at one time and replays at another. Gives what is said; there must be no drift. */
async function later(before, reply, after = before, params = undefined) {
  setClock(THEN);
  const cassettes = await recorded([[before, reply, params]]);
  setClock(NOW);
  const mock = await serve({ cassettes });
  const { said } = await ask(mock, after, params);
  expect(mock.summary().drift).toEqual([]);
  return said;
}

const told = (text, ...rest) => [system(text), user('When?'), ...rest];

test.each([
  ['2031-03-04 (Tuesday)', '2031-11-20 (Thursday)'],
  ['report_2031-03-04.md', 'report_2031-11-20.md'],
  ['3/4/31', '11/20/31'],
  ['The time is 09:00', 'The time is 14:35'],
  ['9:00 AM on March 4, 2031', '2:35 PM on November 20, 2031'],
  ['2031-03-04. Book 09:00 or 14:30', '2031-11-20. Book 09:00 or 14:30'],
])('"%s" is later "%s"', async (before, after) => {
  expect(await later(before, before, after)).toBe(after);
});

test.each(['09:00:00', '14:30:00', '2031-03-04', '2031-11-20'])('a fixed %s is never drift', async (fixed) => {
  const tools = [{ type: 'function', function: { name: 'book', description: `Such as ${fixed}` } }];
  expect(await later(told(`Open at ${fixed}`), 'Ok', undefined, { tools })).toBe('Ok');
});

test('a fixed date in a very long prompt still matches itself', async () => {
  const prompt = (job) => `In /tmp/${job} on 2031-03-04 ${'x '.repeat(5000)}`;
  expect(await later(prompt('a'), 'Ok', prompt('b'))).toBe('Ok');
});

test('a date with day and month the other way round is not today', async () => {
  const said = await later(told('Today is 03/04/2031'), '03/04/2031 to 04/03/2031', told('Today is 11/20/2031'));
  expect(said).toBe('11/20/2031 to 04/03/2031');
});

test('a date that a tool result still holds is not rebound', async () => {
  const on = (today) => told(`Today is ${today}`, ...round('look', 'signed: 2031-03-04'));
  expect(await later(on('2031-03-04'), 'On March 4, 2031', on('2031-11-20'))).toBe('On March 4, 2031');
});

test('a time that the request still holds is not rebound', async () => {
  const at = (now) => told(`Now: ${now}. Open from 09:00.`);
  expect(await later(at(THEN), 'At 09:00', at(NOW))).toBe('At 09:00');
});

test('a 429 and its retry are takes of one request, though the retry read the clock again', async () => {
  const hello = async ({ url }, now) => {
    const body = { model: 'm', messages: [user(`Now: ${now}`)] };
    return (await send(`${url}/v1/chat/completions`, { body })).status;
  };
  const upstream = await serve();
  upstream.rule({ label: 'model', reply: 'Hi' });
  const limited = async ({ index, bytes }, response) => {
    const { text } = await send(`${upstream.url}/v1/chat/completions`, { body: JSON.parse(bytes) });
    response.writeHead(index ? 200 : 429, { 'content-type': 'application/json' }).end(index ? text : '{"error":{}}');
  };
  setClock(THEN);
  const { dir } = await record(limited, async (recorder) => {
    for (const now of ['2031-03-04T09:00:38', THEN]) await hello(recorder, now);
  });
  setClock(NOW);
  const mock = await serve({ cassettes: dir });
  expect([await hello(mock, NOW), await hello(mock, NOW)]).toEqual([429, 200]);
});
