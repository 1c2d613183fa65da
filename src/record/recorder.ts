import { setImmediate, setTimeout } from 'node:timers/promises';
import { messageOf } from '../base/errors.js';
import type { Entry } from '../cassette/cassette.js';
import type { Exchange } from '../cassette/exchange.js';
import { openRecording, renderRecording, replyOf } from '../cassette/recording.js';
import type { Journal } from '../journal/journal.js';
import type { Trace } from '../journal/trace.js';
import type { CassetteStore } from '../match/cassette-store.js';
import type { Call } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { Forwarder } from '../transport/forwarder.js';
import type { Output } from '../transport/output.js';
import type { Capture } from '../transport/relay.js';
import type { Upstreams } from '../transport/upstreams.js';
import { LateSecrets } from './late-secrets.js';
import { type FilingOptions, ReplacementPolicy } from './replacement-policy.js';
import { encode, forget, save, startSaver } from './saver.js';

/** What a recorder works with. */
export interface RecorderOptions extends Pick<FilingOptions, 'force' | 'missing' | 'staged'> {
  store: CassetteStore;
  journal: Journal;
  upstreams: Upstreams;
  dropDelay: number;
}

/** Forwards requests, relays their responses, and saves both. */
export class Recorder {
  readonly filing: ReplacementPolicy;
  readonly #options: RecorderOptions;
  readonly #late: LateSecrets;
  /** The version of the policy under which the first take that was held back was redacted. */
  #heldUnder?: number;
  readonly #forwarder: Forwarder;
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #saving = new Set<Promise<unknown>>();

  constructor(options: RecorderOptions) {
    this.#options = options;
    const { folder, set: cassetteSet, stored, used, rules } = options.store;
    this.#forwarder = new Forwarder(options.upstreams, rules.secrets);
    this.filing = new ReplacementPolicy({ ...options, folder, cassetteSet, stored, met: used, save });
    this.#late = new LateSecrets(
      rules.secrets,
      cassetteSet.cassettes.map(({ file }) => file),
    );
    startSaver();
  }

  /**
   * Records a call. `sent` is its body as the client encoded it. `place` is called once the request is on its way,
   * since working out its position must not delay it.
   */
  record(call: Call, sent: Buffer, output: Output, trace: Trace, place: () => LiveRequest): Promise<void> {
    const captured = this.#forwarder.forward(call, sent, output, trace.start);
    return track(this.#inFlight, this.#finish(captured, call, output, trace, place));
  }

  async #finish(
    captured: Promise<Capture>,
    call: Call,
    output: Output,
    trace: Trace,
    place: () => LiveRequest,
  ): Promise<void> {
    // A client may continue a reply as soon as it has the terminal event, which is before that reply is saved.
    const continues = call.reading?.conversation.previous !== undefined;
    const placed = (continues ? setTimeout(5).then(() => Promise.allSettled(this.#saving)) : setImmediate()).then(
      place,
    );
    const [capture, live] = await Promise.all([captured, placed]);
    const exchange = await track(this.#saving, this.#save(live, capture, trace));
    const take = exchange?.wire && renderRecording(openRecording(exchange, exchange.wire));
    if (take) this.#options.journal.attach(trace, take);
    trace.framesSent = take?.ends.length ?? 0;
    trace.status = capture.status;
    trace.end(capture.stop === 'end' ? 'finished' : capture.stop === 'drop' ? 'dropped' : 'aborted');
    if (capture.stop === 'drop') {
      await setTimeout(capture.status === undefined ? 0 : this.#options.dropDelay);
      output.drop();
    } else if (capture.stop === 'end') {
      // The client learns that the response is whole only now that it is on disk.
      if (!output.started) output.start(capture.status ?? 200, capture.headers);
      output.end();
    }
  }

  async #save(live: LiveRequest, capture: Capture, trace: Trace): Promise<Exchange | undefined> {
    let exchange: Exchange | undefined;
    try {
      const { continued, call } = live;
      const { secrets, ...rules } = live.rules;
      const { version } = secrets;
      const { json: _json, dialect: _dialect, reading: _reading, ...incoming } = call;
      exchange = await encode({ incoming, rules, continued, askedAt: trace.time, capture }, secrets);
      if (live.call.reading?.conversation.stored) this.#options.store.chains.remember(live, replyOf(exchange));
      trace.savedIn = await this.filing.file(live, exchange);
      if (trace.savedIn) this.#late.note(trace.savedIn, Math.min(version, this.#heldUnder ?? version), live);
      else {
        trace.message = 'not saved yet: it would replace a good recording';
        this.#heldUnder ??= version;
      }
    } catch (error) {
      trace.message = `could not save the recording: ${messageOf(error)}`;
      this.#options.journal.problem(trace.message);
    }
    return exchange;
  }

  /** Notes that an earlier recording has answered a request, so this run must not lose it. */
  served(entry: Entry): void {
    // Takes that were held back may now be saved beside it.
    if (this.#heldUnder !== undefined)
      this.#late.note({ cassette: entry.cassette.name, file: entry.cassette.file }, this.#heldUnder);
    void track(
      this.#inFlight,
      this.filing
        .keep(entry)
        .catch((error) => this.#options.journal.problem(`could not save the recording: ${messageOf(error)}`)),
    );
  }

  /** Waits until every exchange has been saved. Their connections must have been closed. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#inFlight);
    await Promise.all([this.#forwarder.close(), forget(this.#options.journal.secrets)]);
  }

  /** Once every recording is in its cassette, removes the credentials that were seen only after it was saved. */
  async removeLateSecrets(): Promise<void> {
    await this.#late
      .remove()
      .catch((error) =>
        this.#options.journal.problem(`could not remove a credential from a recording: ${messageOf(error)}`),
      );
  }
}

function track<T>(set: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  const tracked = work.finally(() => set.delete(tracked));
  set.add(tracked);
  return tracked;
}
