import { type Exchange, FORMAT_VERSION } from '../cassette/exchange.js';
import { shapeWarningsOf } from '../protocols/shape-warnings.js';
import { formatMoment, type Moment, now } from '../request/clock.js';
import type { LiveRequest } from '../request/live-request.js';
import { requestRecordOf } from '../request/request-record.js';
import type { Capture } from '../transport/relay.js';
import { encodeResponse } from './capture.js';
import { encodeMcpResponse } from './mcp-response.js';

/** Two clocks that differ by more milliseconds than this are not the same clock. */
const CLOCK_SLACK = 60_000;

/**
 * Makes the exchange to save of a request and its response. No secret is left in it. `real` is the true time.
 * `onUnchanged` is told where each frame ends, if the exchange gives back the very body that was captured.
 */
export function toRecording(
  live: LiveRequest,
  capture: Capture,
  real?: Moment,
  onUnchanged?: (ends: number[]) => void,
): Exchange {
  const { dialect, reading } = live.call;
  const expected = reading?.conversation.stream ? dialect?.framing(reading) : undefined;
  const policy = live.rules.secrets;
  const promptHasSecret = (): boolean =>
    [live.system, ...live.words, live.call.bytes.toString()].some((text) => live.redactor.text(text) !== text);
  const response = live.call.mcp
    ? encodeMcpResponse(capture, policy)
    : encodeResponse(capture, { dialect, expected, policy, promptHasSecret, onUnchanged });
  const moment = live.run.moment ?? now();
  const isFaked = real !== undefined && Math.abs(real.at - moment.at) > CLOCK_SLACK;
  const { request = {}, ...messages } = requestRecordOf(live);
  const violations = [
    ...(request.violations ?? []),
    ...(dialect && reading ? shapeWarningsOf(dialect.api, reading.body) : []),
  ];
  return {
    mockllm: FORMAT_VERSION,
    ...messages,
    request: { ...request, violations: violations.length > 0 ? violations.map(live.redactor.text) : undefined },
    ...response,
    wire: {
      at: formatMoment(isFaked ? real : moment),
      clock: isFaked ? formatMoment(moment) : undefined,
      digest: live.digest,
      origin: capture.origin && live.redactor.text(capture.origin),
      upstream: capture.upstream && live.redactor.text(capture.upstream),
      via: capture.via && live.redactor.text(capture.via),
      ...response.wire,
    },
  };
}
