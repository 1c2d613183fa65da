import { AsyncLocalStorage } from 'node:async_hooks';
import * as runner from 'node:test';
import { MockllmError } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { numbering, type TestPlace } from '../suite/cassette-path.js';
import type { TestOptions } from '../suite/settings.js';
import { testContext } from './connections.js';
import { commandToRun } from './fixtures.js';
import { sharedProcess, type TestProcess, type TestServer } from './test-process.js';
import { withholdKeys } from './withhold.js';

export { after, afterEach, before, beforeEach, mock } from 'node:test';

/** Node's context of a test, with the server as that test sees it. */
export type TestContext = runner.TestContext & { mockllm: TestServer };

/** Node's options of a test or suite, with those of mockllm. */
export type Options = runner.TestOptions & { mockllm?: TestOptions };

type Definer<Body> = (name: string, optionsOrBody?: Options | Body, body?: Body) => Promise<void>;
type WithVariants<Body> = Definer<Body> & Record<'only' | 'skip' | 'todo', Definer<Body>>;
type TestBody = (context: TestContext, done: (error?: unknown) => void) => unknown;
type SuiteBody = (context: runner.SuiteContext) => unknown;

/** What the suites around a test give it. */
interface Scope {
  titles: string[];
  concurrent?: boolean;
  options?: TestOptions;
}

const [, file = ''] = process.argv;
const testFile = { file, marksFolder: true };
const command = commandToRun('node --test', file);
const scopes = new AsyncLocalStorage<Scope>();
const placeOf = numbering(testFile);
const defined: TestPlace[] = [];
/** Node does not run the body of a suite that it leaves out, so its tests stay unknown. */
let suitesUnseen = 0;
let hasOnly = false;

/** `node --test` itself runs no test, though `--import` loads this there too. */
const isRunner = process.execArgv.includes('--test') && !process.env.NODE_TEST_CONTEXT;

async function start(): Promise<TestProcess> {
  withholdKeys();
  const worker = await sharedProcess({ ...testFile, command });
  worker.point();
  return worker;
}

const starting = isRunner ? undefined : start();

/** Settles once calls at import time can be answered. */
export const ready: Promise<unknown> = Promise.resolve(starting);

async function endFile(): Promise<void> {
  const worker = await starting;
  const flags = [...process.execArgv, ...(process.env.NODE_OPTIONS?.split(' ') ?? [])];
  const flag = flags.find((one) => /^--test-(only|(name|skip)-pattern)/.test(one))?.replace(/=.*/s, '');
  const filter = flag ? `Node had ${flag}` : hasOnly ? `${file} has .only` : undefined;
  await worker?.declare({ tests: suitesUnseen > 0 ? [] : defined, filter });
  await worker?.settle();
}

/** A file that defines no test through this module has no hook, and its calls are judged as the process ends. */
const endWithProcess = (): void => void endFile();
process.once('beforeExit', endWithProcess);

const endWithTests = lazy(() => {
  if (!starting)
    throw new MockllmError('mockllm/node-test needs a process for each test file; leave test isolation on');
  process.off('beforeExit', endWithProcess);
  runner.after(endFile);
});

/** Gives a function of Node's the shape of its `test`, with the variants as options. */
function definer<Body>(define: (scope: Scope, options: Options, body?: Body) => Promise<void>): WithVariants<Body> {
  const variant =
    (extra: Options): Definer<Body> =>
    (...args: unknown[]) => {
      const body = args.find((one) => typeof one === 'function') as (Body & { name: string }) | undefined;
      const options: Options = { ...(args.find((one) => typeof one === 'object') as object), ...extra };
      const name = args.find((one) => typeof one === 'string') ?? (body?.name || '<anonymous>');
      const outer = scopes.getStore() ?? { titles: [] };
      endWithTests();
      hasOnly ||= Boolean(options.only);
      const scope = { ...outer, titles: [...outer.titles, name], options: { ...outer.options, ...options.mockllm } };
      return define(scope, options, body);
    };
  return Object.assign(variant({}), {
    only: variant({ only: true }),
    skip: variant({ skip: true }),
    todo: variant({ todo: true }),
  });
}

async function runTest(
  context: runner.TestContext,
  place: TestPlace,
  scope: Scope,
  isTodo: boolean,
  body: TestBody,
): Promise<void> {
  const { concurrent, options } = scope;
  const worker = (await starting) as TestProcess;
  const begun = await worker.begin({ ...place, concurrent, options, command }, (note) => context.diagnostic(note));
  let [passed, isLeftOut, hasFailedSubtest] = [false, isTodo, false];
  for (const name of ['skip', 'todo'] as const) {
    const own = context[name].bind(context);
    context[name] = (message) => {
      isLeftOut = true;
      own(message);
    };
  }
  // A time-out, or an `after` that throws, keeps Node from running the hook below.
  context.signal.addEventListener('abort', () => begun.finish(false).catch(() => undefined));
  context.afterEach((subtest) => {
    hasFailedSubtest ||= Boolean(Reflect.get(subtest, 'error'));
  });
  const own = Object.assign(context, { mockllm: begun.mock });
  const call = (): unknown =>
    body.length < 2
      ? Reflect.apply(body, own, [own])
      : new Promise<void>((resolve, reject) => body(own, (error) => (error ? reject(error) : resolve())));
  try {
    await (concurrent ? testContext.run(begun.name, call) : call());
    passed = true;
  } finally {
    // Being the last, this hook runs after the test's own, and after its subtests.
    context.after(() => {
      const hasFailed = !passed || hasFailedSubtest || Boolean(Reflect.get(context, 'error'));
      const ending = begun.finish(!hasFailed && !isLeftOut);
      // Node shows only a test's first error.
      return hasFailed ? ending.catch(({ message }) => context.diagnostic(message)) : ending;
    });
  }
}

/** Node's `test`, with a cassette for each test. Subtests share their parent's. */
export const test: WithVariants<TestBody> = definer<TestBody>((scope, options, body) => {
  const place = placeOf(scope.titles);
  defined.push(place);
  const run = body && ((context: runner.TestContext) => runTest(context, place, scope, Boolean(options.todo), body));
  return runner.test(scope.titles.at(-1), options, run);
});

/** Node's `describe`, which adds its title to the names of the cassettes. */
export const describe: WithVariants<SuiteBody> = definer<SuiteBody>((scope, options, body) => {
  const { concurrency } = options;
  const concurrent = scope.concurrent || concurrency === true || Number(concurrency) > 1;
  suitesUnseen++;
  return runner.describe(scope.titles.at(-1), options, async (context) => {
    suitesUnseen--;
    await scopes.run({ ...scope, concurrent }, () => body?.(context));
  });
});

export { describe as suite, test as it };
export default test;
