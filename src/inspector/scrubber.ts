import type { IncomingHttpHeaders } from 'node:http';
import { isObject, type Json } from '../base/json.js';
import { oneLine } from '../base/text.js';
import type { Trace } from '../journal/trace.js';
import { credentialsOf, withoutSecretKeys } from '../secrets/credentials.js';
import { createRedactor, REDACTED, type Redactor } from '../secrets/redactor.js';
import type { Session } from '../server/session.js';

/** Longer text, such as an image in base64, is cut. */
const LONGEST = 300_000;

/** The values of other headers are never shown. */
const SHOWN_HEADER =
  /^(content-|accept|user-agent$|origin$|host$|connection$|cache-control$|etag$|retry-after|x-should-retry$|x-mockllm-)|ratelimit|(request-?id|-version|-beta|-retry-count|-model|-ms|-cost|-errortype)$/;

/** Makes text fit to leave the server. It cuts only after redacting, since half a secret is not recognised. */
export class Scrubber {
  readonly redactor: Redactor;

  constructor(redactor: Redactor) {
    this.redactor = redactor;
  }

  readonly text = (text: string): string => {
    const clean = this.redactor.text(text);
    return clean.length > LONGEST ? `${clean.slice(0, LONGEST)}… [${clean.length - LONGEST} more characters]` : clean;
  };

  /** The start of a text, on one line. */
  line(text: string, most = 140): string {
    return oneLine(this.redactor.text(text).trim(), most).replace(/ +/g, ' ');
  }

  /** Users' JSON, without secrets in its keys or values. */
  json(value: Json): Json {
    const visit = (inner: Json): Json => {
      if (typeof inner === 'string') return this.text(inner);
      if (typeof inner === 'number') return this.redactor.number(inner);
      if (Array.isArray(inner)) return inner.map(visit);
      if (!isObject(inner)) return inner;
      return Object.fromEntries(Object.entries(inner).map(([key, one]) => [this.text(key), visit(one)]));
    };
    return visit(withoutSecretKeys(value));
  }

  headers(headers: IncomingHttpHeaders): [string, string][] {
    return Object.entries(headers)
      .filter(([name]) => !name.startsWith(':'))
      .map(([name, value]) => [
        this.text(name),
        SHOWN_HEADER.test(name.toLowerCase()) ? this.text(`${value}`) : REDACTED,
      ]);
  }
}

/** Signed requests each bring a credential of their own, so only so many are kept. */
const MOST_CREDENTIALS = 50;

/** Finds the rare body that must be parsed to learn its credentials. */
const MAY_HOLD_CREDENTIAL =
  /(?:key|secret|token|password|authorization)"\s*:\s*"|(?:headers|auth|authentication)"\s*:\s*\{|"(?:http|ws)s?:[^"\s?@]*[?@]/i;

/** Learns the credentials of a run's requests, since one may reappear in another request or in a cassette. */
export class Keyring {
  readonly #session: Session;
  readonly #known: Set<string>;
  #readTo = 0;
  #usual?: Scrubber;

  constructor(session: Session) {
    this.#session = session;
    this.#known = new Set(credentialsOf({ token: session.settings.token ?? '' }, '', undefined));
  }

  /** A scrubber for one exchange, or with none for the run's other text. */
  scrubber(trace?: Trace): Scrubber {
    const { journal } = this.#session;
    const isFull = (): boolean => this.#known.size >= MOST_CREDENTIALS;
    for (const next of isFull() ? [] : journal.traces({ after: this.#readTo })) {
      if (isFull()) break;
      this.#readTo = next.id;
      this.#usual = undefined;
      for (const credential of credentialsIn(next)) this.#known.add(credential);
    }
    if (trace && trace.id > this.#readTo) {
      const credentials = [...new Set([...this.#known, ...credentialsIn(trace)])];
      return new Scrubber(createRedactor({ patterns: journal.redact, credentials }));
    }
    this.#usual ??= new Scrubber(createRedactor({ patterns: journal.redact, credentials: [...this.#known] }));
    return this.#usual;
  }
}

/** Whether a request's body can be read again. One refused before it was placed may nest too deeply to walk. */
export const isReadable = (trace: Trace): boolean => trace.source !== 'refused' || trace.dialect !== undefined;

function credentialsIn(trace: Trace): string[] {
  const { headers, query, bytes } = trace.incoming;
  const json = isReadable(trace) && MAY_HOLD_CREDENTIAL.test(bytes.toString('latin1')) ? trace.json : undefined;
  return credentialsOf(headers, query, json);
}
