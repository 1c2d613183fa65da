import type { IncomingHttpHeaders } from 'node:http';
import { withoutName } from './naming.js';
import { basicAuthorization } from './proxies.js';

/** Headers that belong to one connection or to mockllm, and are not passed on. */
const HOP_BY_HOP =
  /^(:|connection$|keep-alive$|proxy-|te$|trailer$|transfer-encoding$|upgrade$|http2-settings$|expect$|host$|content-length$|x-mockllm-)/;

const endToEnd = (headers: IncomingHttpHeaders) => Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name));

/** A request's headers as the upstream should get them. zstd is not offered, since it cannot be relayed as it arrives. */
export function forwardedHeaders(headers: IncomingHttpHeaders, upstream: URL): Record<string, string> {
  const forwarded = Object.fromEntries(endToEnd(headers).map(([name, value]) => [name, `${value}`]));
  if (forwarded['accept-encoding'])
    forwarded['accept-encoding'] = forwarded['accept-encoding'].match(/gzip|deflate|br/g)?.join(', ') ?? 'identity';
  if (forwarded.baggage) forwarded.baggage = withoutName(forwarded.baggage);
  if (forwarded.baggage === '') delete forwarded.baggage;
  const authorization = basicAuthorization(upstream);
  return authorization ? { ...forwarded, authorization } : forwarded;
}

/** A response's headers as the client should get them. CORS is mockllm's to answer, and HTTP/2 forbids most repeats. */
export function relayedHeaders(headers: IncomingHttpHeaders, isDecompressed: boolean): IncomingHttpHeaders {
  return Object.fromEntries(
    endToEnd(headers)
      .filter(([name]) => !name.startsWith('access-control-') && !(isDecompressed && name === 'content-encoding'))
      .map(([name, value]) => [name, Array.isArray(value) && name !== 'set-cookie' ? value.join(', ') : value]),
  );
}
