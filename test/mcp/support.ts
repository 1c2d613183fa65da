import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import * as stateless from '@modelcontextprotocol/client';
import { StdioClientTransport as StatelessStdio } from '@modelcontextprotocol/client/stdio';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import * as types from '@modelcontextprotocol/sdk/types.js';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';
import { BIN, provider, ROOT } from '../support/harness.js';
import { sessionServer, statelessFactory } from './servers.js';

export const SERVERS = join(ROOT, 'test/mcp/servers.js');

/** A server with sessions on loopback. It calls itself after its path. `options` go to the SDK's transport. */
export async function httpServer(options = {}) {
  const sessions = new Map();
  return provider(async ({ headers, url, body }, response) => {
    let transport = sessions.get(headers['mcp-session-id']);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        ...options,
      });
      await (await sessionServer(options.name ?? url.split(/[/?]/)[1])).connect(transport);
    }
    await transport.handleRequest(response.req, response, body);
  });
}

/** A server of the stateless protocol on loopback. */
export async function statelessHttpServer() {
  const handler = createMcpHandler(await statelessFactory('mcp', () => handler.notify.toolsChanged()));
  onTestFinished(() => handler.close());
  return provider(async ({ method, url, headers, bytes }, response) => {
    const body = bytes.length > 0 ? bytes : undefined;
    const reply = await handler.fetch(new Request(`http://localhost${url}`, { method, headers, body }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).flushHeaders();
    for await (const chunk of reply.body ?? []) response.write(chunk);
    response.end();
  });
}

/** How a client starts `mockllm mcp` in front of one of the servers. */
export const standIn = (name, flags, { kind = 'sessions', args = [], env = {}, cwd } = {}) => ({
  command: process.execPath,
  args: [BIN, 'mcp', name, ...flags, '--', process.execPath, SERVERS, kind, name, ...args],
  env,
  cwd,
  stderr: 'pipe',
});

const SURE = { action: 'accept', content: { reason: 'tests pass' } };

async function connected(client, transport, seen) {
  client.onerror = (error) => seen.errors.push(error.message);
  transport.stderr?.on('data', (chunk) => seen.stderr.push(`${chunk}`));
  onTestFinished(() => client.close());
  await client.connect(transport);
  return { client, transport, ...seen, close: () => client.close() };
}

/**
 * An official client of a URL or a command. `call` gives a tool's text. With `mode`, it is the client of the stateless
 * protocol, which negotiates in that way.
 */
export async function connect(to, { mode, version = '1.0.0', elicit = () => SURE, sample, root } = {}) {
  const seen = { errors: [], stderr: [], asked: [], changes: [] };
  const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
  const client = mode
    ? new stateless.Client({ name: 'app', version }, { capabilities, versionNegotiation: { mode } })
    : new Client({ name: 'app', version }, { capabilities });
  const on = (schema, handle) =>
    client.setRequestHandler(mode ? schema.shape.method.value : schema, ({ params }) => handle(params));
  on(types.ElicitRequestSchema, ({ message }) => seen.asked.push(message) && elicit(message));
  on(types.ListRootsRequestSchema, () => ({ roots: [{ uri: root }] }));
  on(types.CreateMessageRequestSchema, async ({ messages: [{ content }] }) => {
    await sample?.(content.text);
    return { model: 'm', role: 'assistant', content: { type: 'text', text: content.text.toUpperCase() } };
  });
  const changed = types.ToolListChangedNotificationSchema;
  client.setNotificationHandler(mode ? changed.shape.method.value : changed, (note) => void seen.changes.push(note));
  const [Http, Stdio] = mode
    ? [stateless.StreamableHTTPClientTransport, StatelessStdio]
    : [StreamableHTTPClientTransport, StdioClientTransport];
  const transport = typeof to === 'string' ? new Http(new URL(to)) : new Stdio(to);
  const result = (name, args, options) =>
    client.callTool({ name, arguments: args }, ...(mode ? [options] : [undefined, options]));
  const call = async (...given) => (await result(...given)).content[0].text;
  return { ...(await connected(client, transport, seen)), call, result };
}

/** Connects, does something, closes, and gives what that gave. */
export async function using(to, use, options) {
  const app = await connect(to, options);
  const result = await use(app);
  await app.close();
  return result;
}
