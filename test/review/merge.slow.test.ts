import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { matchRules } from '../../src/request/rules.js';
import { mergeCassettes } from '../../src/upkeep/review/merge.js';
import { answering, ask, round, user } from '../support/chat.js';
import { clientNamed } from '../support/clients.js';
import { cassettesIn, exchangesOf, folder, send, serve } from '../support/harness.js';
import { expectReplay, randomId, recordInto, recordSuite, repository } from './support.js';

const KIND = 'You are a guide.\nBe kind to all.';
const FAIR = 'You are a guide.\nBe fair to all.';
const BASE = { ants: [KIND, 'Small.', 'Busy.'], bees: [KIND, 'Loud.'], cats: [KIND, 'Soft.'] };

const merged = (base, ours, theirs) => {
  const result = mergeCassettes(
    { base: Buffer.from(base), ours: Buffer.from(ours), theirs: Buffer.from(theirs) },
    matchRules(),
  );
  return result && { text: result.content.toString(), conflicts: result.conflicts };
};

/** The text of a cassette once a suite has been recorded over it. */
const over = async (text, suite) => (await recordSuite(folder(text ? { 'all.yaml': text } : {}), suite))['all.yaml'];

/** A conflicted text with one side of each conflict. */
const taking = (side, text) =>
  text.replace(/^<{7} ours\n(.*?)^={7}\n(.*?)^>{7} theirs\n/gms, side === 'ours' ? '$1' : '$2');

describe('in git, after init', () => {
  async function branches(base, ours, theirs) {
    const repo = repository();
    const cassettes = join(repo.dir, 'cassettes');
    expect((await repo.mockllm(['init'])).code).toBe(0);
    for (const [suite, ...checkout] of [[base], [theirs, '-b', 'theirs'], [ours, 'main']]) {
      if (checkout.length > 0) repo.git('checkout', '-q', ...checkout);
      mkdirSync(cassettes, { recursive: true });
      if (suite) await recordSuite(cassettes, suite);
      repo.commit();
    }
    return { ...repo, cassettes, status: repo.merge('theirs') };
  }

  test('branches that each change one exchange and add another merge, and all replay', async () => {
    const ours = { ants: [KIND, 'Tiny.', 'Busy.'], dogs: [KIND, 'Loyal.'] };
    const theirs = { ants: [KIND, 'Small.', 'Tireless.'], eels: [KIND, 'Long.'] };
    const { status, cassettes } = await branches(BASE, { ...BASE, ...ours }, { ...BASE, ...theirs });
    expect(status).toBe(0);
    await expectReplay(cassettes, { ...BASE, ...ours, ...theirs, ants: [KIND, 'Tiny.', 'Tireless.'] });
  });

  test('branches that both add the file merge, and store the system prompt once', async () => {
    const { ants, bees, cats } = BASE;
    const { status, cassettes } = await branches(undefined, { ants, bees }, { bees, cats });
    expect([status, cassettesIn(cassettes)['all.yaml'].match(/Be kind/g).length]).toEqual([0, 1]);
    await expectReplay(cassettes, BASE);
  });

  test('a true conflict is one hunk of whole exchanges, and either side of it replays', async () => {
    const [ours, theirs] = [
      ['Tiny.', 'Quick.'],
      ['Wee.', 'Slow.'],
    ].map((replies) => ({ ...BASE, ants: [KIND, ...replies] }));
    const { status, cassettes } = await branches(BASE, ours, { ...theirs, dogs: [KIND, 'Loyal.'] });
    const text = cassettesIn(cassettes)['all.yaml'];
    expect([status, text.match(/^(?:<{7} ours|={7})\n---\n/gm).length]).toEqual([1, 2]);
    for (const [side, suite] of Object.entries({ ours, theirs }))
      await expectReplay(folder({ 'all.yaml': taking(side, text) }), { ...suite, dogs: [KIND, 'Loyal.'] });
    await recordSuite(cassettes, theirs);
    await expectReplay(cassettes, theirs);
  });

  test('a file that is no cassette is merged by line', async () => {
    const repo = repository({ 'cassettes/notes.yaml': 'a: 1\n\nb: 1\n\nc: 1\n' });
    const file = join(repo.dir, 'cassettes/notes.yaml');
    await repo.mockllm(['init']);
    repo.commit();
    for (const [key, ...checkout] of [
      ['a', '-b', 'theirs'],
      ['c', 'main'],
    ]) {
      repo.git('checkout', '-q', ...checkout);
      writeFileSync(file, readFileSync(file, 'utf8').replace(`${key}: 1`, `${key}: 2`));
      repo.commit();
    }
    expect([repo.merge('theirs'), readFileSync(file, 'utf8')]).toEqual([0, 'a: 2\n\nb: 1\n\nc: 2\n']);
  });
});

