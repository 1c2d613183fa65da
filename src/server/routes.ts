import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { refusalTake } from '../answer/render.js';
import { Refusal } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { LIMITS } from '../base/limits.js';
import { TELEMETRY } from '../protocols/hosts.js';
import { isMcp } from '../protocols/mcp/detect.js';
import type { Incoming } from '../request/call.js';
import { allowOrigin } from '../transport/access.js';
import { incomingOf, isWebSocket, readBody, selectCassette } from '../transport/incoming.js';
import { HttpOutput } from '../transport/output.js';
import { decompress } from '../wire/compression.js';
import { bodyTake, type Take } from '../wire/take.js';
import { Responder } from './respond.js';
import type { Session } from './session.js';

/** Where the control routes live. */
export const CONTROL_PATH = '/__mockllm';

const BAD_HANDSHAKE = 'mockllm: this is no WebSocket handshake of version 13 over HTTP/1.1';

const loadMcp = lazy(() => import('./mcp/serve.js'));

/** A client that sends its reports to a base URL means them to be recorded, as any request is. */
const isTelemetry = ({ intercepted, path }: Incoming): boolean => intercepted === true && TELEMETRY.test(path);

/** Whether a request is one to forward unrecorded. */
export function passesThrough({ settings }: Session, incoming: Incoming): boolean {
  const { path } = incoming;
  return (
    isTelemetry(incoming) ||
    settings.passthrough?.some((prefix) => `${path}/`.startsWith(prefix.replace(/\/?\*?$/, '/'))) === true
  );
}

/** Answers that need no cassette and are no miss: browsers, health checks, telemetry and broken handshakes get them. */
function localAnswer(incoming: Incoming): Take | undefined {
  const { method, path, headers } = incoming;
  if (isWebSocket(incoming)) return refusalTake(incoming, 426, BAD_HANDSHAKE);
  if (method === 'POST') return isTelemetry(incoming) ? bodyTake(204, '') : undefined;
  if (method === 'OPTIONS' && headers['access-control-request-method']) return bodyTake(204, '');
  if (incoming.intercepted || isMcp(incoming, incoming.bytes)) return undefined;
  if (path === '/favicon.ico') return bodyTake(204, '');
  return path === '/' ? bodyTake(200, { mockllm: 'ready', inspector: `${CONTROL_PATH}/` }) : undefined;
}

/** Sends a request to the control routes, the upstream or a responder. */
export function route(
  session: Session,
  control: RequestListener,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const aim = session.interceptor.aimOf(request);
  if (aim && !session.interceptor.takes(request, response, aim)) return;
  const incoming = incomingOf(request, aim);
  if (!aim && incoming.path.startsWith(CONTROL_PATH)) return void control(request, response);
  const responder = (bytes = incoming.bytes): Responder => {
    incoming.bytes = bytes;
    return new Responder(session, session.journal.open(incoming), new HttpOutput(response));
  };
  try {
    allowOrigin(request, response, session.settings.cors);
    selectCassette(incoming, session.store.soleCassette);
  } catch (error) {
    responder().fail(error);
    return;
  }
  if (session.passthrough && passesThrough(session, incoming)) {
    const trace = session.journal.open(incoming);
    session.journal.decide(trace, 'passthrough');
    session
      .passthrough()
      .then((passthrough) => passthrough.web(request, response, incoming))
      .then(
        (outcome) => {
          trace.status = response.statusCode;
          trace.end(outcome);
        },
        (error) => response.destroyed || new Responder(session, trace, new HttpOutput(response)).fail(error),
      );
    return;
  }
  const local = localAnswer(incoming);
  if (local) {
    response.writeHead(local.status ?? 200, local.headers).end(local.body);
    return;
  }
  readBody(request, (body) => {
    const encoding = incoming.headers['content-encoding'];
    const respond = (bytes: Buffer, sent = bytes): void => {
      if (!isMcp(incoming, bytes)) responder(bytes).respond(sent);
      else void loadMcp().then(({ serveMcp }) => serveMcp(session, { ...incoming, bytes }, new HttpOutput(response)));
    };
    if (body instanceof Refusal) responder().fail(body);
    else if (!encoding) respond(body);
    else
      decompress(body, encoding, LIMITS.requestBytes).then(
        (bytes) => respond(bytes, body),
        (error) => responder().fail(error),
      );
  });
}
