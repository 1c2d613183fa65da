import { expect, test } from 'vitest';
import { SecretPolicy } from '../../src/secrets/policy.js';
import { Scrubber } from '../../src/views/inspector/scrubber.js';

test('the inspector hides a secret that is known only by its name, as the journal does', () => {
  const { redactor } = new SecretPolicy([]);
  const args = { user: 'ann', logins: [{ db_password: 'swordfish' }] };
  const clean = { user: 'ann', logins: [{ db_password: '[REDACTED]' }] };
  expect([redactor.deep(args), new Scrubber(redactor).json(args)]).toEqual([clean, clean]);
});
