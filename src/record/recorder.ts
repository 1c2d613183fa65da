import type { ServerResponse } from 'node:http';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { messageOf, Refusal } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';
import type { Entry } from '../cassette/cassette.js';
import type { Exchange } from '../cassette/exchange.js';
import { openRecording, renderRecording, replyOf } from '../cassette/recording.js';
import type { Journal } from '../journal/journal.js';
import type { Trace } from '../journal/trace.js';
import type { Chains } from '../match/chains.js';
import type { Call } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { credentialsOf } from '../secrets/credentials.js';
import { upstreamDispatcher } from '../transport/dispatcher.js';
import { dropConnection } from '../transport/player.js';
import { basicAuthorization } from '../transport/proxies.js';
import { forwardedHeaders, Relay } from '../transport/relay.js';
import { signAgain } from '../transport/sigv4.js';
import { targetOf, type Upstreams } from '../transport/upstreams.js';
import type { Capture } from './capture.js';
import { LateSecrets } from './late-secrets.js';
import { type FilingOptions, ReplacementPolicy } from './replacement-policy.js';
import { encode, forget, save, startSaver } from './saver.js';

/** What a recorder works with. */
export interface RecorderOptions extends Omit<FilingOptions, 'save'> {
  upstreams: Upstreams;
  chains: Chains;
  journal: Journal;
  dropDelay: number;
  /** Hears of a recording that could not be saved. */
  problem(message: string): void;
}

/** Forwards requests, relays their responses, and saves both. */
export class Recorder {
  readonly filing: ReplacementPolicy;
  readonly #options: RecorderOptions;
  readonly #late: LateSecrets;
  /** The version of the policy under which the first take that was held back was redacted. */
  #heldUnder?: number;
  readonly #dispatcher = upstreamDispatcher();
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #saving = new Set<Promise<unknown>>();

  constructor(options: RecorderOptions) {
    this.#options = options;
    this.filing = new ReplacementPolicy({ ...options, save });
    this.#late = new LateSecrets(
      options.journal.secrets,
      options.cassetteSet.cassettes.map(({ file }) => file),
    );
    startSaver();
  }

  /**
   * Records a call. `sent` is its body as the client encoded it. `place` is called once the request is on its way,
   * since working out its position must not delay it.
   */
  record(call: Call, sent: Buffer, response: ServerResponse, trace: Trace, place: () => LiveRequest): Promise<void> {
    const { url, path } = targetOf(this.#options.upstreams, call);
    if (isLoopback(url.hostname) && Number(url.port) === response.req.socket.localPort) {
      throw new Refusal(400, `the upstream ${url.host} is this very server; name the provider instead`);
    }
    const headers = forwardedHeaders(call.headers);
    const basic = basicAuthorization(url);
    if (basic) headers.authorization = basic;
    const outgoing = signAgain(
      { url, path, method: call.method, headers, body: sent },
      isLoopback(response.req.socket.remoteAddress),
    );
    const relay = new Relay(this.#dispatcher, outgoing, response, trace.start);
    this.#options.journal.secrets.learn(credentialsOf(outgoing.headers, url.search));
    return track(this.#inFlight, this.#finish(relay, call, response, trace, place));
  }

  async #finish(
    relay: Relay,
    call: Call,
    response: ServerResponse,
    trace: Trace,
    place: () => LiveRequest,
  ): Promise<void> {
    // A client may continue a reply as soon as it has the terminal event, which is before that reply is saved.
    const continues = call.reading?.conversation.previous !== undefined;
    const placed = (continues ? setTimeout(5).then(() => Promise.allSettled(this.#saving)) : setImmediate()).then(
      place,
    );
    const [capture, live] = await Promise.all([relay.captured, placed]);
    const exchange = await track(this.#saving, this.#save(live, capture, trace));
    const take = exchange?.wire && renderRecording(openRecording(exchange, exchange.wire));
    if (take) this.#options.journal.attach(trace, take);
    trace.framesSent = take?.ends.length ?? 0;
    trace.status = capture.status;
    trace.end(capture.stop === 'end' ? 'finished' : capture.stop === 'drop' ? 'dropped' : 'aborted');
    if (capture.stop === 'drop') {
      await setTimeout(capture.status === undefined ? 0 : this.#options.dropDelay);
      dropConnection(response);
    } else if (capture.stop === 'end') {
      // The client learns that the response is whole only now that it is on disk.
      if (!response.headersSent) response.writeHead(capture.status ?? 200, capture.headers);
      response.end();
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
      if (live.call.reading?.conversation.stored) this.#options.chains.remember(live, replyOf(exchange));
      trace.savedIn = await this.filing.file(live, exchange);
      if (trace.savedIn) this.#late.note(trace.savedIn, Math.min(version, this.#heldUnder ?? version), live);
      else {
        trace.message = 'not saved yet: it would replace a good recording';
        this.#heldUnder ??= version;
      }
    } catch (error) {
      trace.message = `could not save the recording: ${messageOf(error)}`;
      this.#options.problem(trace.message);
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
        .catch((error) => this.#options.problem(`could not save the recording: ${messageOf(error)}`)),
    );
  }

  /** Waits until every exchange has been saved. Their connections must have been closed. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#inFlight);
    await Promise.all([this.#dispatcher.destroy(), forget(this.#options.journal.secrets)]);
  }

  /** Once every recording is in its cassette, removes the credentials that were seen only after it was saved. */
  async removeLateSecrets(): Promise<void> {
    await this.#late
      .remove()
      .catch((error) => this.#options.problem(`could not remove a credential from a recording: ${messageOf(error)}`));
  }
}

function track<T>(set: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  const tracked = work.finally(() => set.delete(tracked));
  set.add(tracked);
  return tracked;
}
