import type { Changes } from '../protocols/environment.js';

// There is one `process.env`, so what has been borrowed from it is kept once for the process.
const loans: { env: NodeJS.ProcessEnv; changes: Changes; before: Changes }[] = [];

function apply(env: NodeJS.ProcessEnv, changes: Changes): void {
  for (const [name, value] of Object.entries(changes)) {
    if (env[name] === value) continue;
    if (value === undefined) delete env[name];
    else env[name] = value;
  }
}

/** Changes an environment, and gives the function that undoes it. Loans may end in any order. */
export function borrowEnvironment(changes: Changes, env = process.env): () => void {
  const loan = { env, changes, before: Object.fromEntries(Object.keys(changes).map((name) => [name, env[name]])) };
  loans.push(loan);
  apply(env, changes);
  return () => {
    const at = loans.indexOf(loan);
    if (at < 0) return;
    loans.splice(at, 1);
    for (const [name, value] of Object.entries(loan.before)) {
      const next = loans.slice(at).find((later) => later.env === env && name in later.changes);
      if (next) next.before[name] = value;
      else apply(env, { [name]: value });
    }
  };
}

/** The user's environment: what it was before the loans, unless the user has changed it since. */
export function ownEnvironment(env = process.env): NodeJS.ProcessEnv {
  const own = { ...env };
  for (const { changes, before } of loans.filter((loan) => loan.env === env).reverse())
    for (const name in changes) if (own[name] === changes[name]) apply(own, { [name]: before[name] });
  return own;
}
