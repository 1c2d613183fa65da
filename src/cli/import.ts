import type { Command } from 'commander';
import { MockllmError } from '../base/errors.js';
import { count } from '../base/text.js';
import { type Imported, importFile, targetsOf } from '../import/files.js';
import { showProgress } from './log.js';
import { jobOf } from './output.js';

/** `mockllm import`. A file that cannot be imported does not stop the others. */
export async function importFiles(command: Command, files: string[]): Promise<number> {
  const { options, paths, rules, print, warn } = jobOf(command);
  const { force, all } = command.opts();
  const out = options.out ?? paths.find((path) => !/\.ya?ml$/i.test(path)) ?? 'cassettes';
  const targets = targetsOf(files, out, rules);
  const progress = showProgress('imported');
  const results: (Imported | { source: string; error: string })[] = [];
  for (const [source, file] of targets) {
    try {
      results.push(await importFile(source, file, { rules, force, all }));
    } catch (error) {
      if (!(error instanceof MockllmError)) throw error;
      results.push({ source, error: error.message });
    }
    progress(results.length, targets.size);
  }
  for (const result of results) for (const line of 'error' in result ? [result.error] : result.skipped) warn(line);
  const done = results.filter((result) => 'file' in result);
  print(results, () =>
    [
      ...done.map(
        ({ source, file, format, exchanges }) => `${source} (${format}) → ${file}: ${count(exchanges, 'exchange')}`,
      ),
      `imported ${done.length} of ${count(results.length, 'file')}`,
    ].join('\n'),
  );
  return done.length < results.length ? 1 : 0;
}
