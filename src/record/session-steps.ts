import { canonical, type Json } from '../base/json.js';
import { briefsOf, cuesOf, nameOf } from '../cassette/cues.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange } from '../cassette/exchange.js';

// The exchanges of a socket session depend on each other: they share the server's ids, and divide the client's input
// between them. These say when an old exchange may stay in a session that is recorded again.

/** Whether an exchange is a step of such a session. Each request of the Responses API stands alone. */
export const isInSession = ({ wire, request }: Exchange): boolean =>
  wire?.socket !== undefined && request?.api !== 'openai-responses';

/** What replay waits for in a step, and how the step ends, without its timing or the client's own ids. */
function outlineOf({ wire: { socket = {}, ...take } = {} }: Exchange): string {
  const [{ messages, bytes }] = cuesOf(socket);
  // An interruption names an item of this very take, which has another id in each recording.
  const isOwnItem = (id: Json, at: number): boolean =>
    at >= messages && typeof id === 'string' && JSON.stringify(take).includes(id);
  const sent = briefsOf(socket).map(({ type, values: { item_id } }, at) => [type, isOwnItem(item_id, at) || item_id]);
  return canonical([messages, bytes, sent, { ...socket.close }]);
}

/**
 * Whether an old step takes the same input as a new one, and the step before the new one is an old one too. Once a step
 * has been replaced, the old steps after it refer to ids that are no longer sent.
 */
export function fitsInSession({ exchange, cassette }: Entry, fresh: Exchange): boolean {
  const [was, is] = [exchange, fresh].map(({ wire }) => wire?.socket?.follows);
  return outlineOf(exchange) === outlineOf(fresh) && (was === is || (is !== undefined && cassette.bytes.includes(is)));
}

/** Whether all the ids in an exchange are drawn anew for each session, whatever they look like, as in a voice API. */
export const hasSessionIds = (exchange: Exchange): boolean =>
  isInSession(exchange) && exchange.request?.api !== undefined;

/** The ids in the client's messages, which replay puts into the messages that echo them. */
export const clientIdsIn = ({ wire }: Exchange): unknown[] =>
  briefsOf(wire?.socket ?? {}).flatMap(({ values }) => Object.values(values));

/** Makes the later steps of the new session follow an old step that has been kept. */
export function nameAliases(old: Exchange, fresh: Exchange): [given: string, kept: string][] {
  const [kept, given] = [nameOf(old), fresh.wire?.socket?.name];
  return given && kept ? [[given, kept]] : [];
}
