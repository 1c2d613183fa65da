import { unescape as percentDecoded } from 'node:querystring';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../../base/errors.js';
import { limitBrokenBy, obj } from '../../base/json.js';
import { isLoopback } from '../../base/loopback.js';
import { MCP, STDIO_PATH } from '../../protocols/mcp/detect.js';
import { openEnvelope, SERVER_NAME } from '../../protocols/mcp/envelope.js';
import { parseMessage } from '../../protocols/mcp/frames.js';
import { CANCELLED, isResponse, SESSION_HEADER } from '../../protocols/mcp/messages.js';
import type { Incoming } from '../../request/call.js';
import { mcpAddressOf } from '../../request/http-words.js';
import type { Output } from '../../transport/output.js';
import { Responder } from '../respond.js';
import type { Session } from '../session.js';
import { ClientStream } from './client-stream.js';
import { Connection } from './connection.js';
import { Exchanges } from './exchanges.js';
import { type ClientMessage, Thread } from './thread.js';

/** A client need not say that it has gone, so past this many the longest idle is forgotten. */
const MOST_CONNECTIONS = 10_000;

/** A client that goes on to the next test needs its GET stream at once, and not after its usual second. */
const RECONNECT_SOON = 'retry: 20\n\n';

/** Connections belong to the process, since one MCP client may serve many tests, each with its own mockllm session. */
const connections = new LRUCache<string, Connection>({ max: MOST_CONNECTIONS });

/** A message that `mockllm mcp` has posted, and the name of its server. */
function readStdio({ journal, recorder }: Session, posted: Incoming, output: Output): [ClientMessage, server: string] {
  const { envelope, bytes } = openEnvelope(posted.bytes);
  const name = percentDecoded(posted.path.slice(STDIO_PATH.length));
  const message = parseMessage(bytes.toString());
  journal.secrets.learn(envelope.secrets);
  if (!SERVER_NAME.test(name)) throw new Refusal(400, 'that is no name for an MCP server');
  if (!message)
    throw new Refusal(400, `a message to ${name} ${limitBrokenBy(bytes.toString()) ?? 'is not one JSON object'}`);
  const unknown = envelope.redact.find((source) => !journal.secrets.patterns.some((own) => own.source === source));
  if (recorder && unknown !== undefined)
    throw new Refusal(400, `nothing was recorded of ${name}: the run does the redacting, so give it that --redact too`);
  if (recorder && !isLoopback(output.connection.remoteAddress))
    throw new Refusal(403, 'a stdio server can be recorded only by a mockllm on the same machine');
  return [
    { incoming: { ...posted, bytes }, message, envelope, client: new ClientStream(output, true) },
    `stdio:${name}`,
  ];
}

function readHttp({ store }: Session, incoming: Incoming, output: Output): [ClientMessage, server: string] {
  const { method, bytes } = incoming;
  const message = method === 'POST' ? obj(parseMessage(bytes.toString())) : { method };
  return [{ incoming, message, client: new ClientStream(output, false) }, mcpAddressOf(incoming, store.rules)];
}

/** Clients with no session are told apart only by the port that they call. */
function connectionFor({ incoming, envelope, client }: ClientMessage, server: string): Connection {
  const { localPort } = client.output.connection;
  const key = `${localPort} ${server} ${envelope?.key ?? incoming.headers[SESSION_HEADER]}`;
  const connection = connections.get(key) ?? new Connection();
  connections.set(key, connection);
  return connection;
}

/** When the mockllm session closes, ends a response that is open only to carry the server's later notifications. */
function endOnSessionClose({ sockets }: Session, { client }: ClientMessage, thread: Thread): void {
  const leave = (): void => {
    if (thread.opens === 'GET') client.send(RECONNECT_SOON);
    if (thread.opens !== undefined || (!thread.isPending && client.output.started)) client.end();
  };
  sockets.add(leave);
  client.output.once('close', () => sockets.delete(leave));
}

function dispatch(session: Session, sent: ClientMessage, server: string): void {
  const { message, incoming } = sent;
  const connection = connectionFor(sent, server);
  const question = isResponse(message) && connection.answered(message.id);
  if (question) {
    endOnSessionClose(session, sent, question.thread);
    new Exchanges(session, connection, question.thread).answer({ ...sent, question });
    return;
  }
  if (message.method === CANCELLED) connection.cancel(obj(message.params).requestId);
  if (message.method === 'DELETE') connection.close();
  const thread = new Thread(`${MCP} ${server}`, sent);
  connection.add(thread);
  endOnSessionClose(session, sent, thread);
  if (session.recorder && connection.recorder && incoming.headers['last-event-id']) connection.recorder.resume(thread);
  else new Exchanges(session, connection, thread).begin();
}

/** Answers a request to an MCP server, or one that `mockllm mcp` makes for its client. */
export function serveMcp(session: Session, incoming: Incoming, output: Output): void {
  if (output.closed) return;
  const isStdio = incoming.path.startsWith(STDIO_PATH) && !incoming.intercepted;
  try {
    dispatch(session, ...(isStdio ? readStdio : readHttp)(session, incoming, output));
  } catch (error) {
    // An envelope holds credentials, so the journal must not have it.
    new Responder(session, session.journal.open({ ...incoming, bytes: Buffer.alloc(0) }), output).fail(error);
  }
}
