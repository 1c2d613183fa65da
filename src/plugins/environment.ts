import type { Changes } from '../protocols/environment.js';

// There is one `process.env`, so what it held before any test changed it is kept once for the process.
const originals: Changes = {};
let borrowers = 0;

function apply(changes: Changes): void {
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}

/** Changes `process.env`, and gives the function that undoes it. Where tests overlap, the last to end does so. */
export function borrowEnvironment(changes: Changes): () => void {
  for (const name of Object.keys(changes)) if (!(name in originals)) originals[name] = process.env[name];
  apply(changes);
  borrowers++;
  return () => {
    if (--borrowers > 0) return;
    apply(originals);
    for (const name of Object.keys(originals)) delete originals[name];
  };
}

/** The user's environment, without what tests have borrowed. */
export const ownEnvironment = (): NodeJS.ProcessEnv => ({ ...process.env, ...originals });
