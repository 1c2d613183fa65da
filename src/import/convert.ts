import { MockllmError } from '../base/errors.js';
import { LIMITS } from '../base/limits.js';
import { count } from '../base/text.js';
import type { Exchange } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import { Chains } from '../match/chains.js';
import { RecordingIndex } from '../match/recording-index.js';
import { StoredRequests } from '../match/stored-request.js';
import { KEY_HEADERS } from '../protocols/providers.js';
import { toRecording } from '../record/to-recording.js';
import { type Call, readCall } from '../request/call.js';
import type { MatchRules } from '../request/rules.js';
import { credentialsOf } from '../secrets/credentials.js';
import type { Capture } from '../transport/relay.js';
import { decompress } from '../wire/compression.js';
import type { ForeignCassette, ForeignExchange } from './formats/index.js';

/** Another recorder's exchange, as the request and captured response that mockllm's recorder works on. */
interface Captured {
  recordedAt?: Date;
  call: Call;
  capture: Capture;
}

/** Other recorders keep no time for each frame, so a stream's bytes are spread evenly over this many steps. */
const STEPS = 200;

async function captureOf(foreign: ForeignExchange): Promise<Capture> {
  const { 'content-encoding': encoding, ...headers } = foreign.headers;
  const { status, waitMs, totalMs = waitMs ?? 0 } = foreign;
  const body = await decompress(foreign.body, encoding, LIMITS.replyBytes);
  const streamed =
    /event-?stream|ndjson/.test(headers['content-type'] ?? '') || foreign.url.includes(':streamGenerate');
  const headersAt = waitMs ?? (streamed ? 0 : totalMs);
  const steps = streamed ? STEPS : 1;
  const chunks = Array.from({ length: steps }, (_, index) => ({
    end: Math.ceil((body.length * (index + 1)) / steps),
    at: headersAt + ((totalMs - headersAt) * (index + 1)) / steps,
  }));
  return { status, headers, headersAt, body, chunks, stop: 'end', stoppedAt: totalMs };
}

async function readExchange(foreign: ForeignExchange): Promise<Captured> {
  const { origin, pathname: path, search, username, password } = new URL(foreign.url);
  const { method, requestHeaders, requestBody } = foreign;
  const headers = { ...(username && { authorization: password || username }), ...requestHeaders };
  const bytes = await decompress(requestBody, requestHeaders['content-encoding'], LIMITS.requestBytes);
  const call = readCall({ origin, method, path, query: search.slice(1), headers, bytes });
  return { recordedAt: foreign.recordedAt, call, capture: await captureOf(foreign) };
}

const ASSET_TYPE = /^(image|font|video)\/|html|css|javascript|wasm|font-|manifest/;

/** A browser's archive holds the whole page. Keep the conversations, and other API calls to their hosts or with a key. */
function withoutPage(all: Captured[]): Captured[] {
  const hosts = new Set(all.filter(({ call }) => call.reading).map(({ call }) => call.origin));
  return all.filter(({ call: { origin, reading, method, headers }, capture }) => {
    const isAsset =
      method === 'GET' && (capture.status === 304 || ASSET_TYPE.test(capture.headers['content-type'] ?? ''));
    const isApi = hosts.size === 0 || hosts.has(origin) || KEY_HEADERS.some((name) => name in headers);
    return reading || (isApi && !isAsset && method !== 'OPTIONS');
  });
}

/** The exchanges that recording the same traffic would have saved. With `all`, a HAR is not filtered. */
export async function convert(
  cassette: ForeignCassette,
  rules: MatchRules,
  all = false,
): Promise<{ exchanges: Exchange[]; skipped: string[] }> {
  const skipped: string[] = [];
  const read: Captured[] = [];
  for (const foreign of cassette.exchanges) {
    try {
      read.push(await readExchange(foreign));
    } catch (error) {
      if (!(error instanceof MockllmError)) throw error;
      skipped.push(`left out ${foreign.method} ${new URL(foreign.url).pathname}: ${error.message}`);
    }
  }
  const kept = cassette.format === 'har' && !all ? withoutPage(read) : read;
  if (kept.length < read.length)
    skipped.push(
      `left out ${count(read.length - kept.length, 'request')} for page assets or other sites; --all keeps them`,
    );

  const policy = rules.secrets;
  // An exchange may quote the credential of a later one, or of one that is left out.
  for (const { call } of read) {
    policy.learn(credentialsOf(call.headers, call.query, call.reading ? call.reading.conversation.params : call.json));
    policy.learnContent(call.json);
  }
  const [chains, stored] = [new Chains(), new StoredRequests(rules)];
  const recordings = new RecordingIndex([], stored);
  const exchanges = kept.map(({ recordedAt, call, capture }) => {
    const live = chains.read(call, rules, recordings, stored);
    // "Today" in its prompts is the day on which it was recorded.
    if (recordedAt) live.run.moment = { at: recordedAt.getTime(), offset: 0 };
    const exchange = toRecording(live, capture);
    if (call.reading?.conversation.stored) chains.remember(live, replyOf(exchange));
    return exchange;
  });
  return { exchanges, skipped };
}
