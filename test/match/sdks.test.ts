import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, serve } from '../support/harness.js';
import { SETUPS } from './sdks.js';
import { recordedFrom, setClock } from './support.js';

const FILES = ['a.txt', 'b.txt', 'c.txt', 'd.txt'];

/** One run of a suite: its own folder, nonce and date. */
function newRun(nonce, date, marked) {
  const dir = folder(Object.fromEntries(FILES.map((file) => [file, `Notes in ${file}`])));
  const token = (head) => (marked ? `${head}-${nonce} ` : '');
  return {
    dir,
    date,
    prompts: [`${token('U1')}Read the notes in ${dir}`, `${token('U2')}Now the last one`],
    answers: [`${token('A1')}I read three in ${dir} on ${date}.`, `${token('A2')}That was ${join(dir, 'd.txt')}.`],
  };
}

async function converse(setUp, { url }, { dir, date, prompts }) {
  const reads = [];
  const read = ({ path }) => {
    reads.push(readFileSync(path, 'utf8'));
    return reads.at(-1);
  };
  const turn = setUp({ url, system: `You read files. Working directory: ${dir}\nToday is ${date}.`, read });
  const answers = [await turn(prompts[0]), await turn(prompts[1])];
  return { answers, reads: reads.sort() };
}

describe.each([
  ['with markers', true],
  ['without markers', false],
])('a tool conversation replays in another folder on a later date, %s', (_, marked) => {
  test.each(Object.entries(SETUPS))('%s', async (_name, setUp) => {
    setClock('2031-03-04T12:00:00');
    const first = newRun('k3j9x2', '2031-03-04', marked);
    const read = (file) => ({ tool: 'read_file', args: { path: join(first.dir, file) } });
    const steps = [
      [[{ text: `Looking in ${first.dir}.` }, read('a.txt')], [read('b.txt'), read('c.txt')], first.answers[0]],
      [[read('d.txt')], first.answers[1]],
    ];
    const cassettes = await recordedFrom(
      ({ turn, step }) => steps[turn - 1][step],
      (recorder) => converse(setUp, recorder, first),
    );

    setClock('2031-11-20T12:00:00');
    const second = newRun('p7w1zq', '2031-11-20', marked);
    const mock = await serve({ cassettes });
    expect(await converse(setUp, mock, second)).toEqual({
      answers: second.answers,
      reads: FILES.map((file) => `Notes in ${file}`),
    });
    expect(mock.journal().map(({ source, turn, step }) => `${source} ${turn}.${step}`)).toEqual(
      ['1.0', '1.1', '1.2', '2.0', '2.1'].map((position) => `recording ${position}`),
    );
    expect(mock.summary()).toMatchObject({ drift: [], unused: [] });
  });
});
