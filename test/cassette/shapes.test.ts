import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openRecording, renderRecording } from '../../src/cassette/recording.js';

const render = (text, wire) => renderRecording(openRecording({ reply: [{ text }] }, wire));

test('a run of frames is filled as the same frames are one by one', () => {
  const holes = ['{{next 0.text}}', '{{same 0.text}}', '{{0.text}}', '{{noise}}', '{{pad}}', '{{count 3}}'];
  const shape = fc
    .array(fc.constantFrom(...holes, 'é', ','), { maxLength: 3 })
    .map((all) => `h: 1\n\n${all.join(' ')}`);
  const runs = (most) => fc.array(fc.tuple(fc.nat(most), fc.integer({ min: 1, max: 9 })), { maxLength: 6 });
  const characters = fc.array(fc.constantFrom('a', ',\n ', '"', '😀', 'é', '<', '\\', '\ud83d'), { maxLength: 40 });
  const packed = (some) => some.map(([value, times]) => `${value}x${times}`).join(' ');
  const options = fc.record({ framing: fc.constantFrom('sse', 'aws'), escapes: fc.constantFrom(undefined, '<é') });
  fc.assert(
    fc.property(shape, shape, runs(2), runs(4), characters, options, (one, other, order, cuts, said, given) => {
      const wire = {
        ...given,
        shapes: ['h: 1\n\n{{next 0.text}}', one, other],
        cuts: { '0.text': packed(cuts) },
        noise: '"é" 3 "b c" 1 2 7 "z"',
        ms: '1 2 3 4 5 6 7 8 9',
      };
      const oneByOne = order.flatMap(([index, times]) => Array(times).fill(index)).join(' ');
      const take = render(said.join(''), { ...wire, order: `${packed(order)} 0` });
      expect(take.body.length).toBe(take.ends.at(-1));
      expect(take).toEqual(render(said.join(''), { ...wire, order: `${oneByOne} 0` }));
    }),
    { seed: 18, numRuns: 500 },
  );
});

test('a run of thousands of frames keeps its pieces, noise and count in step', () => {
  const count = 20_000;
  const numbers = Array.from({ length: count }, (_, n) => n);
  const { body } = render(numbers.map((n) => n % 10).join(''), {
    framing: 'ndjson',
    shapes: ['[{{count 0}},{{noise}},{{next 0.text}},{{noise}}]\n'],
    order: `0x${count}`,
    cuts: { '0.text': `1x${count}` },
    noise: numbers.map((n) => `${n} ${-n}`).join(' '),
  });
  expect(body.toString()).toBe(numbers.map((n) => `[${n},${n},"${n % 10}",${-n}]\n`).join(''));
});

test('shapes that would fill gigabytes are refused', () => {
  const wire = { shapes: [`{{next 0.text}}${'{{count 1000000}}'.repeat(100)}{{0.text}}`], order: '0x1000000' };
  expect(() => render('Hi', wire)).toThrow('the reply would be over 128 MB');
});
