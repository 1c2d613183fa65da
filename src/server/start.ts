import { resolve } from 'node:path';
import { DIRECTIVE_USAGE } from '../answer/directives.js';
import { MockllmError, messageOf } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { isLoopback } from '../base/loopback.js';
import { VERSION } from '../base/version.js';
import { checkName } from '../cassette/load.js';
import { failuresOf } from '../journal/describe.js';
import type { Outline, Summary } from '../journal/entry.js';
import { startLog } from '../journal/log-file.js';
import { baseUrlChanges, dummyCredentials } from '../protocols/environment.js';
import { listen } from '../transport/listener.js';
import type { CloseOptions, Mock } from './mock.js';
import { type MockOptions, toFilter, toSettings } from './options.js';
import { CONTROL_PATH, requestListener, upgradeListener } from './routes.js';
import { type Harness, Session } from './session.js';
import { watchCassettes } from './watch.js';

/** Loads what recording needs. Replay never does, so it has no way to open a connection. */
async function startRecording(session: Session): Promise<void> {
  const { upstream, passthrough, force, missing } = session.settings;
  if (!upstream?.length)
    throw new MockllmError('recording needs an upstream: pass --upstream with a provider, such as openai, or a URL');
  const [{ Recorder }, { parseUpstreams }] = await Promise.all([
    import('../record/recorder.js'),
    import('../transport/upstreams.js'),
  ]);
  const upstreams = parseUpstreams(upstream);
  const { folder, cassetteSet, stored, chains, journal, pacing, harness, tally } = session;
  const problem = (message: string): void => tally.note('problems', message);
  session.recorder = new Recorder({
    folder,
    cassetteSet,
    stored,
    chains,
    journal,
    upstreams,
    force,
    missing,
    staged: harness.staged,
    dropDelay: pacing.dropDelay,
    problem,
  });
  if (passthrough?.length)
    session.passthrough = new (await import('../transport/passthrough.js')).Passthrough(upstreams);
}

function urlOf(host: string, port: number): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

/** Starts a server, and gives the session behind it as well. */
export async function startSession(
  options: MockOptions,
  harness: Harness = {},
): Promise<{ mock: Mock; session: Session }> {
  const settings = toSettings(options);
  const { host = '127.0.0.1', record, missing, strict, log } = settings;
  const session = new Session(settings, harness);
  const { journal, scripts } = session;
  if (record) await startRecording(session);
  const control = lazy(async () => {
    const [{ controlHandler }, { inspectorRoutes }] = await Promise.all([
      import('./control.js'),
      import('./inspector-routes.js'),
    ]);
    return controlHandler(mock, session, inspectorRoutes(session));
  });
  const onRequest = requestListener(
    session,
    (request, response) => void control().then((handle) => handle(request, response)),
  );
  const problem = (message: string): void => session.tally.note('problems', message);
  const closeLog = log === undefined ? undefined : startLog(journal, log, problem);
  const listener = await listen(host, settings.port ?? 0, onRequest, session.passthrough && upgradeListener(session));
  const stopWatching = settings.watch && !record ? watchCassettes(session) : undefined;
  const url = urlOf(host, listener.port);
  const token = settings.token ?? (isLoopback(host) ? undefined : crypto.randomUUID());

  let closing: Promise<Summary> | undefined;
  async function close({ passed, prune }: CloseOptions): Promise<Summary> {
    await listener.close();
    await session.recorder?.close();
    journal.close();
    stopWatching?.();
    const commits = prune || (record && harness.staged);
    const committed = commits
      ? await (await import('../record/commit.js')).commit(session, passed === true, prune)
      : undefined;
    await session.recorder?.removeLateSecrets();
    await closeLog?.();
    const summary = session.summary();
    return committed ? session.redacted({ ...committed, problems: summary.problems }) : summary;
  }

  /** A listener is the user's code: its failure fails the run, and stops nothing. */
  async function tell(hear: (exchange: Outline) => unknown, exchange: Outline): Promise<void> {
    try {
      await hear(exchange);
    } catch (error) {
      problem(`an onExchange listener failed: ${messageOf(error)}`);
    }
  }

  const mock: Mock = {
    url,
    port: listener.port,
    token,
    inspectorUrl: `${url}${CONTROL_PATH}/${token === undefined ? '' : `?token=${encodeURIComponent(token)}`}`,
    get env() {
      const changes = { ...baseUrlChanges(url, process.env), ...(!record && dummyCredentials(process.env)) };
      return Object.fromEntries(
        Object.entries(changes).filter((change): change is [string, string] => change[1] !== undefined),
      );
    },
    queue: session.queue,
    urlFor: (cassette) => `${url}/@${encodeURIComponent(checkName(cassette))}`,
    script: (marker, steps, scriptOptions) => scripts.add(marker, steps, scriptOptions),
    rule: (rule) => scripts.addRule(rule),
    fault: (target, fault) => scripts.addFault(toFilter(target), fault),
    gate: (marker, gateOptions) => session.gates.add(marker, toFilter(gateOptions)),
    waitFor: (marker, state, { timeout, ...filter } = {}) =>
      journal.waitFor(toFilter({ ...filter, marker }), state, timeout),
    journal: (filter) => journal.traces(toFilter(filter)).map((trace) => journal.entry(trace)),
    turns: (filter) => journal.turns(toFilter(filter)),
    onExchange: (hear) => journal.listen((trace) => trace.state !== 'started' && tell(hear, trace.outline())),
    summary: () => session.summary(),
    failures: () => failuresOf(session.summary(), strict),
    info() {
      const { cassettes, entries, digest } = session.cassetteSet;
      return {
        version: VERSION,
        pid: process.pid,
        url,
        mode: record ? (missing ? 'missing' : 'record') : 'replay',
        log: log === undefined ? null : resolve(log),
        directives: DIRECTIVE_USAGE,
        cassettes: { files: cassettes.length, exchanges: entries.length, digest: digest() },
      };
    },
    reset: () => session.reset(),
    close(closeOptions = {}) {
      closing ??= close(closeOptions);
      return closing;
    },
    async [Symbol.asyncDispose]() {
      await mock.close();
    },
  };
  return { mock, session };
}

/** Starts a server, on a free port unless one is given. */
export async function startMock(options: MockOptions = {}): Promise<Mock> {
  return (await startSession(options)).mock;
}
