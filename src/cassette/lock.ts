import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { hiddenSibling } from './load.js';

// A lock is a folder beside the file, and its holder has a workspace in it. A waiter cannot tell a killed holder from a
// suspended one, so when a lease runs out it deletes the workspace. A holder changes the file by renaming something out
// of its workspace or into it, which then fails: one that has lost the lock cannot overwrite its successor's work.

const FIRST_LEASE_MS = 5000;
const LONGEST_LEASE_MS = 160_000;

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

/** Runs a step that another process may get in the way of. Gives `undefined` if one did. */
function contested<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch (error) {
    if (['EEXIST', 'ENOENT', 'ENOTEMPTY'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

function release(lock: string, workspaces: string[]): void {
  contested(() => {
    for (const name of workspaces) rmSync(join(lock, name), { recursive: true, force: true });
    rmdirSync(lock);
  });
}

function tryAcquire(lock: string, workspace: string): boolean {
  const holders = contested(() => {
    mkdirSync(lock);
    mkdirSync(join(lock, workspace));
    return readdirSync(lock);
  });
  // A process that was suspended between those two steps may have made its workspace in another's lock.
  if (holders && holders.length > 1) release(lock, [workspace]);
  return holders?.length === 1 && holders[0] === workspace;
}

/** Waits for the lock. Leases are timed by the waiter, since the clocks of machines that share a folder may differ. */
async function acquire(lock: string, workspace: string): Promise<void> {
  let seen = { state: '', since: 0 };
  while (!tryAcquire(lock, workspace)) {
    const holders = contested(() => readdirSync(lock)) ?? [];
    const state = `${holders} ${statSync(lock, { throwIfNoEntry: false })?.mtimeMs}`;
    if (state !== seen.state) seen = { state, since: performance.now() };
    const lease = Number(/^\d+(?=ms-)/.exec(holders[0] ?? '')?.[0] ?? FIRST_LEASE_MS);
    if (performance.now() - seen.since > lease) release(lock, holders);
    await setTimeout(2 + Math.random() * 10);
    // The file's folder may have been deleted meanwhile.
    mkdirSync(join(lock, '..'), { recursive: true });
  }
}

/** The right to change a file. Once it has been taken away, each method throws `ENOENT` and changes nothing. */
export interface Lock {
  /** Replaces the file in one step with the draft that `write` makes. A crash or a full disk leaves the old one. */
  replace(write: (draft: string) => void): void;
  remove(): void;
  /** Throws unless the lock is still held. */
  confirm(): void;
}

/** Runs a change to a file while no other process does. If it loses the lock it is run again, with a longer lease. */
export async function withLock(file: string, change: (lock: Lock) => void): Promise<void> {
  const lock = hiddenSibling(file, 'lock');
  for (let lease = FIRST_LEASE_MS; ; lease *= 2) {
    const workspace = `${lease}ms-${randomUUID().slice(0, 8)}`;
    const draft = join(lock, workspace, 'draft');
    await acquire(lock, workspace);
    try {
      return change({
        replace(write) {
          write(draft);
          renameSync(draft, file);
        },
        remove: () => void (existsSync(file) && renameSync(file, draft)),
        confirm: () => void statSync(join(lock, workspace)),
      });
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' || lease >= LONGEST_LEASE_MS) throw error;
    } finally {
      release(lock, [workspace]);
    }
  }
}