test('an exchange that one branch removes and the other changes is a conflict, and one that it goes on from stays', async () => {
  const base = await over('', BASE);
  const { ants: _, ...withoutAnts } = BASE;
  const removed = await over(base, withoutAnts);
  const longer = { ...BASE, ants: [...BASE.ants, 'Strong.'] };
  const continued = merged(base, removed, await over(base, longer));
  await expectReplay(folder({ 'all.yaml': continued.text }), longer);

  const changed = { ...BASE, ants: [KIND, 'Small.', 'Idle.'] };
  const { text, conflicts } = merged(base, removed, await over(base, changed));
  expect(conflicts).toBe(1);
  await expectReplay(folder({ 'all.yaml': taking('theirs', text) }), changed);
});

test('a conversation that both add in their own folders is kept once, with the step that only one has', async () => {
  const agent = (dir, steps) => async (server) => {
    const messages = [user(`Read ${dir}/a`)];
    const said = [(await ask(server, messages)).args];
    if (steps > 1)
      said.push(
        (await ask(server, [...messages, ...round('read', `${dir}/a is long`, 'call_1', { path: `${dir}/a` })])).said,
      );
    return said;
  };
  async function branch(dir, steps) {
    const upstream = answering((_, { index }) =>
      index ? `See ${dir}/a` : { tool: 'read', args: { path: `${dir}/a` } },
    );
    return Object.values(await recordInto(folder(), upstream, agent(dir, steps)))[0];
  }
  const { text, conflicts } = merged('', await branch('/tmp/job-Aa1bB2', 1), await branch('/tmp/job-Cc3dD4', 2));
  const mock = await serve({ cassettes: folder({ 'read.yaml': text }), strict: true });
  expect([conflicts, exchangesOf(text).length, await agent('/tmp/job-Ee5fF6', 2)(mock), mock.failures()]).toEqual([
    0,
    2,
    ['{"path":"/tmp/job-Ee5fF6/a"}', 'See /tmp/job-Ee5fF6/a'],
    [],
  ]);
});

