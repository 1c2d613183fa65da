import type { Socket } from 'node:net';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { messageOf } from '../base/errors.js';
import type { Entry } from '../cassette/entry.js';
import { openRecording, renderRecording, replyOf, takeOf } from '../cassette/recording.js';
import type { Journal } from '../journal/journal.js';
import type { Trace } from '../journal/trace.js';
import type { CassetteStore } from '../match/cassette-store.js';
import type { Call } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { Forwarder } from '../transport/forwarder.js';
import type { Output } from '../transport/output.js';
import { rebased } from '../transport/rebase.js';
import type { Capture } from '../transport/relay.js';
import type { Router, Target } from '../transport/router.js';
import type { Outgoing } from '../transport/sigv4.js';
import type { Take } from '../wire/take.js';
import { asBuffer } from './capture.js';
import { CassetteUpdater, type UpdateOptions } from './cassette-updater.js';
import { LateSecrets } from './late-secrets.js';
import { Saver } from './saver.js';
import type { Encoded } from './worker.js';

/** What a recorder works with. */
export interface RecorderOptions extends UpdateOptions {
  store: CassetteStore;
  journal: Journal;
  router: Router;
  /** The user's environment, before any of it was pointed at mockllm. */
  env: NodeJS.ProcessEnv;
  dropDelay: number;
}

/** Sends a request upstream, and relays its response to an output, which it leaves open. */
export type Forward = (call: Call, sent: Buffer, output: Output) => Promise<Capture>;

/** Gets the capture of a request whose reply is not simply its own response. */
export type Capturer = (forward: Forward) => Promise<Capture>;

/** Keeps some saves in order. `last` resolves once the latest has been encoded. */
export interface Order {
  last: Promise<void>;
}

/** Forwards requests, relays their responses, and saves both. */
export class Recorder {
  readonly updater: CassetteUpdater;
  readonly #saver: Saver;
  readonly #options: RecorderOptions;
  readonly #lateSecrets: LateSecrets;
  /** The version of the secret policy when a take was first held back. Any later save may release that take. */
  #heldBackVersion?: number;
  readonly #forwarder: Forwarder;
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #saving = new Set<Promise<unknown>>();

