import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { format } from 'prettier';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { formatDocument } from '../../src/cassette/format.js';
import { answering, ask, system, user } from '../support/chat.js';
import { cassettesIn, exchangesIn, folder, record, serve } from '../support/harness.js';
import { LAYOUTS, recordRun } from '../support/layouts.js';

const PIECES = [
  'word',
  'two words',
  ' ',
  '  ',
  '\n',
  '\n',
  '\t',
  '"',
  "'",
  '\\',
  '# ',
  ': ',
  '- ',
  '---',
  '\u00a0',
  'é',
];
const text = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 12 }).map((pieces) => pieces.join(''));

test('no formatter or hook changes what a document says', async () => {
  const options = fc.record({
    tabWidth: fc.constantFrom(2, 3, 4, 8),
    printWidth: fc.constantFrom(10, 80),
    proseWrap: fc.constantFrom('preserve', 'always', 'never'),
    singleQuote: fc.boolean(),
  });
  const property = fc.asyncProperty(text, fc.array(options, { minLength: 1, maxLength: 3 }), async (said, styles) => {
    const exchange = {
      earlier: [said, { assistant: said }, { context: said }],
      prompt: said,
      later: [{ tool: 'look', args: said }, { result: said }],
      request: { params: { [said]: said }, definitions: [{ [said]: said }], system: said },
      reply: [{ text: said }],
      wire: { spelled: { [said]: said }, shapes: [said] },
    };
    let written = formatDocument(exchange).toString();
    expect(written).not.toMatch(/[^\S\n]$/m);
    for (const style of styles) written = await format(written, { parser: 'yaml', ...style });
    expect(parse(written)).toEqual(exchange);
  });
  await fc.assert(property, { seed: 11, numRuns: 60 });
});

const REQUESTS = ['c', 'is it warm?'].flatMap((cassette) =>
  ['A', 'B', 'C', 'D'].map((prompt, at) => ({
    cassette: encodeURIComponent(cassette),
    messages: [system(at < 3 ? 'Be brief,  \nand "kind".' : 'Write a title.'), user(`${prompt} in ${cassette}`)],
  })),
);
const some = fc.shuffledSubarray(REQUESTS, { minLength: 1, maxLength: 5 });
/** The layout is changed after the server has loaded the cassettes, and before it writes to them. */
const step = fc.record({
  action: fc.constantFrom('record', 'record', 'run', 'prune', 'nothing'),
  requests: some,
  said: text,
  layout: fc.option(fc.constantFrom(...Object.keys(LAYOUTS)), { freq: 4 }),
});

const send = (server, { cassette, messages }) => ask(server, messages, { cassette });
const withoutSystem = ({ request: { system: _, ...request }, ...rest }) => ({ request, ...rest });
const notesIn = (dir) => Object.values(cassettesIn(dir)).join().split('# Note').length;

test('after any history of recording, editing and pruning, each request has its latest answer', async () => {
  const property = fc.asyncProperty(fc.array(step, { minLength: 3, maxLength: 7 }), async (steps) => {
    const cassettes = folder();
    const latest = new Map();
    for (const [index, { action, requests, said, layout }] of steps.entries()) {
      const sent = requests.filter((request) => action !== 'nothing' && (action !== 'prune' || latest.has(request)));
      const isTouched = ({ prompt }) => sent.some(({ messages }) => messages[1].content === prompt);
      const lasting = () =>
        exchangesIn(cassettes)
          .filter((exchange) => isTouched(exchange) === (action === 'prune'))
          .map(withoutSystem);
      const before = lasting();
      let notes = 0;
      const use = async (server) => {
        for (const [name, content] of layout ? Object.entries(cassettesIn(cassettes)) : [])
          writeFileSync(join(cassettes, name), await LAYOUTS[layout](content));
        notes = notesIn(cassettes);
        for (const request of sent) await send(server, request);
      };
      if (action === 'prune') {
        const mock = await serve({ cassettes });
        await use(mock);
        expect((await mock.close({ passed: true, prune: true })).problems).toEqual([]);
        for (const request of latest.keys()) if (!sent.includes(request)) latest.delete(request);
      } else {
        const recorder = action === 'run' ? recordRun : record;
        expect((await recorder(answering(`${said}${index}${said}`), use, { cassettes })).summary.problems).toEqual([]);
        for (const request of sent) latest.set(request, `${said}${index}${said}`);
        expect(notesIn(cassettes)).toBe(notes);
      }
      expect(lasting()).toEqual(before);

      const all = exchangesIn(cassettes);
      const systems = new Set([...latest.keys()].map(({ cassette, messages }) => cassette + messages[0].content));
      expect([all.length, all.filter(({ request }) => request.system).length]).toEqual([latest.size, systems.size]);
      const mock = await serve({ cassettes });
      for (const [request, answer] of latest) expect((await send(mock, request)).said).toBe(answer);
      expect(await mock.close()).toMatchObject({ problems: [], drift: [], unused: [] });
    }
  });
  await fc.assert(property, { seed: 11, numRuns: 8 });
}, 60_000);
