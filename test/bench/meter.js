// Loaded into a process under test, to leave what it has used in the file that the query of this module's URL names.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';

const STATUS = '/proc/self/status';

process.on('exit', () => {
  const { userCPUTime, systemCPUTime, maxRSS, fsWrite } = process.resourceUsage();
  // On Linux, `maxRSS` starts at the size of the parent.
  const peak = existsSync(STATUS) ? /VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, 'utf8'))[1] : maxRSS;
  const usage = { cpu: userCPUTime + systemCPUTime, peak: peak * 1024, written: fsWrite * 512 };
  writeFileSync(decodeURIComponent(new URL(import.meta.url).search.slice(1)), JSON.stringify(usage));
});
