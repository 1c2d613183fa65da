import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { connect, type Socket } from 'node:net';
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { MockllmError, messageOf } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { Channel, RUN_VARIABLE } from '../suite/channel.js';

/** A plugin's connection to the `mockllm run` that it is under. */
export interface Link {
  call: Channel['call'];
  /** Waits for the answer without returning to the event loop, as `mock.journal()` must. */
  callBlocking<T>(call: string, ...args: unknown[]): T;
  close(): void;
}

/** What the thread that makes the blocking calls is started with. */
export interface ThreadData {
  port: number;
  greeting: string;
  lines: MessagePort;
  /** Set to 1 when an answer has been posted. */
  answered: Int32Array;
}

const LONGEST_WAIT_MS = 60_000;

/** Whether this process is under a run. */
export const isUnderRun = (): boolean => Boolean(process.env[RUN_VARIABLE]);

/** Starts a thread with a connection of its own, and gives the function that sends a line and waits for the answer. */
function blockingExchange(port: number, greeting: string, main: Socket): (line: string) => string {
  const { port1, port2: lines } = new MessageChannel();
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(createRequire(import.meta.url).resolve('#blocking-thread'), {
    workerData: { port, greeting, lines, answered } satisfies ThreadData,
    transferList: [lines],
    execArgv: [],
    env: {},
  });
  thread.unref();
  main.once('close', () => void thread.terminate());
  return (line) => {
    Atomics.store(answered, 0, 0);
    port1.postMessage(line);
    Atomics.wait(answered, 0, 0, LONGEST_WAIT_MS);
    const answer: string | undefined = receiveMessageOnPort(port1)?.message;
    if (!answer) throw new MockllmError('mockllm run did not answer');
    return answer;
  };
}

/** Connects to the run. */
export async function openLink(): Promise<Link> {
  const [port, secret] = process.env[RUN_VARIABLE]?.split(' ') ?? [];
  const greeting = `${secret} ${randomUUID()}\n`;
  const socket = connect(Number(port), '127.0.0.1');
  await once(socket, 'connect').catch((error) => {
    throw new MockllmError(`cannot reach the mockllm run that set ${RUN_VARIABLE}: ${messageOf(error)}`);
  });
  const channel = new Channel(socket);
  Channel.read(socket, (line) => void channel.receive(line));
  socket.write(greeting);
  const blocking = lazy(() => blockingExchange(Number(port), greeting, socket));
  return {
    call: (call, ...args) => channel.call(call, ...args),
    callBlocking: (call, ...args) => channel.callBlocking(blocking(), call, ...args),
    close: () => void socket.destroy(),
  };
}
