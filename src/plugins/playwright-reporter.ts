import type { FullConfig, Reporter, Suite, TestCase } from '@playwright/test/reporter';
import { openLink } from './link.js';

/** Playwright keeps this mark on a test or suite with `.only`, and has no public name for it. */
const hasOnly = (item?: TestCase | Suite): boolean =>
  item !== undefined && (Reflect.get(item, '_only') === true || hasOnly(item.parent));

/** The file that Playwright loaded. A test's own location may be that of a helper which defines it. */
const fileOf = ({ type, location, parent }: Suite): string | undefined =>
  type === 'file' ? location?.file : parent && fileOf(parent);

/** Tells a run which tests there are. Playwright's workers see only those that they run, so `run` adds this reporter. */
export default class implements Reporter {
  #tests: TestCase[] = [];
  #hasGrep = false;

  printsToStdio(): boolean {
    return false;
  }

  onBegin({ projects }: FullConfig, suite: Suite): void {
    this.#tests = suite.allTests();
    this.#hasGrep = projects.some(({ grep, grepInvert }) => grepInvert !== null || `${grep}` !== '/.*/');
  }

  async onEnd(): Promise<void> {
    const tests = this.#tests.map((test) => ({
      file: fileOf(test.parent),
      project: test.parent.project()?.name,
      titles: test.titlePath().slice(3),
    }));
    const only = this.#tests.find(hasOnly);
    const filter = only ? `"${only.title}" has .only` : this.#hasGrep ? "Playwright's config has grep" : undefined;
    const link = await openLink();
    await link.call('declare', { tests, filter, command: ['playwright', ...process.argv.slice(2)] });
    link.close();
  }
}
