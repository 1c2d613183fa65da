import { sameJson } from '../base/json.js';
import { termBetween, termOfBlocks, withTerm } from '../protocols/shared/reasoning-digest.js';
import { signatureDigestsOfBlocks } from '../protocols/shared/signature-digests.js';
import type { Exchange, RequestRecord } from './exchange.js';
import { replyOf } from './recording.js';

// A request echoes the reasoning of the replies before it, of which a cassette keeps digests. A document that continues
// another gives those relative to that one, so that they stay as they are when an earlier reply is recorded anew.
//
//   reasoning: +reply      what that request sent back, and then all of its reply's
//   reasoning: +none       only what that request sent back
//   reasoning: +5c1e09af   what that request sent back, and then reasoning with this digest
//   signatures: [reply]    those of its reply

const REPLY = 'reply';

const NONE = 'none';

/** Whether a document's digests follow from the exchange that it continues, whatever that one replied. */
export const followsAnyReply = ({ reasoning = `+${NONE}`, signatures = [REPLY] }: RequestRecord): boolean =>
  [`+${REPLY}`, `+${NONE}`].includes(reasoning) && signatures[0] === REPLY;

/** A request with its digests relative to the exchange that it continues. */
export function withRelativeEchoes(request: RequestRecord, parent: Exchange): RequestRecord {
  const { reasoning, signatures } = request;
  if (reasoning === undefined) return request;
  const [before, { blocks }] = [parent.request?.reasoning, replyOf(parent)];
  const isWhole = withTerm(before, termOfBlocks(blocks, request.signatures !== undefined)) === reasoning;
  const added = isWhole ? REPLY : before === reasoning ? NONE : termBetween(before, reasoning);
  const hasAll = signatures !== undefined && sameJson(signatures, signatureDigestsOfBlocks(blocks));
  return { ...request, reasoning: `+${added}`, ...(hasAll && { signatures: [REPLY] }) };
}

/** The reverse: a document's request with the digests themselves. */
export function withWholeEchoes(request: RequestRecord, parent: Exchange): RequestRecord {
  if (!request.reasoning?.startsWith('+')) return request;
  const [added, { blocks }] = [request.reasoning.slice(1), replyOf(parent)];
  const term =
    added === REPLY ? termOfBlocks(blocks, request.signatures !== undefined) : added === NONE ? undefined : added;
  const whole = { ...request, reasoning: withTerm(parent.request?.reasoning, term) };
  return request.signatures?.[0] === REPLY ? { ...whole, signatures: signatureDigestsOfBlocks(blocks) } : whole;
}

/** An exchange whose frames repeat another id for the reply that it continues by `previous_response_id`. */
export function withPrevious(exchange: Exchange, id: string | undefined): Exchange {
  const { request: { previous } = {}, wire } = exchange;
  if (!previous || !id || previous === id || !wire) return exchange;
  const renamed = <T>(template: T): T | string =>
    typeof template === 'string' ? template.replaceAll(`"${previous}"`, () => `"${id}"`) : template;
  return { ...exchange, wire: { ...wire, shapes: wire.shapes?.map(renamed), repeats: wire.repeats?.map(renamed) } };
}
