import { type Exchange, FORMAT_VERSION } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import { shapeWarningsOf } from '../dialects/shape-warnings.js';
import { formatMoment, type Moment } from '../match/clock.js';
import { factsOf } from '../match/facts.js';
import type { Query } from '../match/query.js';
import { quotedIn, replyText } from '../match/rebind.js';
import { type Capture, encodeResponse } from './capture.js';

/** Two clocks that differ by more milliseconds than this are not the same clock. */
const CLOCK_SLACK = 60_000;

/** Makes the exchange to save of a request and its response. No secret is left in it. `real` is the true time. */
export function toRecording(query: Query, capture: Capture, real?: Moment): Exchange {
  const { dialect, reading } = query.call;
  const expected = reading?.conversation.stream ? dialect?.framing(reading) : undefined;
  const response = encodeResponse(capture, { dialect, expected, policy: query.rules.secrets });
  const isFaked = real !== undefined && Math.abs(real.at - (query.run.moment ?? real).at) > CLOCK_SLACK;
  const { request = {}, wire, ...words } = factsOf(query);
  const values = quotedIn(replyText(replyOf(response), response.wire), request.values ?? [], query.run.moment);
  const broke = [...(request.broke ?? []), ...(dialect && reading ? shapeWarningsOf(dialect.api, reading.body) : [])];
  return {
    mockllm: FORMAT_VERSION,
    ...words,
    request: {
      ...request,
      values: values.length > 0 ? values : undefined,
      broke: broke.length > 0 ? broke.map(query.redactor.text) : undefined,
    },
    ...response,
    wire: { ...wire, ...(isFaked && { at: formatMoment(real), clock: wire?.at }), ...response.wire },
  };
}
