import type { IncomingMessage, RequestListener } from 'node:http';
import * as v from 'valibot';
import type { Gate } from '../answer/gates.js';
import type { Rule, StepInput } from '../answer/scripts.js';
import { MockllmError, messageOf, Refusal } from '../base/errors.js';
import { isObject, type Json, parseJson } from '../base/json.js';
import { flag, numeric, only, validate } from '../base/validate.js';
import type { Fault } from '../cassette/exchange.js';
import { checkControlAccess } from '../transport/access.js';
import { incomingOf, readBody } from '../transport/incoming.js';
import { pageHtml } from '../views/inspector/html.js';
import { Inspection } from '../views/inspector/inspection.js';
import type { Mock } from './mock.js';
import { TARGET_ENTRIES, toFilter } from './options.js';
import type { Session } from './session.js';

/** A request to a control route. */
interface ControlRequest {
  /** What the route's `:id` matched. */
  id: string;
  query: Record<string, string>;
  body: Json;
}

/** A page or file, where the answer is not JSON. */
class Content {
  readonly type: string;
  readonly text: string;
  readonly headers: Record<string, string>;

  constructor(type: string, text: string, headers: Record<string, string> = {}) {
    this.type = type;
    this.text = text;
    this.headers = headers;
  }
}

/** Handlers by method and path below `/__mockllm`, such as `GET /journal/:id`. */
type ControlRoutes = Record<string, (request: ControlRequest) => unknown>;

const text = v.optional(v.string());
const whole = v.optional(numeric(0));
const waitSchema = only({
  ...TARGET_ENTRIES,
  marker: v.string(),
  after: whole,
  state: v.picklist(['started', 'finished', 'aborted', 'dropped']),
  timeout: whole,
});
const scriptSchema = only({
  marker: v.string(),
  steps: v.array(v.unknown()),
  repeat: v.optional(flag),
  cassette: text,
});
const ruleSchema = v.looseObject({
  reply: v.optional(v.unknown()),
  steps: v.optional(v.array(v.unknown())),
  prompt: text,
  system: text,
  transcript: text,
  model: text,
});
const faultSchema = only({ ...TARGET_ENTRIES, fault: v.unknown() });
const gateSchema = only({ ...TARGET_ENTRIES, marker: v.string(), after: whole });

/** Refuses steps with `file`, which would let an HTTP client read any file that the server can. */
function withoutFiles<T>(steps: unknown[]): T[] {
  if (steps.some((step) => isObject(step) && 'file' in step))
    throw new MockllmError('"file" is not accepted over HTTP; send the text');
  return steps as T[];
}

/** A value that a route has looked up. Without one, the answer is a 404. */
function found<T>(value: T | undefined, otherwise: string): T {
  if (value === undefined) throw new Refusal(404, otherwise);
  return value;
}

function apiRoutes(mock: Mock, session: Session): ControlRoutes {
  const gates = new Map<string, Gate>();
  let lastGate = 0;
  const gateOf = (id: string): Gate => found(gates.get(id), `there is no gate ${id}`);
  const timed = <T>(wait: Promise<T>): Promise<T> =>
    wait.catch((error) => Promise.reject(new Refusal(408, messageOf(error))));
  return {
    'GET /info': () => mock.info(),
    'GET /summary': () => mock.summary(),
    'GET /recorded-at': ({ query }) => ({ recordedAt: mock.recordedAt(query) ?? null }),
    'GET /ca.pem': async () =>
      new Content('application/x-pem-file', (await session.interceptor.decrypter.authority()).certificate),
    'GET /journal': ({ query }) => mock.journal(toFilter(query)),
    'GET /journal/:id': ({ id }) =>
      session.journal.entry(found(session.journal.get(Number(id)), `there is no exchange ${id}`)),
    'GET /turns': ({ query }) => mock.turns(toFilter(query)),
    'GET /wait': ({ query }) => {
      const { marker, state, ...options } = validate(waitSchema, query);
      return timed(mock.waitFor(marker, state, options));
    },
    'POST /reset': () => {
      gates.clear();
      mock.reset();
    },
    'POST /scripts': ({ body }) => {
      const { marker, steps, ...options } = validate(scriptSchema, body);
      mock.script(marker, withoutFiles(steps), options);
    },
    'POST /rules': ({ body }) => {
      const rule = validate(ruleSchema, body);
      withoutFiles([rule.reply, ...(rule.steps ?? [])]);
      mock.rule(rule as unknown as Rule);
    },
    'GET /queue': ({ query }) =>
      query.format === 'yaml' ? new Content('application/yaml', mock.queue.toYaml()) : mock.queue.left(),
    'POST /queue': ({ body }) =>
      mock.queue.push(...withoutFiles<StepInput>(validate(v.array(v.unknown(), 'expected a list of turns'), body))),
    'POST /faults': ({ body }) => {
      const { fault, ...target } = validate(faultSchema, body);
      mock.fault(target, fault as Fault);
    },
    'POST /gates': ({ body }) => {
      const { marker, ...options } = validate(gateSchema, body);
      const id = `${++lastGate}`;
      gates.set(id, mock.gate(marker, options));
      return { id };
    },
    'GET /gates/:id/reached': ({ id, query }) => timed(gateOf(id).reached(validate(only({ timeout: whole }), query))),
    'POST /gates/:id/open': ({ id }) => gateOf(id).open(),
  };
}

