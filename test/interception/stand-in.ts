import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { folder, ROOT } from '../support/harness.js';

/** A project with these files, and with the SDKs installed. */
export function projectWith(files) {
  const cwd = folder(files);
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  return cwd;
}

/** A reply in which every API's client finds a text. */
const saying = (text) => ({
  id: 'reply-1',
  type: 'message',
  role: 'assistant',
  content: [{ type: 'text', text }],
  choices: [{ index: 0, message: { role: 'assistant', content: text }, finish_reason: 'stop' }],
  candidates: [{ content: { role: 'model', parts: [{ text }] }, finishReason: 'STOP' }],
  output: { message: { role: 'assistant', content: [{ text }] } },
  message: { role: 'assistant', content: [{ type: 'text', text }] },
  usage: { input_tokens: 1, output_tokens: 1 },
});

/** A provider on port 8080 of a namespace, for any host. It says its host and path, and `seen` adds each request's key. */
export async function standIn(network) {
  const seen = [];
  const server = createServer(async (request, response) => {
    await request.toArray();
    const { host, authorization, 'api-key': azure, 'x-api-key': anthropic, 'x-goog-api-key': google } = request.headers;
    const name = host.split(':')[0];
    seen.push(
      `${name}${request.url} ${(azure ?? anthropic ?? google ?? authorization)?.replace(/^Bearer |(?<=AWS4).*/g, '')}`,
    );
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify(saying(name + request.url.split('?')[0])));
  });
  return { seen, stop: await network.listen(server, 8080) };
}
