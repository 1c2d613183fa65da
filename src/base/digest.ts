import { lazyRequire } from './lazy-require.js';

const crypto = lazyRequire<typeof import('node:crypto')>('node:crypto');

/** A short, stable stand-in for content: the first hex digits of its SHA-256. */
export function digest(content: string | Uint8Array, length = 12): string {
  return crypto().hash('sha256', content).slice(0, length);
}

/** Whether two secrets are equal. Comparing their digests takes a time that says nothing of where they differ. */
export const isSameSecret = (one: string, other: string): boolean => digest(one, 64) === digest(other, 64);
