import type { Row } from './model.js';

/** The words for what happened to an exchange, the gravest first. */
export const VERDICTS = [
  'miss',
  'refused',
  'unreachable',
  'dropped',
  'aborted',
  'early',
  'error',
  'drift',
  'unknown',
  'live',
  'unsaved',
  'hit',
  'recorded',
  'scripted',
  'passed',
] as const;
export type Verdict = (typeof VERDICTS)[number];

/** Every word that holds for an exchange, the gravest first: a hit may also have been dropped. */
export function verdictsOf({ source, state, hit, drifted, failure, unsaved, lost, status = 0 }: Row): Verdict[] {
  // mockllm answers 502 itself only where it could not connect to an upstream.
  if (source === 'refused' && status === 502) return ['unreachable'];
  if (source === 'miss' || source === 'refused') return [source];
  const verdicts: Verdict[] = [];
  if (state === 'dropped' || state === 'aborted') verdicts.push(state);
  if (failure ?? status >= 400) verdicts.push(failure ?? 'error');
  if (drifted) verdicts.push('drift');
  if (state === 'started' || !source) verdicts.push(lost ? 'unknown' : 'live');
  if (hit) verdicts.push('hit');
  else if (unsaved) verdicts.push('unsaved');
  else if (source) verdicts.push(source === 'recorded' ? source : source === 'passthrough' ? 'passed' : 'scripted');
  return verdicts;
}

/** The one word for an exchange. */
export const verdictOf = (row: Row): Verdict => verdictsOf(row)[0] ?? 'live';

/** How far an exchange is from the top of what a reader should see: 0 for a miss. */
export const rankOf = (row: Row): number => VERDICTS.indexOf(verdictOf(row));

/** Whether an exchange went other than plainly well. */
export const isTrouble = (row: Row): boolean => rankOf(row) < VERDICTS.indexOf('live');
