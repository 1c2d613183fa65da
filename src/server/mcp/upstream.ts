import { Refusal } from '../../base/errors.js';
import { writeJson } from '../../base/exact-json.js';
import type { JsonObject } from '../../base/json.js';
import { STDIO_PATH } from '../../protocols/mcp/detect.js';
import type { Envelope } from '../../protocols/mcp/envelope.js';
import { INITIALIZED, SESSION_HEADER } from '../../protocols/mcp/messages.js';
import type { Forward } from '../../record/recorder.js';
import type { Incoming } from '../../request/call.js';
import type { Output } from '../../transport/output.js';
import type { Capture } from '../../transport/relay.js';
import { ResponseReader } from './response-reader.js';
import { paramsInSessionId } from './session-ids.js';

/** Sends one connection's messages to the real server. If its session was replayed, a real one is opened first. */
export class Upstream {
  /** Sends a request upstream. It is set for each message, since a client may outlive the test that it began in. */
  forward: Forward;
  /** Says where a `mockllm mcp` process takes the messages for its server's command. */
  readonly #relay?: Envelope;
  /** The id of that real session, once it is open. */
  #session?: Promise<string | undefined>;

  constructor(forward: Forward, relay?: Envelope) {
    this.forward = forward;
    this.#relay = relay;
  }

  /** `onOpen` is awaited first if the message goes to such a session. */
  async send(incoming: Incoming, output: Output, onOpen: () => Promise<void>): Promise<Capture> {
    const params = paramsInSessionId(incoming.headers[SESSION_HEADER]);
    if (!params) return this.#send(incoming, output);
    this.#session ??= this.#open(incoming, params, output);
    const session = await this.#session;
    await onOpen();
    return this.#send(withSession(incoming, session), output);
  }

  async #open(like: Incoming, params: JsonObject, output: Output): Promise<string | undefined> {
    const headers = {
      ...like.headers,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
    };
    const post = (message: JsonObject, session?: string): Promise<Capture> => {
      const bytes = Buffer.from(writeJson({ jsonrpc: '2.0', ...message }));
      return this.#send(withSession({ ...like, method: 'POST', headers, bytes }, session), new ResponseReader(output));
    };
    const session = (await post({ id: 'mockllm', method: 'initialize', params })).headers[SESSION_HEADER]?.toString();
    await post({ method: INITIALIZED }, session);
    return session;
  }

  async #send(incoming: Incoming, output: Output): Promise<Capture> {
    const { 'content-encoding': _, ...headers } = incoming.headers;
    if (!this.#relay) return this.forward({ ...incoming, headers }, incoming.bytes, output);
    const { port, key } = this.#relay;
    const target = {
      origin: `http://127.0.0.1:${port}`,
      intercepted: true,
      path: STDIO_PATH + key,
      query: '',
      headers: {},
    };
    const capture = await this.forward({ ...incoming, ...target }, incoming.bytes, output);
    if (capture.status === 502) throw new Refusal(502, Buffer.from(capture.body).toString());
    return { ...capture, origin: undefined, via: undefined };
  }
}

function withSession(incoming: Incoming, session?: string): Incoming {
  const { [SESSION_HEADER]: _, ...headers } = incoming.headers;
  return { ...incoming, headers: session === undefined ? headers : { ...headers, [SESSION_HEADER]: session } };
}
