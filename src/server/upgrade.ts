import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { mayCall } from '../transport/access.js';
import { incomingOf, selectCassette } from '../transport/incoming.js';
import { passesThrough } from './routes.js';
import type { Session } from './session.js';

/** Takes over a request for a WebSocket, or gives false to have it answered as an ordinary request. */
export async function upgrade(
  session: Session,
  request: IncomingMessage,
  socket: Socket,
  head: Buffer,
): Promise<boolean> {
  const aim = session.interceptor.aimOf(request);
  const incoming = incomingOf(request, aim);
  if (aim && !session.interceptor.mayTake(request, aim)) return false;
  try {
    selectCassette(incoming, undefined);
    const isAllowed = mayCall(incoming.headers.origin, session.settings.cors);
    if (!isAllowed || !session.passthrough || !passesThrough(session, incoming)) return false;
    (await session.passthrough()).webSocket(request, socket, head, incoming);
  } catch {
    // It is then handled as an ordinary request, and refused with the cause.
    return false;
  }
  const trace = session.journal.open(incoming);
  session.journal.decide(trace, 'passthrough');
  trace.status = 101;
  socket.once('close', () => trace.end('finished'));
  return true;
}
