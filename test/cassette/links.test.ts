import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { normalize, splitDocuments } from '../../src/cassette/documents.js';
import { loadCassettes } from '../../src/cassette/load.js';
import { transcriptOf } from '../../src/cassette/messages.js';
import { quickRead } from '../../src/cassette/quick-read.js';
import { CassetteWriter } from '../../src/cassette/write.js';
import { redactCassette } from '../../src/record/stored-secrets.js';
import { SecretPolicy } from '../../src/secrets/policy.js';
import { brokenIn } from '../../src/upkeep/check.js';
import { answering, ask, assistant, system, user } from '../support/chat.js';
import { editCassettes, folder, record, serve } from '../support/harness.js';
import { LAYOUTS } from '../support/layouts.js';

const SECRET = 'q7Lm2Xc9Vb4Nz8Kd';
// Few texts, so that different conversations often say the same.
const TEXTS = ['Yes', 'Go on', 'a "b"  \n c\n', '42', `the code is ${SECRET}`, '{"a": [1, 2]}', '---\n# no comment'];
const LONG = 'Answer briefly, and cite the handbook wherever it has something to say. '.repeat(3);
const SYSTEMS = [undefined, 'Be brief.', `${LONG}It is 10:00.`, `${LONG}It is 10:05.`, `${LONG}Use ${SECRET}`];
const DEFINITIONS = [undefined, [{ name: 'look', description: 'Looks' }], [{ name: 'look', description: SECRET }]];
const PARAMS = [undefined, { temperature: 0 }, { stop: [LONG] }];

const text = fc.constantFrom(...TEXTS);
const index = fc.nat(50);
const addition = fc.record({
  from: index,
  how: fc.constantFrom('open', 'go on', 'go on', 'go on', 'go on', 'retry', 'slide', 'compact', 'format 1'),
  words: text,
  said: fc.option(text, { freq: 3 }),
  system: fc.constantFrom(...SYSTEMS),
  definitions: fc.constantFrom(...DEFINITIONS),
  params: fc.constantFrom(...PARAMS),
  marked: fc.constantFrom(false, false, false, true),
});
const additions = fc.array(addition, { minLength: 1, maxLength: 4 });
const action = fc.oneof(
  { weight: 4, arbitrary: fc.record({ add: additions, writer: fc.nat(1) }) },
  {
    weight: 3,
    arbitrary: fc.record({
      add: fc.array(addition, { maxLength: 2 }),
      remove: fc.array(index, { minLength: 1, maxLength: 3 }),
      writer: fc.nat(1),
    }),
  },
  fc.record({ layout: fc.constantFrom(...Object.keys(LAYOUTS)) }),
  fc.record({ move: fc.tuple(index, index) }),
  fc.record({ ours: additions, theirs: additions }),
  fc.record({ redact: fc.constant(true) }),
);

/** The messages of a request that goes on from a recorded exchange in some way. */
function messagesAfter(base, { how, words }) {
  if (!base || how === 'open' || how === 'format 1') return { prompt: words.trim(), turn: 1, step: 0 };
  const { earlier, prompt, later, turn, step } = base;
  const past = transcriptOf(base);
  if (how === 'retry') return { earlier, prompt, later, turn, step };
  if (past.at(-1).tool)
    return {
      earlier,
      prompt,
      later: [...(later ?? []), past.at(-1), { result: words, of: 'look' }],
      turn,
      step: step + 1,
    };
  const kept = { slide: past.slice(2), compact: [past[0], 'A summary', ...past.slice(-2)] }[how] ?? past;
  return { earlier: kept.length > 0 ? kept : undefined, prompt: words.trim(), turn: turn + 1, step: 0 };
}

/** What a cassette must hold: each exchange whole, by its `id`. */
class Model {
  exchanges = new Map();
  #serial = 0;

