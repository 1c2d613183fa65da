import type { OutgoingHttpHeaders } from 'node:http';
import { escapeRegExp } from '../base/text.js';
import type { Wire } from '../cassette/exchange.js';
import type { Incoming } from '../request/call.js';
import type { Output } from './output.js';

// A reply may link to the upstream, as a batch does to its results. A client that came by a base URL would follow such a
// link past the server, so the link is made to lead back. The cassette keeps it as the upstream sent it.

/** Ends a variable's name in the path of such a link. What follows is then the upstream's whole path. */
export const LINK_SUFFIX = '_LINK';

/** The URI of a file at Gemini is its name. A client sends it back in a prompt, where only the original will do. */
const FILE_NAME = String.raw`(?<="uri":\s?"[^"]{1,300})(?:\/[\w-]+)*\/files\/[\w-]+"`;

/** An output that replaces some origins in the headers, and in a JSON body, which it therefore holds until it is whole. */
class RebasedOutput implements Output {
  readonly #output: Output;
  readonly #rebase: (text: string) => string;
  #held?: { status: number; headers: OutgoingHttpHeaders; chunks: Buffer[] };

  constructor(output: Output, from: string[], to: string) {
    // Some servers escape the slashes in JSON.
    const spelled = from.map(escapeRegExp).join('|').replace(/\\?\//g, '\\\\?/');
    const origin = new RegExp(String.raw`(?:${spelled})(?::(?:80|443))?(?![\w:@-]|\.\w|${FILE_NAME})`, 'g');
    this.#output = output;
    this.#rebase = (text) => text.replace(origin, () => to);
  }

  get started(): boolean {
    return this.#held !== undefined || this.#output.started;
  }

  get closed(): boolean {
    return this.#output.closed;
  }

  get headersOnly(): boolean {
    return this.#output.headersOnly;
  }

  get connection(): Output['connection'] {
    return this.#output.connection;
  }

  start(status: number, given: OutgoingHttpHeaders, length?: number): void {
    const headers = Object.fromEntries(
      Object.entries(given).map(([name, value]) => [name, typeof value === 'string' ? this.#rebase(value) : value]),
    );
    const isJson =
      /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/.test(`${headers['content-type']}`) &&
      !headers['content-encoding'] &&
      status !== 206;
    if (isJson && !this.headersOnly) this.#held = { status, headers, chunks: [] };
    else this.#output.start(status, headers, length);
  }

  flush(): void {
    if (!this.#held) this.#output.flush();
  }

  write(bytes: Buffer): boolean {
    return this.#held ? this.#held.chunks.push(bytes) > 0 : this.#output.write(bytes);
  }

  /** Starts the real output, and gives the body that was held. A whole one has a length. */
  #release(isWhole: boolean): Buffer | undefined {
    if (!this.#held) return undefined;
    const {
      status,
      headers: { 'content-length': _, ...headers },
      chunks,
    } = this.#held;
    const body = Buffer.from(this.#rebase(Buffer.concat(chunks).toString('latin1')), 'latin1');
    this.#held = undefined;
    this.#output.start(status, headers, isWhole ? body.length : undefined);
    return body;
  }

  end(bytes?: Buffer): void {
    if (bytes) this.#held?.chunks.push(bytes);
    this.#output.end(this.#release(true) ?? bytes);
  }

  drop(): void {
    const body = this.#release(false);
    if (body) this.#output.write(body);
    this.#output.drop();
  }

  once(event: 'close' | 'drain', listener: () => void): void {
    this.#output.once(event, listener);
  }
}

/** The output for a reply that is no model's. An intercepted client follows a link to the `origin` to the server anyway. */
export function rebased(output: Output, incoming: Incoming, { origin, via }: Pick<Wire, 'origin' | 'via'>): Output {
  const { intercepted, origin: server, prefix = '', variable } = incoming;
  const from = [via, intercepted ? undefined : origin].flatMap((one) => one || []);
  // The client chose these, and they go into JSON and headers as they are.
  const isPlain = /^https?:\/\/[\w.:[\]-]+$/.test(server) && !/["\\]/.test(prefix);
  const suffix = variable === undefined || variable.endsWith(LINK_SUFFIX) ? '' : LINK_SUFFIX;
  return isPlain && from.length > 0 ? new RebasedOutput(output, from, server + prefix + suffix) : output;
}
