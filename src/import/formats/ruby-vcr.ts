import type { Format } from './exchange.js';
import { at, bytes, decoded, type Field, has, list } from './field.js';
import { date, headerMap, method, status, url } from './http.js';

/** The cassettes of Ruby's VCR 2 and later, in YAML or JSON. */
export const rubyVcr: Format = {
  name: 'ruby-vcr',
  entries: (root) => (has(root, 'http_interactions') ? list(at(root, 'http_interactions')) : undefined),
  read: (entry) => ({
    method: method(at(entry, 'request', 'method')),
    url: url(at(entry, 'request', 'uri')),
    requestHeaders: headerMap(at(entry, 'request', 'headers')),
    requestBody: bodyOf(at(entry, 'request', 'body')),
    status: status(at(entry, 'response', 'status', 'code')),
    headers: headerMap(at(entry, 'response', 'headers')),
    body: bodyOf(at(entry, 'response', 'body')),
    recordedAt: date(at(entry, 'recorded_at').value),
  }),
};

/** `base64_string` is what `preserve_exact_body_bytes` writes. */
function bodyOf(body: Field): Buffer {
  if (has(body, 'base64_string')) return decoded(at(body, 'base64_string'), 'base64');
  return bytes(has(body, 'string') ? at(body, 'string') : body);
}
