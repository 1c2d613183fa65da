import type { Exchange } from '../cassette/exchange.js';
import type { Dialect } from '../protocols/dialect.js';
import { SESSION_HEADER } from '../protocols/mcp/messages.js';
import { scanMcp } from '../protocols/mcp/reply.js';
import type { SecretPolicy } from '../secrets/policy.js';
import type { Capture } from '../transport/relay.js';
import { encodeResponse } from './capture.js';

/** The half of an exchange that an MCP server sent. The text in its results is the reply. */
export function encodeMcpResponse(capture: Capture, policy: SecretPolicy): Exchange {
  let hasFailed = false;
  const scan: Dialect['scan'] = (sink) => {
    const error = (): void => {
      hasFailed = true;
    };
    // An exchange may end in a request to the client, or in nothing, so only the capture can tell that it is whole.
    if (capture.stop === 'end') sink.terminal();
    return scanMcp({ ...sink, error });
  };
  const exchange = encodeResponse(capture, { dialect: { scan, opaque: [] }, policy });
  const { wire: { headers, status = 0 } = {}, end } = exchange;
  const challenge = capture.headers['www-authenticate'];
  // A session's id would let a reader use that session, so only its presence is kept.
  if (headers && capture.headers[SESSION_HEADER]) headers[SESSION_HEADER] = 'issued';
  if (headers && challenge) headers['www-authenticate'] = policy.redactor.text(challenge);
  return hasFailed && end === 'complete' && status < 300 ? { ...exchange, end: 'error' } : exchange;
}
