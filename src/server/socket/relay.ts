import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { digest } from '../../base/digest.js';
import { MockllmError, messageOf, Refusal } from '../../base/errors.js';
import { writeJson } from '../../base/exact-json.js';
import type { JsonObject } from '../../base/json.js';
import { LaneCapture, type PendingExchange } from '../../record/lane-capture.js';
import type { Recorder } from '../../record/recorder.js';
import { maskWithIds } from '../../request/abridge.js';
import { type Incoming, readCall } from '../../request/call.js';
import { type ClientMessage, inLetters, type Lane } from '../../request/lane.js';
import { CLOSE, type Closing, closeAs, isTooLarge } from '../../transport/client-socket.js';
import type { Capture } from '../../transport/relay.js';
import { openSocket } from '../../transport/upstream-socket.js';
import type { SocketMessage } from '../../wire/messages.js';
import type { SocketSession } from './session.js';

/** After the earlier messages have been sent again, this much silence means that the upstream has answered them all. */
const CAUGHT_UP_MS = 1000;

/** How long an upstream has to answer a close. */
const CLOSING_MS = 1000;

/**
 * A message that asks for no reply waits this long for the next. Otherwise a fast server would answer in the middle of a
 * burst in some runs only, and the session would be cut into other exchanges each time.
 */
const BURST_MS = 10;

const toMessage = (json: JsonObject): SocketMessage => ({ data: Buffer.from(writeJson(json)), binary: false });

/** Relays a socket to its upstream, and records its exchanges. */
export class SocketRelay {
  readonly #socket: SocketSession;
  readonly #recorder: Recorder;
  readonly #captures = new Map<Lane, LaneCapture>();
  readonly #order = { last: Promise.resolve() };
  #saved = Promise.resolve();
  #source: Pick<Capture, 'origin' | 'upstream'> = {};
  #upstream?: WebSocket;
  /** What the client has sent while the upstream is not yet ready for it. */
  #backlog?: SocketMessage[] = [];
  /** The messages of a burst that may not be over, and the timer that sends them. */
  readonly #burst: [Lane, SocketMessage][] = [];
  #burstTimer?: NodeJS.Timeout;
  #answeredAt = 0;
  #isOver = false;

  /**
   * Connects. Where the client has been answered from a cassette so far, `past` brings the provider to the same place,
   * and its answers to that go no further.
   */
  constructor(socket: SocketSession, recorder: Recorder, past: (SocketMessage | { json: JsonObject })[] = []) {
    this.#socket = socket;
    this.#recorder = recorder;
    this.#connect(past.map((one) => ('json' in one ? toMessage(one.json) : one))).catch((error) => {
      if (this.#isOver) return;
      this.#isOver = true;
      socket.fail(
        error instanceof MockllmError ? error : new Refusal(502, `cannot reach the upstream: ${messageOf(error)}`),
      );
    });
  }

  async #connect(past: SocketMessage[]): Promise<void> {
    const { client, incoming, handshake, protocol } = this.#socket;
    const call = { ...incoming, dialect: protocol?.dialect };
    const [{ origin, upstream: given }, connection, outgoing] = await this.#recorder.connect(call, client.connection);
    this.#source = { origin, upstream: given };
    client.connection.once('close', () => this.#upstream || connection.destroy());
    if (this.#isOver) return void connection.destroy();
    const start = performance.now();
    const { status, headers, body, socket: upstream } = await openSocket(connection, outgoing);
    const head = { status, headers, headersAt: performance.now() - start };
    if (this.#isOver) return upstream?.terminate();
    if (!upstream && client.isAccepted)
      throw new Refusal(502, `the upstream refused the socket with a ${status}: ${body}`);
    if (!upstream) {
      const chunks = [{ end: body.length, at: head.headersAt }];
      this.#open(handshake).save({ ...head, body, chunks, stop: 'end', stoppedAt: head.headersAt });
      await this.#saved;
      return client.decline(status, headers, body);
    }
    this.#upstream = upstream
      .on('message', (data, binary) => this.#socket.guard(() => this.#answer({ data: data as Buffer, binary })))
      .on('error', (error) => isTooLarge(error) && this.#socket.refuseMessage('the upstream'))
      .on('close', (code, reason) => this.#socket.guard(() => this.#closed({ code, reason: reason.toString() })));
    upstream.resume();
    if (!client.isAccepted) {
      this.#captureOf(this.#socket.laneOf({})).greet(handshake, head);
      client.accept(headers);
    } else if (!protocol?.isStateless) {
      for (const { data, binary } of past) upstream.send(data, { binary });
      this.#answeredAt = performance.now();
      while (!this.#isOver && performance.now() - this.#answeredAt < CAUGHT_UP_MS) await sleep(CAUGHT_UP_MS / 10);
    }
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    for (const message of backlog) this.#send(message);
  }

  /** Passes on a message that a lane has received. */
  forward(lane: Lane, { raw, json, input }: ClientMessage): void {
    const restated = lane.history?.restate?.(json);
    this.#burst.push([lane, restated ? toMessage(restated) : raw]);
    if (!lane.protocol || input.asks || input.media) this.#flush();
    else this.#burstTimer ??= setTimeout(() => this.#flush(), BURST_MS);
  }

  #flush(): void {
    clearTimeout(this.#burstTimer);
    this.#burstTimer = undefined;
    for (const [lane, message] of this.#burst.splice(0)) {
      this.#captureOf(lane).noteInput();
      this.#send(message);
    }
  }

  #send(message: SocketMessage): void {
    if (this.#backlog) this.#backlog.push(message);
    else if (!this.#isOver) this.#upstream?.send(message.data, { binary: message.binary });
  }

  #answer(message: SocketMessage): void {
    const socket = this.#socket;
    this.#answeredAt = performance.now();
    if (this.#isOver || this.#backlog || !socket.admits(message)) return;
    socket.client.send(message);
    const event = socket.jsonOf(message);
    this.#captureOf(socket.laneOf(event)).add(message, event);
  }

  #captureOf(lane: Lane): LaneCapture {
    const capture = this.#captures.get(lane) ?? new LaneCapture(lane, (request) => this.#open(request));
    this.#captures.set(lane, capture);
    return capture;
  }

  #open(request: Incoming): PendingExchange {
    const { journal, store } = this.#socket.session;
    const trace = this.#socket.open(request);
    const call = readCall(request);
    const live = store.read(call);
    trace.place(live);
    journal.decide(trace, 'recorded');
    // Sessions that have sent the same so far, apart from per-run values, go on from the same name.
    const said = (): string => maskWithIds(live.redactor.text(live.words.join('\n')), live.run);
    return {
      name: this.#socket.protocol ? undefined : inLetters(digest(said())),
      save: (capture) => {
        this.#saved = this.#recorder.saveRelayed(call, { ...capture, ...this.#source }, trace, this.#order);
      },
    };
  }

  /** The upstream has closed. The client learns of it once the session is saved. */
  #closed(closing: Closing): void {
    if (this.#isOver) return;
    this.#isOver = true;
    if (!this.#backlog) for (const capture of this.#captures.values()) capture.end(closing);
    void this.#saved.then(() => this.#socket.client.close(closing));
  }

  /** The client has gone. */
  leave(closing: Closing): void {
    const upstream = this.#upstream;
    if (this.#isOver) return;
    this.#flush();
    this.#isOver = true;
    if (!this.#backlog) for (const capture of this.#captures.values()) capture.end();
    if (!upstream) return;
    closeAs(upstream, closing);
    if (closing.code !== CLOSE.dropped) setTimeout(() => upstream.terminate(), CLOSING_MS).unref();
  }
}
