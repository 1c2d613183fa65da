import type { Json } from '../base/json.js';
import type { Exchange } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import { readCall } from '../request/call.js';
import { LiveRequest } from '../request/live-request.js';
import { requestRecordOf } from '../request/request-record.js';
import { type Field, walk } from '../secrets/walk.js';
import { isInSession } from './session-steps.js';

/** An id, a signature or signed text of a new reply, and its counterpart in the old reply that is kept instead. */
export type Alias = [fresh: string, kept: string];

/** Anything shorter could be a word or a number by chance. */
export const SHORTEST_ID = 6;

/** Clients decode signatures and encode them again, in either base64 alphabet. */
const urlSafe = (signature: string): string => signature.replaceAll('+', '-').replaceAll('/', '_');

/** Whether a field of an exchange is one of the ids or signatures of its own reply, which are never renamed. */
const isOwnId = ({ key, parent }: Field): boolean =>
  /^(?:id|signature|encrypted)$/.test(key) && (parent?.parent === undefined || parent.parent.key === 'reply');

/**
 * Where an old reply has been kept, the app goes on with the ids and signatures of the new one, which replay will never
 * send. This puts the old ones into each later recording, so that it is what replay will see.
 */
export class Aliases {
  readonly #kept = new Map<string, string>();
  /** No alias is shorter than this, so no shorter word need be looked up. */
  #shortest = 32;

  /** Notes a new reply. It has `aliases` if an old reply is kept instead, and none if it is saved with its own ids. */
  note(fresh: Exchange, aliases: Alias[] = []): void {
    const { id, blocks } = replyOf(fresh);
    // Some providers use an id again, and its earlier alias then no longer applies.
    for (const issued of [id, ...blocks.map((block) => block.id)]) this.#kept.delete(issued ?? '');
    for (const [from, to] of aliases) {
      if (from === to || from.length < SHORTEST_ID) continue;
      this.#kept.set(urlSafe(from), urlSafe(to)).set(from, to);
      this.#shortest = Math.min(this.#shortest, from.length);
    }
  }

  /** A request and its recording as they would be had the provider sent the replies that are kept. */
  resolve(live: LiveRequest, exchange: Exchange): { live: LiveRequest; exchange: Exchange } {
    if (this.#kept.size === 0) return { live, exchange };
    let found = 0;
    const ids = new RegExp(`[\\w-]{${this.#shortest},}`, 'g');
    const renamed = <T>(data: T, isSkipped = (_: Field): boolean => false): T =>
      walk(data as Json, {
        value: (value, field) => {
          if (typeof value !== 'string' || isSkipped(field)) return undefined;
          const kept = this.#kept.get(value) ?? value.replace(ids, (token) => this.#kept.get(token) ?? token);
          found += Number(kept !== value);
          return kept;
        },
      }) as T;
    const { call, rules } = live;
    const { path, query, mcp, json } = call;
    const { body, continued, ...route } = renamed({ path, query, mcp, body: json, continued: live.continued });
    // On a socket, the server's messages also name items and exchanges that the request does not.
    if (found === 0) return { live, exchange: isInSession(exchange) ? renamed(exchange, isOwnId) : exchange };
    const bytes = json === undefined ? call.bytes : Buffer.from(JSON.stringify(body));
    const resolved = new LiveRequest(readCall({ ...call, ...route, bytes }), rules, continued);
    resolved.run.moment = live.run.moment;
    const stored = renamed(exchange, isOwnId);
    // The reasoning that a request sends back is stored as digests, which cannot be renamed, so they are computed again.
    const { reasoning, signatures } = (resolved.reasoning && requestRecordOf(resolved).request) || {};
    return { live: resolved, exchange: { ...stored, request: { ...stored.request, reasoning, signatures } } };
  }
}
