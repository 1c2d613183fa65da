import type { ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import spawn from 'cross-spawn';
import { messageOf } from '../../base/errors.js';
import type { JsonObject } from '../../base/json.js';
import { STDIO_PATH } from '../../protocols/mcp/detect.js';
import { EVENT_STREAM, frameOf, parseMessage, withId } from '../../protocols/mcp/frames.js';
import { INITIALIZED } from '../../protocols/mcp/messages.js';
import { say } from '../log.js';
import { linesOf } from './lines.js';

/** How long a server has to end once its input has, and again once it has been told to. */
const EXIT_MS = 2000;

const GREETING_ID = 'mockllm';

/**
 * The real server's command, behind a port on loopback. It is started by the first message that mockllm sends there,
 * which in replay is never. All that it writes goes to the response of the latest message, and so stays in order.
 */
export class RealServer {
  readonly key = randomUUID();
  /** Settles with its exit code, if it is ever started. */
  readonly exited: Promise<number>;
  #exit: (code: number) => void = () => undefined;
  readonly #words: string[];
  readonly #toClient: (line: string) => void;
  readonly #listener = createServer(
    (request, response) => void this.#take(request, response).catch(() => response.destroy()),
  );
  /** The client's opening messages, which a server that is started late has missed. */
  readonly #greeting: string[] = [];
  #greeted?: () => void;
  #child?: ChildProcess;
  #spawned?: Promise<string | undefined>;
  #ready?: Promise<void>;
  #response?: ServerResponse;
  #isStopping = false;
  hasExited = false;

  /** `toClient` gets what it writes while no response is open, as between two tests. */
  constructor(words: string[], toClient: (line: string) => void) {
    this.#words = words;
    this.#toClient = toClient;
    this.exited = new Promise((resolve) => {
      this.#exit = resolve;
    });
  }

  /** Gives the port. */
  async listen(): Promise<number> {
    await once(this.#listener.listen(0, '127.0.0.1'), 'listening');
    return (this.#listener.address() as AddressInfo).port;
  }

  /** Notes a message of the client's that mockllm has taken. */
  note(line: string, { method }: JsonObject): void {
    if (method === 'initialize' || method === INITIALIZED) this.#greeting.push(line);
  }

  /** Ends its input, as a client does, and then signals it until it has gone. */
  async stop(signal?: NodeJS.Signals): Promise<void> {
    const child = this.#child;
    this.#isStopping = true;
    if (!child) return;
    child.stdin?.end();
    if (signal) child.kill(signal);
    const timers = (['SIGTERM', 'SIGKILL'] as const).map((next, at) =>
      setTimeout(
        () => {
          child.kill(next);
          // A process that it has started may still hold its output.
          if (next === 'SIGKILL') child.stdout?.destroy();
        },
        EXIT_MS * (at + 1),
      ),
    );
    await this.exited;
    timers.forEach(clearTimeout);
  }

  close(): void {
    this.#listener.close().closeAllConnections();
  }

  async #take(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url !== STDIO_PATH + this.key) return void response.writeHead(404).end();
    const line = await text(request);
    this.#spawned ??= this.#spawn();
    const failure = await this.#spawned;
    if (failure) return void response.writeHead(502).end(failure);
    this.#response?.end();
    this.#response = response;
    response.on('close', () => {
      if (this.#response === response) this.#response = undefined;
    });
    response.writeHead(200, EVENT_STREAM).flushHeaders();
    if (this.hasExited) return void response.socket?.destroySoon();
    this.#ready ??= this.#greet(this.#greeting.filter((earlier) => earlier !== line));
    await this.#ready;
    this.#write(line);
  }

  #write(line: string): void {
    this.#child?.stdin?.write(`${line}\n`);
  }

  /** Starts it, or gives the reason why it could not be started. */
  async #spawn(): Promise<string | undefined> {
    const [file = '', ...args] = this.#words;
    const child = spawn(file, args, { stdio: ['pipe', 'pipe', 'inherit'] });
    const code = new Promise<number>((resolve) => child.on('exit', (given) => resolve(given ?? 1)));
    child.stdin?.on('error', () => undefined);
    try {
      await once(
        child.on('error', () => undefined),
        'spawn',
      );
    } catch (error) {
      const isAbsent = (error as NodeJS.ErrnoException).code === 'ENOENT';
      return `cannot run ${file}: ${isAbsent ? 'command not found' : messageOf(error)}`;
    }
    this.#child = child;
    void Promise.all([code, this.#read(child.stdout as Readable)]).then(([given]) => {
      this.hasExited = true;
      if (this.#isStopping) this.#response?.end();
      else this.#response?.socket?.destroySoon();
      this.#exit(given);
    });
    return undefined;
  }

  async #greet([initialize, ...rest]: string[]): Promise<void> {
    if (initialize === undefined) return;
    await new Promise<void>((resolve) => {
      this.#greeted = resolve;
      this.#write(withId(initialize, GREETING_ID));
    });
    for (const line of rest) this.#write(line);
  }

  async #read(output: Readable): Promise<void> {
    try {
      for await (const line of linesOf(output, 'the server')) {
        const message = parseMessage(line);
        if (!message) process.stderr.write(`${line}\n`);
        else if (this.#greeted && message.id === GREETING_ID) this.#greeted();
        else if (this.#response) this.#response.write(frameOf(line));
        else this.#toClient(line);
      }
    } catch (error) {
      if (!this.#isStopping) say(messageOf(error));
      this.#child?.kill();
    }
  }
}
