import type { IncomingHttpHeaders } from 'node:http';
import type { Json } from '../base/json.js';
import type { Ending, Exchange } from '../cassette/exchange.js';
import { packRuns } from '../cassette/run-length.js';
import { encodeFrames } from '../cassette/shapes-encode.js';
import { openInRuns } from '../protocols/delta-runs.js';
import { BLOCK_FIELDS, type Block, type Dialect } from '../protocols/dialect.js';
import { PROVIDER_HEADERS } from '../protocols/providers.js';
import { credentialsInQuery, credentialsOf } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { redactFrames } from '../secrets/redact-frames.js';
import { REDACTED } from '../secrets/redactor.js';
import { isReal } from '../secrets/shapes.js';
import type { Capture } from '../transport/relay.js';
import { awsEvents } from '../wire/aws-framing.js';
import type { Framing } from '../wire/framing.js';
import { messages } from '../wire/messages.js';
import { jsonArray, ndjson, plain, sse } from '../wire/text-framings.js';

/** Bytes that have crossed between threads, as a Buffer again. */
export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

const PARAMETER = /(?<=[?&])([\w-]{1,60})=[^&#\s>]+/g;

const KEPT_HEADERS =
  /^(content-(type|encoding|disposition|range)|cache-control|etag|last-modified|location|link|accept-ranges|retry-after|sec-websocket-protocol)$/;

function keptHeaders(headers: IncomingHttpHeaders, { redactor }: SecretPolicy): Record<string, string> {
  const kept = Object.entries(headers).filter(([name]) => KEPT_HEADERS.test(name) || PROVIDER_HEADERS.test(name));
  const cleanParameter = (pair: string, name: string): string =>
    credentialsInQuery(pair).length > 0 ? `${name}=${REDACTED}` : pair;
  return Object.fromEntries(
    kept.sort().map(([name, value]) => [name, redactor.text(`${value}`.replace(PARAMETER, cleanParameter))]),
  );
}

/** Learns the credentials that a response's headers give out: in cookies, under their own names, and in URLs. */
function learnHeaders(headers: IncomingHttpHeaders, policy: SecretPolicy): void {
  const cookie = [headers['set-cookie'] ?? []]
    .flat()
    .map((one) => one.split(';', 1)[0])
    .join(';');
  const inUrls = (Object.values(headers).join(' ').match(PARAMETER) ?? []).flatMap(credentialsInQuery);
  policy.learnContent(headers, true);
  for (const value of [...credentialsOf({ cookie }, ''), ...inUrls.filter(isReal)]) policy.add({ value, issued: true });
}

/** How a body is divided into frames. Some servers send a wrong content type, so its start and the request count too. */
function framingOf({ headers, status = 0, socket }: Capture, body: Buffer, expected?: Framing): Framing {
  if (socket || expected === messages) return messages;
  const type = headers['content-type'] ?? '';
  if (type.includes('amazon.eventstream'))
    return expected?.contentType === awsEvents.contentType ? expected : awsEvents;
  const start = body.toString('latin1', 0, 20);
  if (type.includes('event-stream') || (expected && /^(event|data):/.test(start))) return sse;
  if (/ndjson|jsonl|stream\+json/.test(type) || (expected === ndjson && status < 300)) return ndjson;
  return expected === jsonArray && start.startsWith('[') ? jsonArray : plain;
}

/** Chunks of a body with no framing, such as audio, count as frames where a pause this long came between them. */
const PAUSE_MS = 20;

/** The offset at which each frame ends. A pause inside a UTF-8 character ends none. */
function endsOf({ chunks, headers }: Capture, framing: Framing, body: Buffer): number[] {
  if (framing === messages) return chunks.map(({ end }) => end);
  if (framing !== plain || /json/.test(headers['content-type'] ?? 'json')) return framing.split(body);
  const isBoundary = (end: number): boolean => ((body[end] ?? 0) & 0xc0) !== 0x80;
  let last = chunks[0]?.at ?? 0;
  return chunks.flatMap(({ end }, index) => {
    const next = chunks[index + 1]?.at ?? 0;
    if (next - last < PAUSE_MS || !isBoundary(end)) return [];
    last = next;
    return end;
  });
}

/** The gap before each frame. A frame arrived with the chunk that held its last byte. */
function gapsOf({ chunks }: Capture, ends: number[]): number[] {
  let chunk = 0;
  let before = 0;
  return ends.map((end) => {
    while ((chunks[chunk]?.end ?? end) < end) chunk++;
    const gap = Math.max(0, Math.round(chunks[chunk]?.at ?? 0) - before);
    before += gap;
    return gap;
  });
}

function endingOf(
  { stop, status = 0 }: Capture,
  streamed: boolean,
  { terminal, error }: { terminal: boolean; error?: string },
): Ending {
  if (stop === 'drop' || (stop === 'abort' && !terminal)) return stop;
  if (!streamed || status >= 300) return 'complete';
  return error !== undefined ? 'error' : terminal ? 'complete' : 'early';
}

/** How a response is to be read. `expected` is the framing that its request asked for, if it asked for a stream. */
interface Reader {
  dialect?: Pick<Dialect, 'scan' | 'opaque'>;
  expected?: Framing;
  /** Redacts it, and learns the credentials that it issues. */
  policy: SecretPolicy;
  /** Whether the request's words hold a secret, which the reply may spell out as tokens. */
  promptHasSecret?(): boolean;
  /** Is told where each frame ends, if redaction has left them all as they came. */
  onUnchanged?(ends: number[]): void;
}

/** The half of an exchange that is its response. No secret is left in it. */
export function encodeResponse(capture: Capture, reader: Reader): Exchange {
  const { dialect, expected, policy, promptHasSecret, onUnchanged } = reader;
  const body = asBuffer(capture.body);
  const framing = framingOf(capture, body, expected);
  const ends = endsOf(capture, framing, body);
  if ((ends.at(-1) ?? 0) < body.length) ends.push(body.length);
  const opened = openInRuns(framing, body, ends, dialect);
  learnHeaders(capture.headers, policy);
  const learn = (content: Json): void => policy.learnContent(content, true);
  const frames = redactFrames(opened, framing, policy.redactor, dialect, learn, promptHasSecret);
  if (frames.every((frame, at) => frame === opened[at])) onUnchanged?.(ends);
  const { reading, shapes } = encodeFrames(frames, framing, dialect);
  const gaps = gapsOf(capture, ends);
  // Some clients hang up as soon as they have read `[DONE]`.
  const isWhole = capture.stop === 'end' || frames.at(-1)?.event?.data === '[DONE]';
  const { end: given, ...socket } = capture.socket ?? {};
  const end = given ?? endingOf(capture, framing !== plain, dialect ? reading : { terminal: isWhole });
  const tail = Math.round(capture.stoppedAt) - gaps.reduce((sum, gap) => sum + gap, 0);
  const answered = capture.status !== undefined;
  return {
    reply: reading.blocks.length > 0 ? reading.blocks.map(inReadingOrder) : undefined,
    id: reading.id,
    finish: reading.finish,
    usage: reading.usage,
    end,
    wire: {
      status: capture.status,
      headers: answered ? keptHeaders(capture.headers, policy) : undefined,
      framing: framing === plain ? undefined : framing.name,
      ...(capture.socket && { socket: policy.redactor.deep(socket) }),
      wait: answered ? Math.round(capture.headersAt) : undefined,
      ms: packRuns(gaps) || undefined,
      tail: tail > 0 && (capture.stop !== 'abort' || end === 'abort') ? tail : undefined,
      ...(frames.length > 0 && shapes),
    },
  };
}

function inReadingOrder(block: Block): Block {
  return {
    ...Object.fromEntries(BLOCK_FIELDS.flatMap((field) => (field in block ? [[field, block[field]]] : []))),
    choice: block.choice,
  };
}
