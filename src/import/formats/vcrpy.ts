import { BLANK, restoreBlanks } from './blanks.js';
import type { ForeignExchange, Format } from './exchange.js';
import { at, bytes, type Field, has, isMapping, json, list, refuse } from './field.js';
import { headerMap, method, status, url } from './http.js';

/** vcrpy's cassettes in YAML or JSON, with the `content` form of its httpx stub and the `parsed_body` flavour. */
export const vcrpy: Format = {
  name: 'vcrpy',
  entries: (root) => (has(root, 'interactions') ? list(at(root, 'interactions')) : undefined),
  read: (entry) => readPair(at(entry, 'request'), at(entry, 'response')),
};

/** The same requests and responses in two lists, as LangChain's tests keep them. */
export const vcrpyLists: Format = {
  name: 'vcrpy',
  entries(root) {
    if (!has(root, 'requests') || !has(root, 'responses')) return undefined;
    const [requests, responses] = [list(at(root, 'requests')), at(root, 'responses')];
    return list(responses).length === requests.length ? requests : refuse(responses, 'as many as the requests');
  },
  read(request) {
    const { source, path } = request;
    return readPair(request, at({ source, path: [], value: source.root }, 'responses', ...path.slice(1)));
  },
};

function readPair(request: Field, response: Field): ForeignExchange | { skipped: string } {
  const uri = at(request, 'uri');
  return restoreBlanks({
    method: method(at(request, 'method')),
    url: BLANK.test(`${uri.value}`) ? undefined : url(uri),
    requestHeaders: headerMap(at(request, 'headers')),
    requestBody: bodyOf(request),
    status: status(has(response, 'status_code') ? at(response, 'status_code') : at(response, 'status', 'code')),
    headers: headerMap(at(response, 'headers')),
    body: bodyOf(response),
  });
}

function bodyOf(message: Field): Buffer {
  if (has(message, 'parsed_body')) return json(at(message, 'parsed_body'));
  if (has(message, 'content')) return bytes(at(message, 'content'));
  const body = at(message, 'body');
  if (has(body, 'string')) return bytes(at(body, 'string'));
  // An upload is dumped as the Python object that it was: a BytesIO, an iterator over chunks, or a list of chunks.
  if (Array.isArray(at(body, 'state').value)) return bytes(at(body, 'state', 0));
  if (Array.isArray(at(body, 'args', 0).value)) return chunks(at(body, 'args', 0));
  if (Array.isArray(body.value)) return chunks(body);
  // The aiohttp stub keeps a `json=` argument as it was given.
  return isMapping(body.value) ? json(body) : bytes(body);
}

function chunks(field: Field): Buffer {
  return Buffer.concat(list(field).map(bytes));
}
