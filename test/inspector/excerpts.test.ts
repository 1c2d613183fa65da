import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstOf, lastOf } from '../../src/base/graphemes.js';
import { oneLine } from '../../src/base/text.js';

const CHARACTERS = ['a', ' ', 'é', 'e\u0301', '漢', '😀', '👍🏽', '👩‍👩‍👧', '🇳🇴', '1️⃣'];

test('an excerpt holds only whole characters, and as many as fit', () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...CHARACTERS), { maxLength: 30 }), fc.nat(60), (characters, length) => {
      const text = characters.join('');
      const starts = [...characters.keys(), characters.length].map((at) => characters.slice(0, at).join(''));
      const startWithin = (most) => starts.findLast((start) => start.length <= Math.max(0, most));
      expect(firstOf(text, length)).toBe(startWithin(length));
      expect(lastOf(text, length)).toBe(text.slice(startWithin(text.length - length).length));
      expect(oneLine(text, length + 1)).toBe(text.length > length + 1 ? `${startWithin(length)}…` : text);
    }),
    { seed: 1, numRuns: 300 },
  );
});
