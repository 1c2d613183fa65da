import type { Field } from './field.js';

/** A request and its response, as another recorder kept them. Header names are lower-case. */
export interface ForeignExchange {
  method: string;
  /** Absolute, and `new URL` accepts it. */
  url: string;
  requestHeaders: Record<string, string>;
  requestBody: Buffer;
  status: number;
  /** `content-encoding` is present only if `body` is still encoded that way. The same holds for the request. */
  headers: Record<string, string>;
  body: Buffer;
  recordedAt?: Date;
  /** From sending the request to the response's headers. */
  waitMs?: number;
  /** From sending the request to the end of the response. */
  totalMs?: number;
}

/** One recorder's file format. */
export interface Format {
  name: string;
  /** The file's entries, or `undefined` if it is not in this format. */
  entries(root: Field): Iterable<Field> | undefined;
  /** An entry's exchange, or the reason why a well-formed entry has none to replay. */
  read(entry: Field): ForeignExchange | { skipped: string };
}
