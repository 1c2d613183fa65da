import { once } from 'node:events';
import { createRequire } from 'node:module';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { delimiter, dirname } from 'node:path';
import { isSameSecret } from '../base/digest.js';
import { MockllmError } from '../base/errors.js';
import type { Changes } from '../protocols/environment.js';
import type { Mock } from '../server/mock.js';
import { destroyAll } from '../transport/listener.js';
import { Channel, type Operation, RUN_VARIABLE } from './channel.js';
import type { Declaration } from './roster.js';
import type { Suite } from './suite.js';
import type { Outcome } from './test-session.js';
import { type TestInfo, TestWorker, type WorkerInfo } from './worker.js';

/** Where the plugins of a command reach its run. */
export interface Host {
  variables: Changes;
  /** Ends what the plugins have left open. Gives what no test could be failed for. */
  close(): Promise<Outcome>;
}

/** A member of a test's `mock`, such as `script` or `queue.push`. */
function memberOf(mock: Mock, path: string): Operation {
  const [holder, name] = path.startsWith('queue.') ? [mock.queue, path.slice('queue.'.length)] : [mock, path];
  const member: unknown = Reflect.get(holder, name);
  return typeof member === 'function' ? member.bind(holder) : () => member;
}

/** What one plugin may ask. `onStart` hears of its worker. */
function operationsFor(suite: Suite, onStart: (worker: TestWorker) => void): Record<string, Operation> {
  let started: TestWorker | undefined;
  const worker = (): TestWorker => {
    if (!started) throw new MockllmError('the plugin has not started its worker');
    return started;
  };
  return {
    start(info: WorkerInfo) {
      started = new TestWorker(suite, info);
      onStart(started);
      return started.start();
    },
    begin: (test: TestInfo) => worker().begin(test),
    mock: (name: string, path: string, ...args: unknown[]) =>
      memberOf(worker().sessionOf(name).service.mock, path)(...args),
    judge: (name: string, passed: boolean) => worker().judge(name, passed),
    end: (name: string, passed: boolean) => worker().end(name, passed),
    outside: (isOutside: boolean) => worker().outside(isOutside),
    settle: () => worker().settle(),
    close: () => worker().close(),
    declare: (declaration: Declaration) => suite.roster.declare(declaration),
  };
}

/**
 * Listens on loopback for the plugins of a run. They can have files read and written, so a connection's first line is
 * the run's secret and a name for the plugin. A second connection with that name carries the calls that block.
 */
export async function openHost(suite: Suite, env: NodeJS.ProcessEnv): Promise<Host> {
  const secret = crypto.randomUUID();
  const channels = new Map<string, Channel>();
  const sockets = new Set<Socket>();
  const closings: Promise<Outcome>[] = [];

  function admit(socket: Socket, line: string): Channel | undefined {
    const [shown = '', name = ''] = line.split(' ');
    if (!isSameSecret(shown, secret)) return void socket.destroy();
    if (channels.has(name)) return channels.get(name);
    const onStart = (worker: TestWorker): unknown => socket.once('close', () => closings.push(worker.close()));
    const channel = new Channel(socket, operationsFor(suite, onStart));
    channels.set(name, channel);
    socket.once('close', () => channels.delete(name));
    return channel;
  }

  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => undefined).once('close', () => sockets.delete(socket)));
    let channel: Channel | undefined;
    Channel.read(socket, (line) => {
      if (channel) channel.receive(line, socket).catch(() => socket.destroy());
      else if (!socket.destroyed) channel = admit(socket, line);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const python = dirname(createRequire(import.meta.url).resolve('#pytest-plugin'));
  return {
    variables: {
      [RUN_VARIABLE]: `${(server.address() as AddressInfo).port} ${secret}`,
      PYTHONPATH: [env.PYTHONPATH, python].filter(Boolean).join(delimiter),
    },
    async close() {
      server.close();
      await destroyAll(sockets);
      const outcomes = [...(await Promise.all(closings)), await suite.close()];
      return { failures: outcomes.flatMap(({ failures }) => failures), notes: outcomes.flatMap(({ notes }) => notes) };
    },
  };
}
