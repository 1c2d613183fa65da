// The floor: node:http that parses each request and writes ready buffers. It also serves as the upstream.
import { readFileSync } from 'node:fs';
import { createServer, request as httpRequest } from 'node:http';
import { framesOf, GAP_MS, PLAIN } from './traffic.js';

// `source` is the upstream of a proxy, or the folder that holds the ready replies.
const [port, mode, source] = process.argv.slice(2);
const frames = framesOf().map((frame) => Buffer.from(frame));
const [whole, plain] = [Buffer.concat(frames), Buffer.from(PLAIN)];

const long = mode === 'upstream' && Buffer.from(framesOf(10_000).join(''));

function pace(response, start, next = 0) {
  while (next < frames.length && start + (next + 1) * GAP_MS <= performance.now() + 0.5) response.write(frames[next++]);
  if (next === frames.length) response.end();
  else setTimeout(pace, start + (next + 1) * GAP_MS - performance.now(), response, start, next);
}

function serve(request, response) {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const { stream, deltas } = JSON.parse(Buffer.concat(chunks).toString());
    response.setHeader('content-type', stream ? 'text/event-stream' : 'application/json');
    if (mode === 'paced') pace(response, performance.now());
    else if (mode === 'files') response.end(readFileSync(`${source}/${request.headers['x-reply']}`));
    else if (deltas) response.end(long);
    else if (mode === 'upstream')
      response.write(frames[0], () => setTimeout(() => response.end(whole.subarray(frames[0].length)), 5));
    else response.end(stream ? whole : plain);
  });
}

function forward(request, response) {
  const { method, headers } = request;
  request.pipe(
    httpRequest(source + request.url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    ),
  );
}

createServer({ keepAliveTimeout: 60_000 }, mode === 'proxy' ? forward : serve).listen({
  port,
  host: '127.0.0.1',
  backlog: 4096,
});
