import type { IncomingMessage, ServerResponse } from 'node:http';
import { isSameSecret } from '../base/digest.js';
import { Refusal } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';
import { oneLine } from '../base/text.js';
import type { Incoming } from '../request/call.js';

const hostnameOf = (url: string): string => (URL.canParse(url) ? new URL(url).hostname : '');

/** Whether a request may call a provider route: it comes from no page, or from one on loopback or a named origin. */
export function mayCall(origin: string | undefined, allowed: string[] = []): boolean {
  return (
    origin === undefined ||
    isLoopback(hostnameOf(origin)) ||
    allowed.some((one) => one === '*' || one.replace(/\/$/, '') === origin)
  );
}

/** Adds the CORS headers for a page that may call, and refuses any other. */
export function allowOrigin({ headers }: IncomingMessage, response: ServerResponse, allowed?: string[]): void {
  const { origin } = headers;
  if (origin === undefined) return;
  if (!mayCall(origin, allowed)) {
    throw new Refusal(403, `pages on ${oneLine(origin)} may not call this server; allow them with --cors`);
  }
  response.setHeader('access-control-allow-origin', origin);
  response.setHeader('access-control-expose-headers', '*');
  response.setHeader('vary', 'origin');
  const method = headers['access-control-request-method'];
  if (!method) return;
  response.setHeader('access-control-allow-methods', method);
  response.setHeader('access-control-allow-headers', headers['access-control-request-headers'] ?? '');
  response.setHeader('access-control-allow-private-network', 'true');
}

/**
 * Guards the control routes, which show prompts and change answers. With a token, a request must bring it; without,
 * its `Host` must be loopback, which defeats DNS rebinding. Either way no other site's page may ask.
 */
export function checkControlAccess(
  { headers, origin: own }: Pick<Incoming, 'headers' | 'origin'>,
  query: URLSearchParams,
  token: string | undefined,
): void {
  const { origin } = headers;
  if (token !== undefined) {
    const given = query.get('token') ?? headers.authorization?.replace(/^Bearer /, '') ?? '';
    if (!isSameSecret(given, token))
      throw new Refusal(401, 'the control routes need the token, as "Authorization: Bearer <token>" or ?token=');
  } else if (!isLoopback(hostnameOf(own))) throw new Refusal(403, 'the control routes answer only a loopback Host');
  if (origin !== undefined && !isLoopback(hostnameOf(origin)) && origin !== own)
    throw new Refusal(403, 'the control routes answer only a loopback Origin');
}