  make(spec) {
    const { from, how, said, system, definitions, params, marked } = spec;
    const steps = [...this.exchanges.values()].filter(({ mockllm }) => mockllm === 2);
    const id = `reply-${++this.#serial}`;
    const isOld = how === 'format 1';
    const exchange = {
      mockllm: isOld ? 1 : 2,
      ...messagesAfter(steps.at(-1 - (from % Math.min(4, steps.length))), spec),
      varies: marked && !isOld ? [{ value: id, shape: 'code' }] : undefined,
      request: isOld
        ? { api: 'openai-chat', systemId: 'f1', system: 'Of old.' }
        : { api: 'openai-chat', params, definitions, system },
      reply: [said ? { text: said } : { tool: 'look', id: `call_${this.#serial}`, args: '{"q":1}' }],
      id,
      wire: { digest: id },
    };
    this.exchanges.set(id, exchange);
    return exchange;
  }
}

/** What an exchange shows the model and answers. A link may stand for a call that had another id. */
function meaningOf({ mockllm, turn, step, earlier, prompt, later, request, reply }) {
  const { system, definitions, params } = request;
  const messages = [earlier, later].map((some = []) => some.map((one) => (one.tool ? { ...one, id: '' } : one)));
  return JSON.parse(JSON.stringify({ mockllm, turn, step, messages, prompt, system, definitions, params, reply }));
}

const load = (file, parses = Infinity) => loadCassettes([{ name: 'c', file, absent: !existsSync(file) }], parses)[0];
const read = (file) => (existsSync(file) ? readFileSync(file, 'utf8') : '');
const notesIn = (file) => read(file).split('# Note').length;

/** The text of each document that neither is one of some entries nor takes anything from one. */
function untouchedBy(removed, { entries, links }) {
  const ids = removed.flatMap(({ document: { request } }) => [
    request.systemId,
    request.paramsId,
    request.definitionsId,
  ]);
  const needs = (entry) => removed.includes(links.parentOf(entry)) || ids.some((id) => id && entry.bytes.includes(id));
  return entries.filter((entry) => !removed.includes(entry) && !needs(entry)).map(({ bytes }) => `${bytes}`);
}

async function perform(step, { file, model, writers }) {
  const cassette = load(file);
  const { entries } = cassette;
  if (step.layout) return entries.length > 0 && writeFileSync(file, await LAYOUTS[step.layout](read(file)));
  if (step.move) {
    // Of two documents with one `ref`, which only a merge makes, a link finds the nearer.
    const refs = entries.flatMap(({ document }) => document.ref ?? []);
    if (entries.length === 0 || new Set(refs).size < refs.length) return;
    const documents = splitDocuments(normalize(readFileSync(file))).map((one) => `${one}`.replace(/^(?!---)/, '---\n'));
    documents.splice(step.move[0] % documents.length, 0, ...documents.splice(step.move[1] % documents.length, 1));
    return writeFileSync(file, documents.join(''));
  }
  const notes = notesIn(file);
  if (step.redact) {
    if (entries.length > 0) await redactCassette(file, new SecretPolicy([], [SECRET]));
    for (const [id, exchange] of model.exchanges)
      model.exchanges.set(id, JSON.parse(JSON.stringify(exchange).replaceAll(SECRET, '[REDACTED]')));
    expect(read(file)).not.toContain(SECRET);
  } else if (step.ours) {
    const [base, theirs] = ['base', 'theirs'].map((side) => `${file}.${side}`);
    for (const path of [file, base, theirs]) writeFileSync(path, `${cassette.bytes}`);
    // Each side's words are its own, since only ours is kept of a request that both have recorded.
    const side = (specs, name) => specs.map((spec) => ({ ...spec, how: 'open', words: `${spec.words} ${name}` }));
    await writers[0].edit(file, [{ add: step.ours.map((spec) => model.make(spec)) }]);
    await writers[1].edit(theirs, [
      {
        add: side(step.theirs, `theirs ${model.exchanges.size}`).flatMap((spec) => [
          model.make(spec),
          model.make({ ...spec, from: 0, how: 'go on', words: 'Yes' }),
        ]),
      },
    ]);
    spawnSync('git', ['merge-file', file, base, theirs]);
    await writers[0].edit(file, [{ add: [], resolve: true }]);
    for (const path of [base, theirs]) rmSync(path);
  } else {
    const removed = [...new Set((step.remove ?? []).flatMap((at) => entries[at % entries.length] ?? []))];
    const untouched = untouchedBy(removed, cassette);
    const add = step.add.map((spec) => model.make(spec));
    for (const { document } of removed) model.exchanges.delete(document.id);
    await writers[step.writer].edit(file, [{ add, remove: removed.map(({ id }) => id) }]);
    const after = `${load(file).bytes}`;
    for (const document of untouched) expect(after).toContain(document);
    // The comments in a document that is pruned go with it.
    if (add.length === 0) return;
  }
  expect(notesIn(file)).toBe(notes);
}