test('hand-written replies, comments and line ends are kept', () => {
  const base = '# Ours and theirs\n---\nprompt: A\nreply: One\n---\nprompt: B\nreply: Two\n';
  const ours = `${base.replace('One', 'Uno')}---\nqueue: true\nreply: Ours\n`;
  const theirs = `${base.replace('prompt: A', '# About A\nprompt: A').replace('Two', 'Dos')}---\nqueue: true\nreply: Theirs\n`;
  const { text, conflicts } = merged(base, ours.replaceAll('\n', '\r\n'), theirs);
  expect([conflicts, text.match(/#.*/g), /[^\r]\n/.test(text)]).toEqual([0, ['# Ours and theirs', '# About A'], false]);
  expect(exchangesOf(text).map(({ reply }) => reply)).toEqual(['Uno', 'Dos', 'Ours', 'Theirs']);
  expect(merged(base, ours, base.replace('One', 'Eins')).conflicts).toBe(1);
});

test('a step that one branch adds follows the signed reply that the other has recorded anew', async () => {
  const client = clientNamed('Anthropic');
  async function recordOver(files, ...thoughts) {
    const upstream = await serve();
    const call = (reasoning) => [
      { reasoning, signature: randomId('sig') },
      { tool: 'look', id: randomId('toolu') },
    ];
    upstream.rule({ label: 'model', reply: ({ step }) => call(thoughts[step]) });
    return recordInto(folder(files), upstream.url, (recorder) => steps(recorder, thoughts.length));
  }
  async function steps(server, count) {
    const history = ['Look'];
    while (history.length < 2 * count)
      history.push(await client.ask(server, history, { tools: ['look'] }), { results: ['seen'] });
    return history.flatMap(({ reasoning }) => reasoning ?? []);
  }
  const base = await recordOver({}, 'One', 'Two');
  const sides = [base, await recordOver(base, 'One', 'Dos'), await recordOver(base, 'Uno', 'Two', 'Three')];
  const { text, conflicts } = merged(...sides.map((files) => Object.values(files)[0]));
  const mock = await serve({ cassettes: folder({ 'look.yaml': text }), strict: true });
  expect([conflicts, await steps(mock, 3), mock.failures()]).toEqual([0, ['Uno', 'Dos', 'Three'], []]);
});

test('branches that change neighbouring steps of a chain of response ids merge', async () => {
  async function chain(server) {
    const said = [];
    for (let previous = null; said.length < 3; ) {
      const body = { model: 'm', input: `Part ${'abc'[said.length]}`, previous_response_id: previous };
      const response = JSON.parse((await send(`${server.url}/@all/v1/responses`, { body })).bytes);
      expect(response.previous_response_id).toBe(previous);
      said.push(response.output[0].content[0].text);
      previous = response.id;
    }
    return said;
  }
  const recordOver = (files, ...texts) =>
    recordInto(
      folder(files),
      ({ body }, response) => {
        const output = [
          { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: texts.shift() }] },
        ];
        const { previous_response_id } = body;
        const reply = { id: randomId('resp'), object: 'response', status: 'completed', previous_response_id, output };
        response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
      },
      chain,
    );
  const base = await recordOver({}, 'One', 'Two', 'Three');
  const sides = [base, await recordOver(base, 'One', 'Dos', 'Three'), await recordOver(base, 'Uno', 'Two', 'Three')];
  const { text, conflicts } = merged(...sides.map((files) => files['all.yaml']));
  expect(conflicts).toBe(0);
  const mock = await serve({ cassettes: folder({ 'all.yaml': text }), strict: true });
  expect([await chain(mock), mock.failures()]).toEqual([['Uno', 'Dos', 'Three'], []]);
});

test('any two branches merge as their suites do, and lose nothing where they conflict', async () => {
  const names = ['ants', 'bees', 'cats', 'dogs'];
  const change = fc.record({ name: fc.constantFrom(...names), at: fc.nat(3), reply: fc.constantFrom('Red.', 'Blue.') });
  /** A change sets a conversation's system prompt, or one of its replies. It adds what is not there. */
  const changed = (changes) => {
    const suite = structuredClone(BASE);
    for (const { name, at, reply } of changes) {
      suite[name] ??= [KIND, reply];
      suite[name][Math.min(at, suite[name].length)] = at === 0 ? FAIR : reply;
    }
    return suite;
  };
  const stepsOf = ([instructions, ...replies] = []) => replies.map((reply) => `${instructions} ${reply}`);
  const base = await over('', BASE);
  const property = fc.asyncProperty(
    fc.array(change, { maxLength: 2 }),
    fc.array(change, { maxLength: 2 }),
    async (...both) => {
      const [ours, theirs] = both.map(changed);
      const texts = [await over(base, ours), await over(base, theirs)];
      const { text, conflicts } = merged(base, ...texts);
      expect([merged(base, texts[0], base).text, merged(base, base, texts[1]).text]).toEqual(texts);
      const expected = {};
      let isDisputed = false;
      for (const name of names.filter((one) => ours[one] ?? theirs[one])) {
        const [was, one, other] = [BASE, ours, theirs].map((suite) => suite[name] ?? []);
        const pick = (at) => (one[at] === was[at] ? other[at] : one[at]);
        expected[name] = Array.from({ length: Math.max(one.length, other.length) }, (_, at) => pick(at));
        // A step that was recorded under one system prompt is not an answer under another.
        if (one[0] && other[0] && one[0] !== other[0] && [one, other].every((side) => `${side}` !== `${was}`)) return;
        const [before, these, those] = [was, one, other].map(stepsOf);
        isDisputed ||= these.some(
          (step, at) => ![before[at], those[at] ?? step].includes(step) && those[at] !== before[at],
        );
      }
      expect(conflicts > 0).toBe(isDisputed);
      await expectReplay(folder({ 'all.yaml': taking('ours', text) }), expected);
      for (const reply of Object.values(theirs).flatMap((one) => one.filter((said) => /Red|Blue/.test(said))))
        expect(taking('theirs', text)).toContain(reply);
    },
  );
  await fc.assert(property, { seed: 17, numRuns: 30 });
}, 120_000);
