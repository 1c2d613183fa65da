// The CLI, the saving thread and the inspector's page run from dist/, even in tests that import the source.
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const changedAt = (path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const treeOf = (dir) => [dir, ...readdirSync(join(ROOT, dir), { recursive: true }).map((name) => join(dir, name))];

/** Whether dist/ is missing, or older than something that it is built from. */
export function isBuildStale() {
  // The notices are written once every bundle has been.
  const builtAt = changedAt('dist/NOTICES.txt');
  return ['package.json', ...treeOf('.config'), ...treeOf('src')].some((path) => changedAt(path) > builtAt);
}

function buildIfStale() {
  if (isBuildStale()) execFileSync(process.execPath, ['.config/build.js', '--no-types'], { cwd: ROOT });
}

/** Vitest's global set-up: brings dist/ up to date before each run, also in watch mode. */
export function setup(project) {
  buildIfStale();
  project.onTestsRerun(buildIfStale);
  project.provide('buildsDist', true);
}
