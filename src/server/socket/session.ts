import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { refusalTake } from '../../answer/render.js';
import { Refusal } from '../../base/errors.js';
import { isObject, type JsonObject, obj, parseJson, str } from '../../base/json.js';
import { LIMITS, MB } from '../../base/limits.js';
import type { Trace } from '../../journal/trace.js';
import type { SocketProtocol } from '../../protocols/socket.js';
import { socketProtocolAt } from '../../protocols/sockets.js';
import type { Incoming } from '../../request/call.js';
import { type ClientMessage, jsonOfMessage, Lane } from '../../request/lane.js';
import { credentialsOf } from '../../secrets/credentials.js';
import { CLOSE, ClientSocket, type Closing } from '../../transport/client-socket.js';
import { SocketOutput } from '../../transport/socket-output.js';
import { binaryMessages, type SocketMessage } from '../../wire/messages.js';
import { Responder } from '../respond.js';
import type { Session } from '../session.js';
import type { SocketRelay } from './relay.js';
import { LaneReplay } from './replay.js';

/** Makes the relay. It is loaded only where the session records. */
export type StartRelay = (socket: SocketSession, past?: (SocketMessage | { json: JsonObject })[]) => SocketRelay;

/** One WebSocket, from its handshake to its end. Its lanes are replayed, or relayed and recorded. */
export class SocketSession {
  readonly session: Session;
  readonly client: ClientSocket;
  readonly protocol?: SocketProtocol;
  /** The request as it arrived, and as it is matched. */
  readonly incoming: Incoming;
  readonly handshake: Incoming;
  /** Whether a miss or a refusal has ended it, so that nothing more is matched. */
  hasFailed = false;
  readonly #startRelay?: StartRelay;
  readonly #lanes = new Map<string, Lane>();
  readonly #replays = new Map<Lane, LaneReplay>();
  #relay?: SocketRelay;
  #bytes = 0;
  #exchanges = 0;
  readonly #leave = (): void => this.client.dismiss({ code: CLOSE.away });

