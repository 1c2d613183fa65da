import { randomUUID } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { threadId } from 'node:worker_threads';
import { MockllmError } from '../base/errors.js';
import type { Process } from './ancestors.js';

// MCP clients start a server's command with a cleaned environment, so `mockllm mcp` cannot be told its run by a
// variable. A run leaves a file named after its process instead, and the command looks for those of its ancestors.

/** `TMPDIR` is among the variables that clients drop. On Windows they keep `TEMP`. */
const FOLDER = process.platform === 'win32' ? tmpdir() : '/tmp';

const NAME = /^mockllm-(\d+)-[\da-f-]{36}\.json$/;

/** A file's time and a process's age are each exact only to about a second. */
const CLOCK_SLACK_MS = 2000;

interface Announcement {
  url: string;
  /** The worker thread that made it, as Node numbers it and as its folder under `/proc` on Linux. */
  thread?: number;
  task?: string;
  at: number;
}

/** Gives `undefined` where a file is absent or may not be used. */
function attempt<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

/** Tells the `mockllm mcp` commands below a process to use the server at a URL. Gives a function that undoes it. */
export function announce(pid: number, url: string): () => void {
  const file = join(FOLDER, `mockllm-${pid}-${randomUUID()}.json`);
  const own = pid === process.pid && { thread: threadId, task: attempt(() => readlinkSync('/proc/thread-self')) };
  // A run without MCP must not fail because the folder is read-only.
  attempt(() => writeFileSync(file, JSON.stringify({ url, ...own }), { flag: 'wx', mode: 0o600 }));
  const withdraw = (): void => {
    process.off('exit', withdraw);
    attempt(() => rmSync(file));
  };
  process.on('exit', withdraw);
  return withdraw;
}

/** Reads a file, unless it is another user's, or was left by an earlier process with the same id. */
function read(name: string, { age }: Process): Announcement | undefined {
  const file = join(FOLDER, name);
  const stats = lstatSync(file);
  const isOwn = stats.isFile() && stats.uid === (process.getuid?.() ?? stats.uid);
  const isCurrent = stats.mtimeMs > Date.now() - age * 1000 - CLOCK_SLACK_MS;
  return isOwn && isCurrent ? { ...JSON.parse(readFileSync(file, 'utf8')), at: stats.mtimeMs } : undefined;
}

/** Of one process's announcements, the latest of the thread that started a child. */
function forChild(all: Announcement[], child: number): Announcement | undefined {
  const started = ({ task }: Announcement): boolean | undefined =>
    attempt(() => readFileSync(`/proc/${task}/children`, 'latin1'))
      ?.split(' ')
      .includes(`${child}`);
  const sure = all.filter(started);
  const possible = sure.length > 0 ? sure : all;
  if (new Set(possible.map(({ thread = 0 }) => thread)).size > 1)
    throw new MockllmError(
      "several test threads have a server, and nothing shows which started this command; pass MOCKLLM_URL in the MCP client's env",
    );
  return possible.sort((a, b) => b.at - a.at)[0];
}

/** The URL that the nearest ancestor of this process has announced, if any has. */
export async function announcedUrl(): Promise<string | undefined> {
  const names = attempt(() => readdirSync(FOLDER).filter((name) => NAME.test(name))) ?? [];
  if (names.length === 0) return undefined;
  let child = process.pid;
  for (const ancestor of (await import('./ancestors.js')).lineage().slice(1)) {
    const own = names.filter((name) => NAME.exec(name)?.[1] === `${ancestor.pid}`);
    const found = forChild(
      own.flatMap((name) => attempt(() => read(name, ancestor)) ?? []),
      child,
    );
    if (found) return found.url;
    child = ancestor.pid;
  }
  return undefined;
}
