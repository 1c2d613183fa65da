import type { RequestListener } from 'node:http';
import { resolve } from 'node:path';
import { DIRECTIVE_USAGE } from '../answer/directives.js';
import { messageOf } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { isLoopback } from '../base/loopback.js';
import { VERSION } from '../base/version.js';
import { checkName } from '../cassette/load.js';
import type { Outline, Summary } from '../journal/entry.js';
import { startLog } from '../journal/log-file.js';
import { verdictOf } from '../journal/verdict.js';
import { watchCassettes } from '../match/watch.js';
import { listen } from '../transport/listener.js';
import { TrustFiles } from '../transport/trust.js';
import { baseUrlsAndKeys, type Interception, intercept } from './environment.js';
import type { CloseOptions, Mock } from './mock.js';
import { type MockOptions, toFilter, toSettings } from './options.js';
import { CONTROL_PATH, route } from './routes.js';
import { type Harness, openSession, type Session } from './session.js';

function urlOf(host: string, port: number): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

/** Starts a server, and gives the session behind it as well. */
export async function startSession(
  options: MockOptions,
  harness: Harness = {},
): Promise<{ mock: Mock; session: Session; interception?: Interception }> {
  const settings = toSettings(options);
  const { host = '127.0.0.1', record, missing, strict, log } = settings;
  const token = settings.token ?? (isLoopback(host) ? undefined : crypto.randomUUID());
  const session = await openSession({ ...settings, ...harness, token });
  const { interceptor, journal, store, answers, preparer, gates, waits, recorder, settler } = session;
  const { scripts } = answers;
  const loadControl = lazy(async () => (await import('./control.js')).controlHandler(mock, session));
  const control: RequestListener = (request, response) => void loadControl().then((on) => on(request, response));
  const onRequest: RequestListener = (request, response) => route(session, control, request, response);
  const closeLog = log === undefined ? undefined : startLog(journal, log);
  // Nothing may be awaited once the port is open, since a request needs all that follows.
  const files =
    harness.tunnels || settings.intercept
      ? new TrustFiles((await interceptor.decrypter.authority()).certificate, session.env)
      : undefined;
  const listener = await listen(host, settings.port ?? 0, onRequest, interceptor, async (...upgrading) =>
    (await import('./upgrade.js')).upgrade(session, ...upgrading),
  ).catch((error) => {
    files?.remove();
    throw error;
  });
  const url = urlOf(host, listener.port);
  const interception = files && intercept(session, url, files);
  const stopWatching = settings.watch && !record ? watchCassettes(store) : undefined;

  const summary = (notes?: string[], unused = store.unused()): Summary => {
    const { notes: saved = [], leftOverNotes = [] } = recorder?.updater ?? {};
    const uncompared = settings.accept && notes ? [] : store.format1Notes;
    const all = [...(notes ?? [...saved, ...leftOverNotes]), ...uncompared, ...interceptor.notes];
    return journal.summary(store.set.problems, all, unused, [...interceptor.tunnelled]);
  };

  let closing: Promise<Summary> | undefined;
  async function close({ passed = false, prune }: CloseOptions): Promise<Summary> {
    await listener.close();
    files?.remove();
    await recorder?.close();
    waits.close();
    stopWatching?.();
    const { sound } = verdictOf(journal.summary([], [], []), { strict, passed });
    const commits = prune || settler || (record && harness.staged);
    const committed = commits ? await (await import('../record/commit.js')).commit(session, sound, prune) : undefined;
    await recorder?.removeLateSecrets();
    await closeLog?.();
    return summary(committed?.notes, committed?.unused);
  }

  /** A listener is the user's code: its failure fails the run, and stops nothing. */
  async function notify(callback: (exchange: Outline) => unknown, exchange: Outline): Promise<void> {
    try {
      await callback(exchange);
    } catch (error) {
      journal.problem(`an onExchange listener failed: ${messageOf(error)}`);
    }
  }

  const mock: Mock = {
    url,
    port: listener.port,
    token,
    inspectorUrl: `${url}${CONTROL_PATH}/${token === undefined ? '' : `?token=${encodeURIComponent(token)}`}`,
    get env() {
      const changes = {
        ...baseUrlsAndKeys(session, url),
        ...(settings.intercept && { ...interception?.trust, ...interception?.proxy }),
      };
      return Object.fromEntries(
        Object.entries(changes).filter((change): change is [string, string] => change[1] !== undefined),
      );
    },
    queue: answers.queue,
    urlFor: (cassette) => `${url}/@${encodeURIComponent(checkName(cassette))}`,
    script: (marker, steps, scriptOptions) => scripts.add(marker, steps, scriptOptions),
    rule: (rule) => scripts.addRule(rule),
    fault: (target, fault) => scripts.addFault(toFilter(target), fault),
    gate: (marker, gateOptions) => gates.add(marker, toFilter(gateOptions)),
    waitFor: (marker, state, { timeout, ...filter } = {}) =>
      waits.waitFor(toFilter({ ...filter, marker }), state, timeout),
    journal: (filter) => journal.traces(toFilter(filter)).map((trace) => journal.entry(trace)),
    turns: (filter) => journal.turns(toFilter(filter)),
    onExchange: (callback) => journal.listen((trace) => trace.state !== 'started' && notify(callback, trace.outline())),
    recordedAt: (filter) => store.recordedAt(toFilter(filter)),
    summary: () => summary(),
    failures: () => verdictOf(summary(), { strict }).failures,
    info() {
      const { cassettes, entries, digest } = store.set;
      return {
        version: VERSION,
        pid: process.pid,
        url,
        mode: record ? (missing ? 'missing' : 'record') : (store.settling ?? 'replay'),
        log: log === undefined ? null : resolve(log),
        directives: DIRECTIVE_USAGE,
        cassettes: { files: cassettes.length, exchanges: entries.length, digest: digest() },
      };
    },
    reset() {
      gates.openAll();
      for (const part of [answers, preparer, store, interceptor]) part.reset();
      journal.clear();
    },
    close(closeOptions = {}) {
      closing ??= close(closeOptions);
      return closing;
    },
    async [Symbol.asyncDispose]() {
      await mock.close();
    },
  };
  return { mock, session, interception };
}

/** Starts a server, on a free port unless one is given. */
export async function startMock(options: MockOptions = {}): Promise<Mock> {
  return (await startSession(options)).mock;
}
