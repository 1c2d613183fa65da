import { MockllmError } from '../../base/errors.js';
import { reconcile } from './encoding.js';
import type { ForeignExchange, Format } from './exchange.js';
import { type Field, located } from './field.js';
import { goVcr } from './go-vcr.js';
import { har } from './har.js';
import { date } from './http.js';
import { nockBack } from './nock-back.js';
import { rubyVcr } from './ruby-vcr.js';
import { parseSource } from './source.js';
import { vcrpy, vcrpyLists } from './vcrpy.js';

export type { ForeignExchange } from './exchange.js';

/** What another recorder's file holds. */
export interface ForeignCassette {
  format: string;
  exchanges: ForeignExchange[];
  /** One line for each entry with nothing to replay, such as a request that a browser blocked. */
  skipped: string[];
}

/** go-vcr comes before vcrpy, which claims any other file with `interactions`. */
const FORMATS = [goVcr, vcrpy, vcrpyLists, rubyVcr, har, nockBack];

/** Reads another recorder's file, telling its format from its content. `file` is only the name used in messages. */
export function readForeign(bytes: Buffer, file: string): ForeignCassette {
  const source = parseSource(bytes, file);
  for (const format of FORMATS) {
    const entries = format.entries({ source, path: [], value: source.root });
    if (entries) return readEntries(format, entries);
  }
  throw new MockllmError(`${file}: not a vcrpy, Ruby VCR, go-vcr, HAR or nock-back file`);
}

function readEntries(format: Format, entries: Iterable<Field>): ForeignCassette {
  const cassette: ForeignCassette = { format: format.name, exchanges: [], skipped: [] };
  for (const entry of entries) {
    const read = format.read(entry);
    if ('skipped' in read) {
      cassette.skipped.push(located(entry, read.skipped));
      continue;
    }
    cassette.exchanges.push({
      ...read,
      requestHeaders: reconcile(read.requestHeaders, read.requestBody),
      headers: reconcile(read.headers, read.body),
      recordedAt: read.recordedAt ?? date(read.headers.date),
    });
  }
  return cassette;
}
