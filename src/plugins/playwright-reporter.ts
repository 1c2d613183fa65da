import type { FullConfig, Reporter, Suite, TestCase } from '@playwright/test/reporter';
import type { Declaration } from '../suite/roster.js';
import { openLink } from './link.js';

/** Playwright keeps this mark on a test or suite with `.only`, and has no public name for it. */
const hasOnly = (item?: TestCase | Suite): boolean =>
  item !== undefined && (Reflect.get(item, '_only') === true || hasOnly(item.parent));

/** The file that Playwright loaded. A test's own location may be that of a helper which defines it. */
const fileOf = ({ type, location, parent }: Suite): string | undefined =>
  type === 'file' ? location?.file : parent && fileOf(parent);

/** The options of `playwright test` that leave no test out, each with any value that it has. */
const HARMLESS =
  /^(?:-[cj]|--(?:config|reporter|workers|retries|(?:global-)?timeout|output|shard|trace|max-failures|repeat-each|tsconfig))(?:=|$)|^(-[xu]|--(?:headed|forbid-only|fully-parallel|quiet|update-snapshots|ignore-snapshots|pass-with-no-tests|fail-on-flaky-tests))$/;

/** Why the suite may lack tests that exist. Playwright shows a reporter no filter, so any unknown word counts as one. */
function filterOf({ projects }: FullConfig, suite: Suite): string | undefined {
  const words = process.argv.slice(3);
  for (let at = 0; at < words.length; at++) {
    const word = words[at] as string;
    const match = HARMLESS.exec(word);
    if (!match) return `"${word.replace(/=.*/s, '')}" in Playwright's command may be a test filter`;
    if (match[1] === undefined && !word.includes('=')) at++;
  }
  if (projects.some(({ grep, grepInvert }) => grepInvert !== null || `${grep}` !== '/.*/'))
    return "Playwright's config has grep";
  const only = suite.allTests().find(hasOnly);
  return only && `"${only.title}" has .only`;
}

/** Tells a run which tests there are. Playwright's workers see only those that they run, so `run` adds this reporter. */
export default class implements Reporter {
  #declaration: Declaration = {};

  printsToStdio(): boolean {
    return false;
  }

  onBegin(config: FullConfig, suite: Suite): void {
    const filter = filterOf(config, suite);
    const tests = suite.allTests().map((test) => ({
      file: fileOf(test.parent) ?? test.location.file,
      project: test.parent.project()?.name,
      titles: test.titlePath().slice(3),
    }));
    const shard = config.shard ? { index: config.shard.current, total: config.shard.total } : undefined;
    // What a filter leaves out is not in the suite, and must not be taken for deleted.
    this.#declaration = filter ? { filter } : { tests, shard };
  }

  async onEnd(): Promise<void> {
    const link = await openLink();
    await link.call('declare', this.#declaration);
    link.close();
  }
}
