import { expect, test } from 'vitest';
import { abridge } from '../../src/request/abridge.js';
import { maskedDigestOf } from '../../src/request/masked-digest.js';
import { holdsVar } from '../../src/request/masks.js';

const FILLER = 'Nothing here varies. '.repeat(30);
const at = (hour) => ({ at: Date.UTC(2031, 2, 4, hour, 1), offset: 0 });
const RUN = { moment: at(9), vars: {}, markers: [], masks: [] };

test.each([
  ['folder', { vars: { cwd: '/srv/app' } }],
  ['time of day', { moment: at(15) }],
  ['marker', { markers: ['U1-abc'] }],
  ['mask', { masks: [/Oslo/g] }],
])('a long text is read anew for a run with another %s', (_, other) => {
  const text = `${FILLER}U1-abc ran in /srv/app at 09:00:30, in Oslo.`;
  for (const read of [(run) => abridge(text, run, true, 0), (run) => maskedDigestOf([text], run)])
    expect(read({ ...RUN, ...other })).not.toBe(read(RUN));
});

test('the digest of some texts leaves out their UUIDs, but not whether they are the same one', () => {
  const uuid = (digit) => `${digit}b9e7a52-3c1d-4f6a-8b2e-5d4c3b2a1f09`;
  const digestOf = (one, other) => maskedDigestOf([FILLER + uuid(one), `Closed ${uuid(other)}. ${FILLER}`], RUN);
  expect(digestOf(1, 1)).toBe(digestOf(2, 2));
  expect(digestOf(1, 2)).toBe(digestOf(3, 4));
  expect(digestOf(1, 1)).not.toBe(digestOf(1, 2));
});

test('the digest of a text does not depend on how long its folder is', () => {
  const digestOf = (length) => maskedDigestOf([`Open /tmp/${'x'.repeat(length)}/a.ts`], RUN);
  expect(digestOf(2000)).toBe(digestOf(6));
});

test.each([
  ['Open /srv/a/b.ts', true],
  ['"\\\\srv\\\\a"', true],
  ['Open /srv/ab, a copy of /tmp/a', false],
  ['0b9e7a52-3c1d-4f6a-8b2e-5d4c3b2a1f09', false],
])('whether %s holds a folder with a short name is %s', (text, isHeld) => {
  expect(holdsVar(text, 'project', '/srv/a')).toBe(isHeld);
});
