import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Incoming } from '../request/call.js';
import { mayCall } from '../transport/access.js';
import { incomingOf, selectCassette } from '../transport/incoming.js';
import { CONTROL_PATH, passesThrough } from './routes.js';
import type { Session } from './session.js';
import { SocketSession, type StartRelay } from './socket/session.js';

/** Whether a request is a handshake that could be completed (RFC 6455, 4.2.1). */
const isHandshake = ({ method, headers }: Incoming): boolean =>
  method === 'GET' &&
  headers['sec-websocket-version'] === '13' &&
  /^[\w+/]{22}==$/.test(headers['sec-websocket-key'] ?? '');

/** Loads what recording a socket needs. Replay never does, so it has no way to reach a provider. */
async function relayStarter({ recorder }: Session): Promise<StartRelay | undefined> {
  if (!recorder) return undefined;
  const { SocketRelay } = await import('./socket/relay.js');
  return (socket, past) => new SocketRelay(socket, recorder, past);
}

/** Takes over a request for a WebSocket, or gives false to have it answered as an ordinary request. */
export async function upgrade(
  session: Session,
  request: IncomingMessage,
  socket: Socket,
  head: Buffer,
): Promise<boolean> {
  const aim = session.interceptor.aimOf(request);
  const incoming = incomingOf(request, aim);
  if (aim ? !session.interceptor.mayTake(request, aim) : incoming.path.startsWith(CONTROL_PATH)) return false;
  try {
    selectCassette(incoming, session.store.soleCassette);
    if (!mayCall(incoming.headers.origin, session.settings.cors)) return false;
    if (session.passthrough && passesThrough(session, incoming)) {
      (await session.passthrough()).webSocket(request, socket, head, incoming);
      const trace = session.journal.open(incoming);
      session.journal.decide(trace, 'passthrough');
      trace.status = 101;
      socket.once('close', () => trace.end('finished'));
      return true;
    }
  } catch {
    // It is then handled as an ordinary request, and refused with the cause.
    return false;
  }
  if (!isHandshake(incoming)) return false;
  const startRelay = await relayStarter(session);
  if (!socket.destroyed) new SocketSession(session, incoming, [request, socket, head], startRelay).start();
  return true;
}
