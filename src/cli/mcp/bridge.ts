import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { MockllmError, messageOf } from '../../base/errors.js';
import { writeJson } from '../../base/exact-json.js';
import { type Json, type JsonObject, obj, str } from '../../base/json.js';
import { STDIO_PATH } from '../../protocols/mcp/detect.js';
import { type Envelope, enveloped } from '../../protocols/mcp/envelope.js';
import { EXIT_EVENT, FrameReader, parseMessage } from '../../protocols/mcp/frames.js';
import { CANCELLED, errorMessage, idKey, isRequest, isResponse, streamOpenedBy } from '../../protocols/mcp/messages.js';
import { sse } from '../../wire/text-framings.js';

/** Carries a stdio client's messages to a mockllm server, each as a POST, and the responses' messages back. */
export class Bridge {
  /** Settles when the server's process has ended, or did so at this point of the recording. */
  readonly serverExited: Promise<void>;
  #exit: () => void = () => undefined;
  readonly #url: string;
  readonly #envelope: Envelope;
  readonly #toClient: (line: string) => void;
  readonly #agent = new Agent({ keepAlive: true });
  /** The ids of the client's requests that have no response, and of the server's. */
  readonly #calls = new Map<string, Json>();
  readonly #questions = new Set<string>();
  /** How many POSTs are open. */
  #streams = 0;
  #changed: () => void = () => undefined;

  constructor(url: string, name: string, envelope: Envelope, toClient: (line: string) => void) {
    this.#url = `${url.replace(/\/+$/, '')}${STDIO_PATH}${encodeURIComponent(name)}`;
    this.#envelope = envelope;
    this.#toClient = toClient;
    this.serverExited = new Promise((resolve) => {
      this.#exit = resolve;
    });
  }

  /** Settles once mockllm has taken the message, so that messages reach it in order. */
  async send(line: string, message: JsonObject): Promise<void> {
    if (isRequest(message) && streamOpenedBy(message) === undefined) this.#calls.set(idKey(message.id), message.id);
    if (isResponse(message)) this.#questions.delete(idKey(message.id));
    if (message.method === CANCELLED) this.#calls.delete(idKey(obj(message.params).requestId));
    this.#streams++;
    const response = await this.#post(enveloped(this.#envelope, line));
    if (response.statusCode === 200) return void this.#read(response);
    this.#streams--;
    const body = await text(response);
    const refusal = str(obj(parseMessage(body)?.error).message) || body;
    this.#deliver(writeJson(errorMessage(message.id, refusal)));
  }

  /** Settles once no more responses can come to a client whose input has ended. */
  async drained(): Promise<void> {
    while (this.#calls.size > 0 && this.#questions.size === 0)
      await new Promise<void>((resolve) => {
        this.#changed = resolve;
      });
  }

  close(): void {
    this.#agent.destroy();
  }

  async #post(body: string): Promise<IncomingMessage> {
    const outgoing = request(this.#url, { method: 'POST', agent: this.#agent });
    // An error after the response has begun reaches that too.
    outgoing.on('error', () => undefined).end(body);
    try {
      return (await once(outgoing, 'response'))[0];
    } catch (error) {
      // A plugin closes a test's connections when it ends.
      if (outgoing.reusedSocket) return this.#post(body);
      throw new MockllmError(`cannot reach mockllm at ${new URL(this.#url).origin}: ${messageOf(error)}`);
    }
  }

  async #read(response: IncomingMessage): Promise<void> {
    const reader = new FrameReader();
    let hasExited = false;
    response.on('data', (chunk: Buffer) => {
      for (const frame of reader.read(chunk)) {
        const { name, start = 0, end = 0 } = sse.payload(frame) ?? {};
        if (name === EXIT_EVENT) hasExited = true;
        else if (end > start) this.#deliver(frame.slice(start, end));
      }
    });
    await new Promise((resolve) => response.on('error', () => undefined).on('close', resolve));
    if (hasExited) return this.#exit();
    // A response may come on any stream, so only the end of the last leaves a request without one.
    for (const id of --this.#streams === 0 ? this.#calls.values() : [])
      this.#deliver(writeJson(errorMessage(id, 'mockllm: the exchange ended with no response')));
  }

  #deliver(line: string): void {
    const message = parseMessage(line) ?? {};
    if (isResponse(message)) this.#calls.delete(idKey(message.id));
    if (isRequest(message)) this.#questions.add(idKey(message.id));
    this.#toClient(line);
    this.#changed();
  }
}