function check({ file, model }) {
  const cassette = load(file);
  expect(brokenIn(cassette)).toEqual([]);
  const found = cassette.entries.map(({ exchange }) => [exchange.id, meaningOf(exchange)]);
  expect(found).toHaveLength(model.exchanges.size);
  expect(new Map(found)).toEqual(new Map([...model.exchanges].map(([id, exchange]) => [id, meaningOf(exchange)])));
  for (const { exchange } of cassette.entries)
    expect(exchange.varies ?? []).toEqual(expect.arrayContaining(model.exchanges.get(exchange.id).varies ?? []));
  // Start-up reads less of each document, and must find the same words.
  for (const { prompt, isOrphan, head, document } of load(file, 0).entries)
    expect([prompt, head.prompt, isOrphan]).toEqual([...Array(2).fill(model.exchanges.get(document.id).prompt), false]);
}

test.each([
  ['rewritten', '', 25],
  ['appended to', `# ${'A large file. '.repeat(20_000)}\n`, 5],
])(
  'no history of edits loses or changes an exchange in a cassette that is %s',
  async (_, padding, runs) => {
    const property = fc.asyncProperty(fc.array(action, { minLength: 6, maxLength: 14 }), async (steps) => {
      const file = join(folder({ 'c.yaml': padding }), 'c.yaml');
      const state = { file, model: new Model(), writers: [new CassetteWriter(), new CassetteWriter()] };
      for (const step of steps) {
        await perform(step, state);
        check(state);
      }
    });
    await fc.assert(property, { seed: 13, numRuns: runs });
  },
  120_000,
);

test('the quick reader reads every document that is written', async () => {
  const model = new Model();
  const file = join(folder(), 'c.yaml');
  await new CassetteWriter().edit(file, [
    { add: fc.sample(addition, { seed: 13, numRuns: 150 }).map((spec) => model.make(spec)) },
  ]);
  for (const key of ['continues', 'again', 'varies', 'systemChanges', 'definitions'])
    expect(read(file)).toContain(`${key}:`);
  expect(
    load(file)
      .entries.map(({ bytes }) => `${bytes}`)
      .filter((document) => !quickRead(document)),
  ).toEqual([]);
});

describe('a link that was broken by hand', () => {
  const turns = ['A', 'B', 'C'].map((_, turn, all) => [
    system('Be brief.'),
    ...all.slice(0, turn).flatMap((words) => [user(words), assistant('Said')]),
    user(all[turn]),
  ]);
  const refs = (text) => Array.from(text.matchAll(/^ref: (.*)/gm), ([, ref]) => ref);

  test.each([
    ['a missing parent', (text) => text.replace(/^ref: .*\n/m, ''), /has been removed/],
    ['a loop', (text) => text.replace('turn: 1', `continues: ${refs(text)[2]}\nturn: 1`), /lead back/],
    ['a link to itself', (text) => text.replace(/^continues: .*/m, `continues: ${refs(text)[1]}`), /lead back/],
    [
      'a range past the end',
      (text) => text.replace('prompt: B', 'earlier: [{again: 1-9}]\n$&'),
      /not fit the 2 messages/,
    ],
    ['a range that runs backwards', (text) => text.replace('prompt: B', 'earlier: [{again: 2-1}]\n$&'), /not fit/],
    ['a range with no link', (text) => text.replace('prompt: A', 'earlier: [{again: 1-2}]\n$&'), /needs continues/],
  ])('is named by check, and never answers: %s', async (_, edit, message) => {
    const { dir } = await record(answering('Said'), async (recorder) => {
      for (const messages of turns) await ask(recorder, messages, { cassette: 'c' });
    });
    editCassettes(dir, edit);
    expect(brokenIn(load(join(dir, 'c.yaml')))[0].message).toMatch(message);
    const { status, error } = await ask(await serve({ cassettes: dir }), turns[1]);
    expect(status).toBe(400);
    expect(error).toMatch(message);
  });
});
