import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { types } from 'node:util';
import { MockllmError, messageOf } from '../base/errors.js';

// Calls between a test's process and the run's, as lines of JSON. A call is `{id, call, args}`, and its answer is
// `{id, value}` or `{id, error}`. The pytest plugin speaks this too.

/** The variable that tells a plugin how to reach its run: `<port> <secret>`. */
export const RUN_VARIABLE = 'MOCKLLM_RUN';

// biome-ignore lint/suspicious/noExplicitAny: each operation has arguments of its own
export type Operation = (...args: any[]) => unknown;

interface Message {
  id: number;
  call?: string;
  args?: unknown[];
  value?: unknown;
  error?: string;
}

/** The key of an object that stands for a value which JSON has no form for. */
const TAG = '\0';

/** One end of a connection. A function that is sent through it can be called from the other end. */
export class Channel {
  readonly #socket: Socket;
  readonly #operations: Map<string, Operation>;
  readonly #waiting = new Map<number, (answer: Message) => void>();
  #lastId = 0;

  constructor(socket: Socket, operations: Record<string, Operation> = {}) {
    this.#socket = socket.setNoDelay().on('error', () => undefined);
    this.#operations = new Map(Object.entries(operations));
    socket.once('close', () => {
      for (const [id, settle] of this.#waiting) settle({ id, error: 'the connection to mockllm run was lost' });
    });
  }

  /** Reads the other end's lines, each with `onLine`. */
  static read(socket: Socket, onLine: (line: string) => void): void {
    createInterface({ input: socket })
      .on('error', () => undefined)
      .on('line', onLine);
  }

  /** Handles a line. The answer to a call goes back on the `socket` that brought it. */
  async receive(line: string, socket = this.#socket): Promise<void> {
    const message = this.#decode(line);
    const { id, call, args = [] } = message;
    if (call === undefined) return this.#waiting.get(id)?.(message);
    try {
      const operation = this.#operations.get(call);
      if (!operation) throw new MockllmError(`the plugin and mockllm run are of different versions: no "${call}"`);
      socket.write(this.#encode({ id, value: await operation(...args) }));
    } catch (error) {
      socket.write(this.#encode({ id, error: messageOf(error) }));
    }
  }

  /** Calls an operation at the other end. The socket keeps the process alive only while an answer is awaited. */
  async call<T>(call: string, ...args: unknown[]): Promise<T> {
    if (this.#socket.destroyed) throw new MockllmError('the connection to mockllm run was lost');
    const id = ++this.#lastId;
    this.#socket.ref().write(this.#encode({ id, call, args }));
    const answer = await new Promise<Message>((resolve) => this.#waiting.set(id, resolve));
    this.#waiting.delete(id);
    if (this.#waiting.size === 0) this.#socket.unref();
    return resultOf(answer);
  }

  /** The same, where `exchange` sends a line by other means and blocks until it has the answer. */
  callBlocking<T>(exchange: (line: string) => string, call: string, ...args: unknown[]): T {
    return resultOf(this.#decode(exchange(this.#encode({ id: 0, call, args }))));
  }

  #encode(message: Message): string {
    const operations = this.#operations;
    function replace(this: Record<string, unknown>, key: string, json: unknown): unknown {
      const value = this[key];
      if (types.isRegExp(value)) return { [TAG]: 'pattern', source: value.source, flags: value.flags };
      if (types.isDate(value)) return { [TAG]: 'date', source: json };
      if (typeof value === 'number' && !Number.isFinite(value)) return { [TAG]: 'number', source: `${value}` };
      if (value === undefined && Array.isArray(this)) return { [TAG]: 'nothing' };
      if (typeof value !== 'function') return json;
      const source = `function ${operations.size}`;
      operations.set(source, value as Operation);
      return { [TAG]: 'function', source };
    }
    return `${JSON.stringify(message, replace)}\n`;
  }

  #decode(line: string): Message {
    return JSON.parse(line, (_, value) => {
      const { [TAG]: kind, source, flags } = value ?? {};
      if (kind === 'pattern') return new RegExp(source, flags);
      if (kind === 'date') return new Date(source);
      if (kind === 'number') return Number(source);
      if (kind === 'function') return (...args: unknown[]) => this.call(source, ...args);
      return kind === 'nothing' ? undefined : value;
    });
  }
}

function resultOf<T>({ value, error }: Message): T {
  if (error !== undefined) throw new MockllmError(error);
  return value as T;
}