/** The page holds the rest of its Content-Security-Policy, so a report has it too. This part works only as a header. */
const PAGE_HEADERS = { 'content-security-policy': "frame-ancestors 'none'", 'referrer-policy': 'no-referrer' };

const updateSchema = only({
  after: v.optional(numeric(0), 0),
  open: v.optional(v.pipe(v.string(), v.regex(/^[\d.]*$/, 'expected ids joined by dots')), ''),
});

/** The inspector's page, and the routes that it reads. */
function inspectorRoutes(session: Session): ControlRoutes {
  const inspection = new Inspection(session);
  return {
    'GET /': () => new Content('text/html', pageHtml(), PAGE_HEADERS),
    'GET /inspector/update': ({ query }) => {
      const { after, open } = validate(updateSchema, query);
      return inspection.update(after, open.split('.').map(Number));
    },
    'GET /inspector/exchanges/:id': ({ id }) =>
      found(inspection.exchange(Number(id)), `the journal has no exchange ${id}`),
    'GET /inspector/exchanges/:id/audio': ({ id }) =>
      found(inspection.audio('exchanges', Number(id)), 'it has no audio'),
    'GET /inspector/recordings/:id/audio': ({ id }) =>
      found(inspection.audio('recordings', Number(id)), 'it has no audio'),
    'GET /inspector/cassettes': () => inspection.cassettes(),
    'GET /inspector/unused': () => inspection.unused(),
    'GET /inspector/words': () => inspection.words(),
    'GET /inspector/recordings/:id': ({ id }) =>
      found(inspection.recording(Number(id)), `the cassettes have no exchange ${id}`),
  };
}

async function jsonBody(request: IncomingMessage): Promise<Json> {
  const bytes = await new Promise<Buffer | Refusal>((resolve) => readBody(request, resolve));
  if (bytes instanceof Refusal) throw bytes;
  const body = bytes.length === 0 ? {} : parseJson(new TextDecoder().decode(bytes));
  if (body === undefined) throw new MockllmError('the body is not JSON, or nests too deeply');
  return body;
}

/** Serves the routes under `/__mockllm/`: the parts of the `Mock` API that need no callback, and the inspector. */
export function controlHandler(mock: Mock, session: Session): RequestListener {
  const routes = { ...apiRoutes(mock, session), ...inspectorRoutes(session) };

  async function answer(request: IncomingMessage): Promise<unknown> {
    const url = new URL(request.url ?? '', 'http://mockllm');
    checkControlAccess(incomingOf(request), url.searchParams, mock.token);
    url.searchParams.delete('token');
    const path = url.pathname.replace(/^\/__mockllm\/?/, '/');
    const id = /\/(\d+)(?=\/|$)/.exec(path)?.[1] ?? '';
    const route = routes[`${request.method} ${id ? path.replace(id, ':id') : path}`];
    if (!route) throw new Refusal(404, `no such control route; there are: ${Object.keys(routes).join(', ')}`);
    return route({ id, query: Object.fromEntries(url.searchParams), body: await jsonBody(request) });
  }

  return async (request, response) => {
    let status = 200;
    const result = await answer(request).catch((error: unknown) => {
      status = error instanceof Refusal ? error.status : error instanceof MockllmError ? 400 : 500;
      return { error: { message: `mockllm: ${session.journal.secrets.redactor.text(messageOf(error))}` } };
    });
    const content =
      result instanceof Content ? result : new Content('application/json', JSON.stringify(result ?? { ok: true }));
    const headers = {
      'content-type': `${content.type}; charset=utf-8`,
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
    };
    response.writeHead(status, { ...headers, ...content.headers }).end(content.text);
  };
}
