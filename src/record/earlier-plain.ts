import type { TakeList } from '../match/candidates.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { asPlain, conversationKeyOf, isCleanHit } from '../match/plain-exchanges.js';
import type { LiveRequest } from '../request/live-request.js';
import type { Earlier } from './earlier.js';

/** What a new recording may replace, with the plain exchanges in which an older cassette holds the same request. */
export function withPlainExchanges(earlier: Earlier, live: LiveRequest, store: CassetteStore): Earlier {
  const plain = asPlain(live, store);
  if (!plain) return earlier;
  // A body that continues a stored reply does not show which conversation it belongs to.
  const match = live.previous === undefined ? store.match(plain) : {};
  const ofConversation = store.set.recordings(live.call.cassette).plain().ofConversation(live);
  const found = [...(isCleanHit(match) ? match.takes : []), ...ofConversation].filter(({ head }) => head.wire);
  if (found.length === 0) return earlier;
  const same = earlier.replaceable.filter(({ request }) => request === earlier.request);
  const takes = [...new Set([...found, ...same.flatMap((recorded) => recorded.takes)])] as TakeList;
  const request = conversationKeyOf(live);
  // As with any recording, one that several cassettes hold may be another test's.
  return takes.every(({ cassette }) => cassette === takes[0].cassette)
    ? { request, drifted: false, replaceable: [{ takes, request }], similar: [] }
    : { ...earlier, similar: [...earlier.similar, { takes, request }] };
}
