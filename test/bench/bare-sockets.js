// The floor for sockets: a `ws` server that parses each message, and answers a request with ready messages at a pace.
import { readFileSync } from 'node:fs';
import { WebSocketServer } from 'ws';

const [port, gap, file] = process.argv.slice(2);
const messages = JSON.parse(readFileSync(file, 'utf8')).map((text) => Buffer.from(text));

function pace(socket, start, next = 0) {
  const dueAt = (at) => start + (at + 1) * gap;
  for (; next < messages.length && dueAt(next) <= performance.now() + 0.5; next++)
    socket.send(messages[next], { binary: false });
  if (next < messages.length) setTimeout(pace, dueAt(next) - performance.now(), socket, start, next);
}

new WebSocketServer({ port, host: '127.0.0.1' }).on('connection', (socket) =>
  socket.on('message', (data) => JSON.parse(data).type === 'response.create' && pace(socket, performance.now())),
);
