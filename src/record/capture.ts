import type { IncomingHttpHeaders } from 'node:http';
import { type Ending, type Exchange, FORMAT_VERSION } from '../cassette/exchange.js';
import { packRuns } from '../cassette/run-length.js';
import { encodeFrames } from '../cassette/shapes-encode.js';
import { BLOCK_FIELDS, type Block } from '../dialects/dialect.js';
import { dialectNamed, FRAMINGS } from '../dialects/index.js';
import { PROVIDER_HEADERS } from '../dialects/providers.js';
import { parseMoment } from '../match/clock.js';
import { quotedIn, replyText } from '../match/rebind.js';
import { credentialsInQuery } from '../secrets/credentials.js';
import { redactFrames } from '../secrets/redact-frames.js';
import { createRedactor, type Secrets } from '../secrets/redactor.js';
import { awsEvents } from '../wire/aws-framing.js';
import type { Framing } from '../wire/framing.js';
import { openFrame } from '../wire/json-spans.js';
import { cutBody } from '../wire/take.js';
import { jsonArray, ndjson, plain, sse } from '../wire/text-framings.js';

/** A response as it arrived, decompressed. Times are milliseconds since the request. */
export interface Capture {
  /** Absent where it ended before its headers. */
  status?: number;
  headers: IncomingHttpHeaders;
  headersAt: number;
  body: Uint8Array;
  /** The offset at which each chunk ended, and when it came. */
  chunks: { end: number; at: number }[];
  stop: 'end' | 'drop' | 'abort';
  stoppedAt: number;
}

/** Everything needed to make an exchange, as data that can cross to a worker. */
export interface Captured {
  /** What `factsOf` gave for the request. */
  facts: Exchange;
  capture: Capture;
  /** The name of the framing that the request asked for, if it asked for a stream. */
  expected?: string;
  secrets: Secrets;
}

const KEPT_HEADERS =
  /^(content-(type|encoding|disposition|range)|cache-control|etag|location|link|accept-ranges|retry-after)$/;

function keptHeaders(headers: IncomingHttpHeaders, secrets: Secrets): Record<string, string> {
  const kept = Object.entries(headers).filter(([name]) => KEPT_HEADERS.test(name) || PROVIDER_HEADERS.test(name));
  return Object.fromEntries(
    kept.sort().map(([name, value]) => {
      const credentials = [...secrets.credentials, ...credentialsInQuery(`${value}`.split('?')[1] ?? '')].filter(
        Boolean,
      );
      return [name, createRedactor({ ...secrets, credentials }).text(`${value}`)];
    }),
  );
}

function framingOf({ headers, status = 0 }: Capture, body: Buffer, expected?: Framing): Framing {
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

function endsOf({ chunks, headers }: Capture, framing: Framing, body: Buffer): number[] {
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
function gapsOf({ chunks }: Capture, frames: Buffer[]): number[] {
  let chunk = 0;
  let end = 0;
  let before = 0;
  return frames.map((frame) => {
    end += frame.length;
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

/** Makes the exchange to save of a request and its response. No secret is left in it. */
export function toRecording({ facts, capture, expected, secrets }: Captured): Exchange {
  const redactor = createRedactor(secrets);
  const dialect = dialectNamed(facts.request?.api);
  const body = Buffer.from(capture.body.buffer, capture.body.byteOffset, capture.body.length);
  const framing = framingOf(
    capture,
    body,
    FRAMINGS.find(({ name }) => name === expected),
  );
  const received = cutBody(body, endsOf(capture, framing, body));
  const frames = redactFrames(
    received.map((bytes) => openFrame(framing, bytes)),
    framing,
    redactor,
    dialect,
  );
  const { reading, shapes } = encodeFrames(frames, framing, dialect);
  const gaps = gapsOf(capture, received);
  const end = endingOf(capture, framing !== plain, dialect ? reading : { terminal: capture.stop === 'end' });
  const tail = Math.round(capture.stoppedAt) - gaps.reduce((sum, gap) => sum + gap, 0);
  const { request = {}, wire: identity, ...words } = facts;
  const values = quotedIn(replyText(reading, shapes), request.values ?? [], parseMoment(identity?.at));
  const answered = capture.status !== undefined;
  return {
    mockllm: FORMAT_VERSION,
    ...words,
    request: { ...request, values: values.length > 0 ? values : undefined },
    reply: reading.blocks.length > 0 ? reading.blocks.map(inReadingOrder) : undefined,
    id: reading.id,
    finish: reading.finish,
    usage: reading.usage,
    end,
    wire: {
      ...identity,
      status: capture.status,
      headers: answered ? keptHeaders(capture.headers, secrets) : undefined,
      framing: framing === plain ? undefined : framing.name,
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

/** Whether a recording is a completed 2xx, which a worse one never replaces. */
export function isGood({ wire, end = 'complete' }: Exchange): boolean {
  return end === 'complete' && (wire?.status ?? 200) < 300;
}
