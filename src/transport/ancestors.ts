import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

/** A running process. `age` is in seconds. */
export interface Process {
  pid: number;
  parent: number;
  age: number;
}

/** Linux counts a process's start in hundredths of a second since boot. */
const TICKS_A_SECOND = 100;

function readFromProc(pid: number): Process | undefined {
  try {
    // The command's name comes second, in brackets, and may hold anything.
    const fields = readFileSync(`/proc/${pid}/stat`, 'latin1')
      .replace(/^.*\) /s, '')
      .split(' ');
    const uptime = Number.parseFloat(readFileSync('/proc/uptime', 'latin1'));
    return { pid, parent: Number(fields[1]), age: uptime - Number(fields[19]) / TICKS_A_SECOND };
  } catch {
    return undefined;
  }
}

const LIST_ON_WINDOWS =
  "Get-CimInstance Win32_Process | Where-Object CreationDate | ForEach-Object { '{0} {1} {2}' -f $_.ProcessId, $_.ParentProcessId, [int]((Get-Date) - $_.CreationDate).TotalSeconds }";

/** Seconds from `[[days-]hours:]minutes:seconds`, or from seconds alone. */
const secondsIn = (elapsed: string): number =>
  elapsed
    .split(/[-:]/)
    .reverse()
    .reduce((sum, part, at) => sum + Number(part) * ([1, 60, 3600, 86_400][at] ?? 0), 0);

/** Every process, on a system without `/proc`. */
export function listProcesses(): Map<number, Process> {
  const [command, ...args] =
    process.platform === 'win32'
      ? ['powershell', '-NoProfile', '-Command', LIST_ON_WINDOWS]
      : ['/bin/ps', '-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'etime='];
  const rows = execFileSync(command, args, { encoding: 'latin1' }).matchAll(/(\d+) +(\d+) +([\d:-]+)/g);
  return new Map(
    Array.from(rows, ([, pid, parent, elapsed = '']) => [
      Number(pid),
      { pid: Number(pid), parent: Number(parent), age: secondsIn(elapsed) },
    ]),
  );
}

/** This process, its parent, and so on. */
export function lineage(): Process[] {
  const listed = existsSync('/proc/self/stat') ? undefined : listProcesses();
  const find = (pid: number): Process | undefined => (listed ? listed.get(pid) : readFromProc(pid));
  const found = new Map<number, Process>();
  for (let one = find(process.pid); one && !found.has(one.pid); one = find(one.parent)) found.set(one.pid, one);
  return [...found.values()];
}