  constructor(
    session: Session,
    incoming: Incoming,
    [request, connection, head]: [IncomingMessage, Socket, Buffer],
    startRelay?: StartRelay,
  ) {
    this.session = session;
    this.incoming = incoming;
    // Google's client doubles the slash after its base URL.
    this.handshake = { ...incoming, method: 'WS', path: incoming.path.replace(/^\/+/, '/'), socket: {} };
    this.protocol = socketProtocolAt(incoming.path);
    this.#startRelay = startRelay;
    this.client = new ClientSocket(request, connection, head, {
      message: (message) => this.guard(() => this.#receive(message)),
      tooLarge: () => this.refuseMessage('the client'),
      gone: (closing, wasCutOff) => this.guard(() => this.#gone(closing, wasCutOff)),
    });
  }

  /** Answers the handshake. */
  start(): void {
    const { sockets, journal, settings } = this.session;
    sockets.add(this.#leave);
    journal.secrets.learn(credentialsOf(this.incoming.headers, this.incoming.query));
    this.guard(() => {
      if (this.#startRelay && !settings.missing) this.#relay = this.#startRelay(this);
      else this.#replays.get(this.laneOf({}))?.greet();
    });
  }

  /** Whether what no recording answers is to be recorded. */
  get mayRecord(): boolean {
    return this.#startRelay !== undefined;
  }

  /** Stops replaying a lane, and relays the rest of it. `since` is all that it has received since its latest reply. */
  record(lane: Lane, since: ClientMessage[]): void {
    const isWaiting = (one: ClientMessage): boolean => lane.isWaiting(one);
    const resumed = (lane.history?.resume() ?? []).map((json) => ({ json }));
    this.#replays.delete(lane);
    this.#relay ??= this.#startRelay?.(this, [...resumed, ...since.flatMap((one) => (isWaiting(one) ? [] : one.raw))]);
    for (const one of since.filter(isWaiting)) this.#relay?.forward(lane, one);
  }

  /** A message's JSON, where the API is one that mockllm reads. */
  jsonOf(message: SocketMessage): JsonObject {
    return this.protocol ? jsonOfMessage(message) : {};
  }

  /** The lane of a message from either side. */
  laneOf(json: JsonObject): Lane {
    const name = str(this.protocol?.laneKey && json[this.protocol.laneKey]);
    const known = this.#lanes.get(name);
    if (known) return known;
    // A request may continue a reply of any lane, so they have one history.
    const lane = new Lane(this.handshake, this.protocol, this.#lanes.get('')?.history);
    this.#lanes.set(name, lane);
    if (!this.#relay) this.#replays.set(lane, new LaneReplay(this, lane, name));
    return lane;
  }

  #receive(message: SocketMessage): void {
    if (!this.admits(message)) return;
    const json = this.jsonOf(message);
    const lane = this.laneOf(json);
    const received = lane.receive(message, json);
    const replay = this.#replays.get(lane);
    if (replay) replay.noteInput(received);
    else this.#relay?.forward(lane, received);
  }

  #gone(closing: Closing, wasCutOff: boolean): void {
    this.session.sockets.delete(this.#leave);
    for (const replay of this.#replays.values()) replay.leave(wasCutOff);
    this.#relay?.leave(closing);
  }

  /** Puts an exchange in the journal. */
  open(request: Incoming): Trace {
    this.#exchanges++;
    return this.session.journal.open(request);
  }

  /** Counts a message against the limits. Past them, it refuses the session. */
  admits({ data }: SocketMessage): boolean {
    const { sessionBytes, sessionExchanges } = LIMITS;
    if (this.client.isClosed) return false;
    this.#bytes += data.length;
    if (this.#bytes > sessionBytes) this.#refuse(`the socket has carried over ${sessionBytes / MB} MB`);
    else if (this.#exchanges >= sessionExchanges) this.#refuse(`the socket has had ${sessionExchanges} exchanges`);
    return !this.client.isClosed;
  }

  refuseMessage(sender: string): void {
    this.#refuse(`${sender} sent a message of over ${LIMITS.messageBytes / MB} MB`);
  }

  /** Ends a session that is past a limit. What it has recorded is saved, and the run fails. */
  #refuse(cause: string): void {
    this.session.journal.problem(`${this.handshake.path}: ${cause}, and was closed`);
    this.fail(new Refusal(413, cause));
  }

  /** Runs some work, and makes what it throws the socket's last message. */
  guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.fail(error);
    }
  }

  /** Ends the socket with the cause of a failure. */
  fail(error: unknown): void {
    this.#responder().responder.fail(error);
    this.client.dismiss({ code: CLOSE.failed });
  }

  /** Ends the socket with a miss that was found while a take was playing, and so has no request of its own. */
  miss(message: string): void {
    const { responder, trace } = this.#responder();
    trace.message = this.session.journal.secrets.redactor.text(message);
    responder.send('miss', refusalTake(this.handshake, 400, trace.message));
  }

  #responder(): { responder: Responder; trace: Trace } {
    const trace = this.open({ ...this.handshake });
    this.hasFailed = true;
    const hooks = { holds: () => [], adapt: (message: SocketMessage) => message, ended: () => this.sendError(trace) };
    return { responder: new Responder(this.session, trace, new SocketOutput(this.client, trace, hooks)), trace };
  }

  /** Sends a message that mockllm has made, in the type of frame that the API's servers use. */
  send(json: JsonObject): void {
    this.client.sendJson(json, this.protocol?.dialect.framing(this.handshake) === binaryMessages);
  }

  /** Sends a take that is an error as the protocol's own error message. After one of mockllm's own, the socket closes. */
  sendError({ take, source }: Trace, extra?: JsonObject): void {
    const { client, protocol } = this;
    const { status = 500, headers = {}, body = Buffer.alloc(0) } = take ?? {};
    const isOwn = source === 'miss' || source === 'refused';
    if (!client.isAccepted && !isOwn) client.decline(status, headers, body);
    if (client.isClosed) return;
    const given = obj(parseJson(body.toString())).error;
    const error = isObject(given) ? given : { message: str(given) || body.toString() };
    client.accept();
    this.send({ ...(protocol?.errorMessage({ status, error }) ?? { type: 'error', error }), ...extra });
    const code = status === 413 ? CLOSE.large : status >= 500 ? CLOSE.failed : CLOSE.refused;
    if (isOwn || protocol?.closesOnError) client.close({ code, reason: str(error.message).split('\n', 1)[0] });
  }
}
