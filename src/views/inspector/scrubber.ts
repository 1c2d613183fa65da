import type { IncomingHttpHeaders } from 'node:http';
import { isObject, type Json } from '../../base/json.js';
import { oneLine } from '../../base/text.js';
import { withoutSecretKeys } from '../../secrets/credentials.js';
import { REDACTED, type Redactor } from '../../secrets/redactor.js';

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
