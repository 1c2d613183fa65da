import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The Chromium on the PATH, if there is one. */
export const CHROMIUM = process.env.PATH.split(delimiter)
  .map((dir) => join(dir, 'chromium'))
  .find(existsSync);

/** Skips a test where there is no Chromium. `.ci/run` installs one, so none is skipped there. */
export function needChromium(context) {
  if (!CHROMIUM) context.skip('there is no chromium on the PATH');
}
