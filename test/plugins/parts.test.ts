import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { borrowEnvironment, ownEnvironment } from '../../src/plugins/environment.js';
import { cassettePath } from '../../src/suite/cassette-path.js';
import { nameIn, namingHeaders, withoutName } from '../../src/transport/naming.js';
import { TestCoverage } from '../../src/upkeep/test-cassettes.js';
import { answering, ask } from '../support/chat.js';
import { cassettesIn, provider, record } from '../support/harness.js';

const check = (...args) => fc.assert(fc.property(...args), { seed: 15, numRuns: 300 });

describe('baggage', () => {
  it('selects a cassette, and the provider gets only the rest of it', async () => {
    const { url, requests } = await provider(answering('Hi'));
    const { dir } = await record(url, async (mock) => {
      await ask(mock, 'One', { headers: { baggage: 'a=1, mockllm.cassette = tests%2Fone;p=2,b=2' } });
      await ask(mock, 'Two', { headers: { baggage: 'mockllm.cassette=two' } });
      await ask(mock, 'Three', { headers: { baggage: 'x.mockllm.cassette=no' } });
    });
    expect(Object.keys(cassettesIn(dir))).toEqual(['tests/one.yaml', 'three.yaml', 'two.yaml']);
    expect(requests.map(({ headers }) => headers.baggage)).toEqual(['a=1,b=2', undefined, 'x.mockllm.cassette=no']);
  });

  it('carries any name beside any other members', () =>
    check(
      fc.string({ minLength: 1, unit: 'grapheme' }),
      fc.array(fc.stringMatching(/^[a-z]+=\w*$/)),
      (name, others) => {
        const { baggage } = namingHeaders(name, others.join());
        expect([nameIn({ baggage }), withoutName(baggage)]).toEqual([name, others.join()]);
      },
    ));
});

it('an environment is as it was once its loans have ended, in any order', () => {
  const variables = fc.dictionary(fc.constantFrom('A', 'B', 'C'), fc.constantFrom('1', '2', undefined));
  check(variables, fc.array(fc.tuple(variables, fc.nat())), (start, loans) => {
    const env = JSON.parse(JSON.stringify(start));
    const original = { ...env };
    const undos = loans.map(([changes, order]) => ({ undo: borrowEnvironment(changes, env), order }));
    for (const { undo } of undos.sort((a, b) => a.order - b.order)) {
      expect(ownEnvironment(env)).toEqual(original);
      undo();
    }
    expect(env).toEqual(original);
  });
});

it('pruning takes all of a deleted test, what a passing one left unused, and nothing else', () => {
  const fate = fc.constantFrom('deleted', 'skipped', 'passed', 'newer', 'other project', 'other file');
  check(fc.array(fc.tuple(fate, fc.nat(1))), (tests) => {
    const pathOf = (title, more) => cassettePath({ file: 'package.json', titles: [`${title}`], ...more });
    const shards = [0, 1].map(() => ({ declared: [pathOf('always')], unused: {}, found: {} }));
    const cassettes = tests.map(([kind, shard], at) => {
      const file = pathOf(at, { 'other project': { project: 'x' }, 'other file': { file: 'README.md' } }[kind]);
      const ids = [`${at} used`, `${at} spare`];
      if (kind === 'skipped' || kind === 'passed') shards[shard].declared.push(file);
      if (kind === 'passed') shards[shard].unused[file] = ids.slice(1);
      if (kind !== 'newer') for (const { found } of shards) found[file] = ids;
      return { file, entries: ids.map((id) => ({ id })) };
    });
    const expected = tests.flatMap(
      ([kind], at) => ({ deleted: [`${at} used`, `${at} spare`], passed: [`${at} spare`] })[kind] ?? [],
    );
    expect(new TestCoverage(shards).unusedIn(cassettes).map(({ id }) => id)).toEqual(expected);
  });
});
