import type { IncomingHttpHeaders } from 'node:http';
import { firstOf } from '../../base/graphemes.js';
import { type Json, parseJson } from '../../base/json.js';
import { oneLine } from '../../base/text.js';
import { withoutCredentials } from '../../secrets/credentials.js';
import { isSecretMember } from '../../secrets/named.js';
import { markFor, REDACTED, type Redactor } from '../../secrets/redactor.js';
import { walk } from '../../secrets/walk.js';
import type { Saying } from '../transcript.js';

/** Longer text, such as an image in base64, is cut. */
const LONGEST = 300_000;

/** The values of other headers are never shown. */
const SHOWN_HEADER =
  /^(content-|accept|user-agent$|origin$|host$|connection$|cache-control$|etag$|retry-after|x-should-retry$|x-mockllm-)|ratelimit|(request-?id|-version|-beta|-retry-count|-model|-ms|-cost|-errortype)$/;

function indented(json: Json): string {
  const line = JSON.stringify(json);
  return line.length <= 80 ? line : JSON.stringify(json, null, 2);
}

/** Redacts and shortens what is sent to the page. It redacts first, since half a secret would not be recognised. */
export class Scrubber {
  readonly redactor: Redactor;

  constructor(redactor: Redactor) {
    this.redactor = redactor;
  }

  readonly text = (text: string): string => {
    const clean = this.redactor.text(text);
    return clean.length > LONGEST ? `${firstOf(clean, LONGEST)}… [${clean.length - LONGEST} more characters]` : clean;
  };

  /** The start of a text, on one line. */
  line(text: string, most = 140): string {
    return oneLine(this.redactor.text(text).trim(), most).replace(/ +/g, ' ');
  }

  /** Users' JSON, without secrets in its keys or values. */
  json(json: Json): Json {
    return walk(json, {
      key: this.text,
      value: (value, field) => {
        if (typeof value === 'number') return this.redactor.number(value);
        if (typeof value !== 'string') return undefined;
        const text = withoutCredentials(value, field);
        return isSecretMember(field.key, text) ? markFor(text) : this.text(text);
      },
    });
  }

  /** A saying as the page shows it. Arguments that are JSON are indented; those of a cut stream stay as they came. */
  readonly saying = (saying: Saying): Saying => {
    const { role, kind, name, text } = saying;
    const isData = kind === 'result' ? role === 'model' : ['call', 'other', 'attachment', 'message'].includes(kind);
    const json = isData ? (parseJson(text) ?? text) : text;
    const clean = typeof json === 'string' ? this.text(json) : indented(this.json(json));
    return { ...saying, name: name && this.text(name), text: clean };
  };

  headers(headers: IncomingHttpHeaders): [string, string][] {
    return Object.entries(headers)
      .filter(([name]) => !name.startsWith(':'))
      .map(([name, value]) => [
        this.text(name),
        SHOWN_HEADER.test(name.toLowerCase()) ? this.text(`${value}`) : REDACTED,
      ]);
  }
}
