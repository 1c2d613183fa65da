import { type Exchange, FORMAT_VERSION } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import { quotedIn, replyText } from '../match/rebind.js';
import { shapeWarningsOf } from '../protocols/shape-warnings.js';
import { formatMoment, type Moment } from '../request/clock.js';
import type { LiveRequest } from '../request/live-request.js';
import { requestRecordOf } from '../request/request-record.js';
import type { Capture } from '../transport/relay.js';
import { encodeResponse } from './capture.js';

/** Two clocks that differ by more milliseconds than this are not the same clock. */
const CLOCK_SLACK = 60_000;

/** Makes the exchange to save of a request and its response. No secret is left in it. `real` is the true time. */
export function toRecording(live: LiveRequest, capture: Capture, real?: Moment): Exchange {
  const { dialect, reading } = live.call;
  const expected = reading?.conversation.stream ? dialect?.framing(reading) : undefined;
  const response = encodeResponse(capture, { dialect, expected, policy: live.rules.secrets });
  const isFaked = real !== undefined && Math.abs(real.at - (live.run.moment ?? real).at) > CLOCK_SLACK;
  const { request = {}, wire, ...words } = requestRecordOf(live);
  const values = quotedIn(replyText(replyOf(response), response.wire), request.values ?? [], live.run.moment);
  const broke = [...(request.broke ?? []), ...(dialect && reading ? shapeWarningsOf(dialect.api, reading.body) : [])];
  return {
    mockllm: FORMAT_VERSION,
    ...words,
    request: {
      ...request,
      values: values.length > 0 ? values : undefined,
      broke: broke.length > 0 ? broke.map(live.redactor.text) : undefined,
    },
    ...response,
    wire: { ...wire, ...(isFaked && { at: formatMoment(real), clock: wire?.at }), ...response.wire },
  };
}
