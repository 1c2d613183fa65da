import { DATE, dayOf, type Moment, spellIso, todayIn } from '../request/clock.js';
import { type ModelInput, textsOf } from '../request/model-input.js';
import type { StoredRequest } from './stored-request.js';

// "Book tomorrow" is answered with a date that the model worked out. No request holds it, so it cannot be rebound.

const DATES = new RegExp(DATE, 'g');
const RELATIVE = /\b(?:to(?:day|morrow|night)|yesterday|(?:next|last|this) \w+|in \w+ (?:day|week|month)s?|\w+ ago)\b/i;

/** How many days before and after the recording a date may lie, and be taken for one that was counted from it. */
const REACH = { before: 62, after: 366 };

/** The day that a date spells, in days since 1970. */
function dayIn(date: string): number {
  const plain = date
    .replace(/^[A-Z][a-z]+day,? | \(\w+\)$|(?<=\d)(?:st|nd|rd|th)/g, '')
    .replace(/^(\d\d?)\.(\d\d?)\./, '$2/$1/');
  return Math.floor(Date.parse(`${plain} 12:00 UTC`) / 86_400_000);
}

/** What is wrong with a reply that names a date counted from the day of its recording, if it names one. */
export function staleDate(stored: StoredRequest, live: ModelInput, then: Moment): string | undefined {
  const datesIn = (input: ModelInput): string[] => textsOf(input, true).flatMap((text) => text.match(DATES) ?? []);
  const shown = new Set(datesIn(live).map(dayIn));
  const today = datesIn(stored).find((date) => todayIn(date, then) !== undefined);
  // An app whose clock is set to the recording's still shows that day.
  if (today === undefined ? !RELATIVE.test(stored.sorted.words[stored.promptAt] ?? '') : shown.has(dayIn(today)))
    return undefined;
  const stale = stored.said.match(DATES)?.find((date) => {
    const distance = dayIn(date) - dayOf(then);
    const isRebound = today !== undefined && todayIn(date, then) !== undefined;
    return distance >= -REACH.before && distance <= REACH.after && !isRebound && !shown.has(dayIn(date));
  });
  return (
    stale &&
    `the reply says ${stale}, as it did on ${spellIso(dayOf(then))}; set the test's clock to mock.recordedAt(), or record again`
  );
}
