import { type Exchange, FORMAT_VERSION } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import { shapeWarningsOf } from '../dialects/shape-warnings.js';
import { factsOf } from '../match/facts.js';
import type { Query } from '../match/query.js';
import { quotedIn, replyText } from '../match/rebind.js';
import { type Capture, encodeResponse } from './capture.js';

/** Makes the exchange to save of a request and its response. No secret is left in it, `credentials` included. */
export function toRecording(query: Query, capture: Capture, credentials: string[] = []): Exchange {
  const { dialect, reading } = query.call;
  const { patterns, credentials: own } = query.secrets;
  const expected = reading?.conversation.stream ? dialect?.framing(reading) : undefined;
  const response = encodeResponse(capture, {
    dialect,
    expected,
    secrets: { patterns, credentials: [...own, ...credentials] },
  });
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
    wire: { ...wire, ...response.wire },
  };
}
