import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { clearTimeout, setTimeout } from 'node:timers';
import { lazy } from '../base/lazy.js';
import { count } from '../base/text.js';
import type { Summary } from '../journal/entry.js';
import { verdictOf } from '../journal/verdict.js';
import { type Place, type Service, serviceOf } from '../server/service.js';
import type { Session } from '../server/session.js';
import type { Interceptor } from '../transport/interceptor.js';
import type { Handlers, Listener } from '../transport/listener.js';
import type { EarlyClients } from './early-clients.js';

/** What a runner is to do about a test that has ended: fail it for these reasons, and print those notes with it. */
export interface Outcome {
  failures: string[];
  notes: string[];
}

/** How long the calls that a test leaves running, such as one for a title, may go on. */
const GRACE_MS = 5000;

/** How long a test that has been silent waits for a call that it set off, before it fails. */
const FIRST_REQUEST_MS = 1500;

const silence = (cassette: string, exchanges: number): string =>
  [
    `the test made no request, but ${cassette} holds ${count(exchanges, 'exchange')}, so nothing was checked.`,
    'If it no longer calls a model, delete that file. Otherwise its calls went past mockllm,',
    'or came from a backend that does not pass the name of the test on. See docs/testing.md',
  ].join('\n');

/** A session that shares its port with others: one attempt of a test, or the calls outside any. */
export class TestSession implements Handlers {
  readonly service: Service;
  place: Place = { url: '', port: 0 };
  /** A port that is the test's alone. */
  listener?: Listener;
  earlyClients?: EarlyClients;
  readonly #responses = new Set<ServerResponse>();
  #onRequest?: () => void;
  #passed = false;

  constructor(session: Session) {
    this.service = serviceOf(
      session,
      () => this.place,
      () => this.#disconnect(),
    );
  }

  request = (request: IncomingMessage, response: ServerResponse): void => {
    this.earlyClients?.adopt(request, this.interceptor());
    this.#responses.add(response.once('close', () => this.#responses.delete(response)));
    this.#onRequest?.();
    this.service.request(request, response);
  };

  upgrade = (request: IncomingMessage, socket: Socket, head: Buffer): Promise<boolean> => {
    this.earlyClients?.adopt(request, this.interceptor());
    return this.service.upgrade(request, socket, head);
  };

  interceptor = (): Interceptor => this.service.session.interceptor;

  /** Whether any request has come. */
  get isUsed(): boolean {
    const { sockets } = this.service.session;
    return this.#responses.size + sockets.size > 0 || Object.keys(this.service.mock.summary().counts).length > 0;
  }

  /** Cutting a call short would make its client try again during the next test, so it is given time to end. */
  async #disconnect(): Promise<void> {
    const { recorder, gates } = this.service.session;
    gates.openAll();
    const cut = (): void => {
      for (const response of this.#responses) response.destroy();
    };
    const timer = setTimeout(cut, recorder && !this.#passed ? 0 : GRACE_MS).unref();
    const closings = [...this.#responses].map((response) => new Promise((resolve) => response.once('close', resolve)));
    const ended = Promise.all(closings).then(() => clearTimeout(timer));
    if (recorder) await ended;
    await this.listener?.close();
  }

  /** A test that has a cassette and sends nothing has checked nothing, and recording it would empty that cassette. */
  readonly #checkSilence = lazy(async (): Promise<void> => {
    const { store, journal } = this.service.session;
    const { length } = store.set.entries;
    if (length === 0 || this.isUsed) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, FIRST_REQUEST_MS);
      this.#onRequest = () => resolve(clearTimeout(timer));
    });
    if (!this.isUsed) journal.problem(silence(store.paths.join(), length));
  });

  /** Why a test whose body has ended must fail, for a runner that decides that before its clean-up. */
  async failures(passed: boolean): Promise<string[]> {
    const { mock, session } = this.service;
    if (passed) await this.#checkSilence();
    // What is left unused may yet be asked for, or pruned.
    return verdictOf(mock.summary(), { strict: session.settings.strict, partial: true }).failures;
  }

  /**
   * Closes it. A test that `passed` keeps its recordings, and loses those that it no longer needs. The calls outside
   * any test are `partial`: which are made depends on which tests run.
   */
  async end(passed: boolean, partial = false): Promise<Outcome & { summary: Summary; sound: boolean }> {
    const { mock, session } = this.service;
    const { settings, store, recorder } = session;
    this.#passed = passed;
    if (passed && !partial) await this.#checkSilence();
    const summary = await mock.close({ passed, prune: settings.record && !partial && 'recordings' });
    const { failures, sound } = verdictOf(summary, { strict: settings.strict, passed, partial });
    const uncompared = settings.accept || settings.record ? [] : store.format1Notes;
    const notes = [
      ...(settings.strict ? [] : summary.drift.map((line) => `drift: ${line}`)),
      ...(recorder?.updater.heldBackNotes ?? []),
      ...uncompared.map((note) => `${store.paths.join()}: ${note.replace('--accept', 'MOCKLLM_MODE=accept')}`),
    ];
    return { failures, notes, summary, sound };
  }
}
