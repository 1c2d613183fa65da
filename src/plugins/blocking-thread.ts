// The thread that carries a plugin's blocking calls to its run, while the test's own thread waits.
import { connect } from 'node:net';
import { workerData } from 'node:worker_threads';
import { Channel } from '../suite/channel.js';
import type { ThreadData } from './link.js';

const { port, greeting, lines, answered }: ThreadData = workerData;

function answer(line: string): void {
  lines.postMessage(line);
  Atomics.store(answered, 0, 1);
  Atomics.notify(answered, 0);
}

const socket = connect({ port, host: '127.0.0.1', noDelay: true });
socket.on('error', () => undefined).on('close', () => answer(''));
socket.write(greeting);
Channel.read(socket, answer);
lines.on('message', (line: string) => (socket.destroyed ? answer('') : socket.write(line)));
