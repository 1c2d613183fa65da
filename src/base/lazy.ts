import { createRequire } from 'node:module';

/** Computes a value on first use and keeps it. */
export function lazy<T>(compute: () => T): () => T {
  let held: { value: T } | undefined;
  return () => {
    held ??= { value: compute() };
    return held.value;
  };
}

/** A module that synchronous code needs only sometimes, kept off the start-up path. */
export function lazyRequire<T>(name: string): () => T {
  return lazy(() => createRequire(import.meta.url)(name) as T);
}
