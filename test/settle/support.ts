import { cpSync } from 'node:fs';
import { expect } from 'vitest';
import { canonical } from '../../src/base/json.js';
import { ask, round, system, user } from '../support/chat.js';
import { cassettesIn, exchangesIn, folder, serve } from '../support/harness.js';

/** A conversation that has just had a tool's result. */
export const lookup = (result, { prompt = 'Where is my order?', instructions = 'Be brief.' } = {}) => [
  system(instructions),
  user(prompt),
  ...round('get_order', typeof result === 'string' ? result : JSON.stringify(result)),
];

/** Something to do with a server: a function as it is, or messages to ask. */
const actionOf = (use) => (typeof use === 'function' ? use : (mock) => ask(mock, use));

/** Does something with a server, and closes it as a test that has passed would. */
export async function passing(cassettes, options, use) {
  const mock = await serve({ cassettes, ...options });
  const result = await actionOf(use)(mock);
  const summary = await mock.close({ passed: true });
  return { result, summary, failures: mock.failures() };
}

/** Replays a copy of the cassettes strictly, expects no failure, and gives the result. */
export async function replays(cassettes, use, options = {}) {
  const elsewhere = folder();
  cpSync(cassettes, elsewhere, { recursive: true });
  const { result, failures } = await passing(elsewhere, { strict: true, ...options }, use);
  expect(failures).toEqual([]);
  return result;
}

const answersIn = (cassettes) => new Set(exchangesIn(cassettes).map(({ reply, wire }) => canonical([reply, wire])));

/** Accepts or learns. Expects that to pass, to keep every reply and wire, and to change nothing the second time. */
export async function settles(mode, cassettes, use, options = {}) {
  const answers = answersIn(cassettes);
  const first = await passing(cassettes, { [mode]: true, ...options }, use);
  expect(first.failures).toEqual([]);
  expect(answersIn(cassettes)).toEqual(answers);
  const settled = cassettesIn(cassettes);
  expect((await passing(cassettes, { [mode]: true, ...options }, use)).failures).toEqual([]);
  expect(cassettesIn(cassettes)).toEqual(settled);
  return first;
}

/** Expects a run to fail and leave the cassettes as they were. Gives its failures as one text. */
export async function fails(cassettes, options, use) {
  const before = cassettesIn(cassettes);
  const { failures } = await passing(cassettes, options, use);
  expect(failures).not.toEqual([]);
  expect(cassettesIn(cassettes)).toEqual(before);
  return failures.join('\n');
}
