import type { IncomingMessage, RequestListener } from 'node:http';
import type { Socket } from 'node:net';
import { resolve } from 'node:path';
import { DIRECTIVE_USAGE } from '../answer/directives.js';
import { messageOf } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { VERSION } from '../base/version.js';
import { checkName } from '../cassette/load.js';
import type { Outline, Summary } from '../journal/entry.js';
import { startLog } from '../journal/log-file.js';
import { verdictOf } from '../journal/verdict.js';
import { watchCassettes } from '../match/watch.js';
import type { Handlers } from '../transport/listener.js';
import { baseUrlsAndKeys, type Interception } from './environment.js';
import type { CloseOptions, Mock } from './mock.js';
import { toFilter } from './options.js';
import { CONTROL_PATH, route } from './routes.js';
import type { Session } from './session.js';

/** Where a session is reached. */
export interface Place {
  url: string;
  port: number;
  interception?: Interception;
}

/** A session with its public API, ready to answer on any port. */
export interface Service extends Handlers {
  session: Session;
  mock: Mock;
}

/** The URL by which this machine reaches a port. */
export function urlOf(host: string, port: number): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

/** `place` is asked only once a port is open. `disconnect` ends the session's connections when it closes. */
export function serviceOf(session: Session, place: () => Place, disconnect: () => Promise<void>): Service {
  const { settings, interceptor, journal, store, answers, preparer, gates, waits, recorder, settler } = session;
  const { record, missing, strict, log, token } = settings;
  const { scripts } = answers;
  const loadControl = lazy(async () => (await import('./control.js')).controlHandler(mock, session));
  const control: RequestListener = (request, response) => void loadControl().then((on) => on(request, response));
  const closeLog = log === undefined ? undefined : startLog(journal, log);
  const stopWatching = settings.watch && !record ? watchCassettes(store) : undefined;

  const summary = (notes?: string[], unused = store.unused()): Summary => {
    const { notes: saved = [], leftOverNotes = [] } = recorder?.updater ?? {};
    const uncompared = settings.accept && notes ? [] : store.format1Notes;
    const all = [...(notes ?? [...saved, ...leftOverNotes]), ...uncompared, ...interceptor.notes];
    return journal.summary(store.set.problems, all, unused, [...interceptor.tunnelled]);
  };

  let closing: Promise<Summary> | undefined;
  async function close({ passed = false, prune }: CloseOptions): Promise<Summary> {
    for (const leave of session.sockets) leave();
    await disconnect();
    await recorder?.close();
    waits.close();
    stopWatching?.();
    const { sound } = verdictOf(journal.summary([], [], []), { strict, passed });
    const commits = prune || settler || (record && settings.staged);
    const committed = commits ? await (await import('../record/commit.js')).commit(session, sound, prune) : undefined;
    await recorder?.removeLateSecrets();
    await closeLog?.();
    return summary(committed?.notes, committed?.unused);
  }

  /** A listener is the user's code: its failure fails the run, and stops nothing. */
  function notify(callback: (exchange: Outline) => unknown, exchange: Outline): void {
    const fail = (error: unknown): void => journal.problem(`an onExchange listener failed: ${messageOf(error)}`);
    try {
      const result = callback(exchange);
      if (result) Promise.resolve(result).catch(fail);
    } catch (error) {
      fail(error);
    }
  }

  const mock: Mock = {
    get url() {
      return place().url;
    },
    get port() {
      return place().port;
    },
    token,
    get inspectorUrl() {
      return `${mock.url}${CONTROL_PATH}/${token === undefined ? '' : `?token=${encodeURIComponent(token)}`}`;
    },
    get env() {
      const { url, interception } = place();
      const changes = {
        ...baseUrlsAndKeys(session, url),
        ...(settings.intercept && { ...interception?.trust, ...interception?.proxy }),
      };
      return Object.fromEntries(
        Object.entries(changes).filter((change): change is [string, string] => change[1] !== undefined),
      );
    },
    queue: answers.queue,
    urlFor: (cassette) => `${mock.url}/@${encodeURIComponent(checkName(cassette))}`,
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
        url: mock.url,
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
  return {
    session,
    mock,
    request: (request, response) => route(session, control, request, response),
    upgrade: async (request: IncomingMessage, socket: Socket, head: Buffer) =>
      (await import('./upgrade.js')).upgrade(session, request, socket, head),
    interceptor: () => interceptor,
  };
}