  constructor(options: RecorderOptions) {
    this.#options = options;
    const { store, env } = options;
    const { secrets } = store.rules;
    this.#forwarder = new Forwarder(secrets, env);
    this.#saver = new Saver(secrets);
    this.updater = new CassetteUpdater(store, this.#saver, options);
    this.#lateSecrets = new LateSecrets(secrets, store.set.cassettes);
  }

  /**
   * Records a call. `sent` is its body as the client encoded it. `place` is called once the request is on its way,
   * since working out its position must not delay it.
   */
  record(
    call: Call,
    sent: Buffer,
    client: Output,
    trace: Trace,
    place: () => LiveRequest,
    capturer?: Capturer,
  ): Promise<void> {
    const { router } = this.#options;
    let output = client;
    let captured = capturer?.((one, bytes, to) => this.#forwarder.forward(one, router.targetOf(one), bytes, to));
    if (!captured) {
      const target = router.targetOf(call);
      if (!call.reading) output = rebased(client, call, target);
      captured = this.#forwarder.forward(call, target, sent, output);
    }
    const finished = Promise.all([this.#ready(call).then(place), captured]).then((both) =>
      this.#finish(...both, output, trace),
    );
    return track(this.#inFlight, finished);
  }

  /** Resolves once a call can be placed. A client may continue a reply as soon as it has it, before that is saved. */
  #ready({ reading }: Call): Promise<unknown> {
    const continues = reading?.conversation.previous !== undefined;
    return continues ? setTimeout(5).then(() => Promise.allSettled(this.#saving)) : setImmediate();
  }

  /** Where a request for a WebSocket goes, and a connection there with the handshake to send on it. */
  async connect(call: Call, client: Output['connection']): Promise<[Target, Socket, Outgoing]> {
    const target = this.#options.router.targetOf(call);
    return [target, ...(await this.#forwarder.connect(call, target, client))];
  }

  /** Saves an exchange that a socket has relayed. Those that share an `order` reach their cassette in that order. */
  saveRelayed(call: Call, capture: Capture, trace: Trace, order: Order): Promise<void> {
    const saving = this.#save(
      order.last.then(() => this.#options.store.read(call)),
      capture,
      trace,
      order,
    );
    const ended = track(this.#saving, saving).then((encoded) => this.#endTrace(encoded, capture, trace));
    return track(this.#inFlight, ended);
  }

  #endTrace(encoded: Encoded | undefined, capture: Capture, trace: Trace): void {
    const take = encoded && recordedTake(encoded, capture);
    if (take) this.#options.journal.attach(trace, take);
    trace.framesSent = take?.ends.length ?? 0;
    trace.status = capture.status;
    trace.end(capture.stop === 'end' ? 'finished' : capture.stop === 'drop' ? 'dropped' : 'aborted');
  }

  /** Saves an exchange, and then ends the client's response as the upstream's ended. */
  async #finish(live: LiveRequest, capture: Capture, output: Output, trace: Trace): Promise<void> {
    this.#endTrace(await track(this.#saving, this.#save(Promise.resolve(live), capture, trace)), capture, trace);
    if (capture.stop === 'drop') {
      await setTimeout(capture.status === undefined ? 0 : this.#options.dropDelay);
      output.drop();
    } else if (capture.stop === 'end') {
      // The client learns that the response is whole only now that it is on disk.
      if (!output.started) output.start(capture.status ?? 200, capture.headers);
      output.end();
    }
  }

  /** Makes the exchange to save, and gives it with its request and the version of the policy that redacted it. */
  async #encode(live: LiveRequest, capture: Capture, trace: Trace): Promise<[LiveRequest, Encoded, number]> {
    const { continued, call } = live;
    const { secrets, ...rules } = live.rules;
    const { version } = secrets;
    const { json: _json, dialect: _dialect, reading: _reading, ...incoming } = call;
    const encoded = await this.#saver.encode({ incoming, rules, continued, askedAt: trace.time, capture });
    if (call.reading?.conversation.stored) this.#options.store.chains.remember(live, replyOf(encoded.exchange));
    return [live, encoded, version];
  }

  async #save(
    placed: Promise<LiveRequest>,
    capture: Capture,
    trace: Trace,
    order?: Order,
  ): Promise<Encoded | undefined> {
    let result: Encoded | undefined;
    try {
      const encoding = placed.then((live) => this.#encode(live, capture, trace));
      if (order) order.last = Promise.allSettled([encoding]).then(() => undefined);
      const [live, encoded, version] = await encoding;
      result = encoded;
      trace.savedIn = await this.updater.add(live, encoded.exchange);
      if (trace.savedIn)
        this.#lateSecrets.note(trace.savedIn, Math.min(version, this.#heldBackVersion ?? version), live);
      else {
        trace.message = 'not saved yet: it would replace a good recording';
        this.#heldBackVersion ??= version;
      }
    } catch (error) {
      trace.message = this.#report('save the recording', error);
    }
    return result;
  }

  /** Notes that an earlier recording has answered a request, so this run must not lose it. */
  served(entry: Entry): void {
    // Takes that were held back may now be saved beside it.
    if (this.#heldBackVersion !== undefined)
      this.#lateSecrets.note({ cassette: entry.cassette.name, file: entry.cassette.file }, this.#heldBackVersion);
    const kept = this.updater.keep(entry).catch((error) => this.#report('save the recording', error));
    void track(this.#inFlight, kept);
  }

  /** Waits until every exchange has been saved. Their connections must have been closed. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#inFlight);
    await this.updater.finish().catch((error) => this.#report('keep an earlier recording', error));
    await Promise.all([this.#forwarder.close(), this.#saver.close()]);
  }

  /** Once every recording is in its cassette, removes the credentials that were seen only after it was saved. */
  async removeLateSecrets(): Promise<void> {
    await this.#lateSecrets.remove().catch((error) => this.#report('remove a credential from a recording', error));
  }

  /** Fails the run, and gives the message that says why. */
  #report(action: string, error: unknown): string {
    const message = `could not ${action}: ${messageOf(error)}`;
    this.#options.journal.problem(message);
    return message;
  }
}

/** What replay would send, for the journal. It is rendered only if that is not what was captured. */
function recordedTake({ exchange, ends }: Encoded, { body }: Capture): Take | undefined {
  const { wire = {} } = exchange;
  return ends ? takeOf(exchange, wire, { body: asBuffer(body), ends }) : renderRecording(openRecording(exchange, wire));
}

/** Keeps a promise in a set until it settles. */
function track<T>(set: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  const tracked = work.finally(() => set.delete(tracked));
  set.add(tracked);
  return tracked;
}
