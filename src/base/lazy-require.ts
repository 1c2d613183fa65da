import { createRequire } from 'node:module';
import { lazy } from './lazy.js';

/** A module that synchronous code needs only sometimes, kept off the start-up path. */
export function lazyRequire<T>(name: string): () => T {
  return lazy(() => createRequire(import.meta.url)(name) as T);
}
