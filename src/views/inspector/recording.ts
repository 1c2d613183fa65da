import { isDeepStrictEqual } from 'node:util';
import { usageOfExchange } from '../../answer/reply-in.js';
import { MockllmError } from '../../base/errors.js';
import type { Json } from '../../base/json.js';
import type { Entry } from '../../cassette/entry.js';
import type { Exchange } from '../../cassette/exchange.js';
import { formatExchange } from '../../cassette/format.js';
import { openRecording, renderRecording, replyOf } from '../../cassette/recording.js';
import { dialectNamed } from '../../protocols/index.js';
import { redactTake } from '../../secrets/redact-frames.js';
import { REDACTED } from '../../secrets/redactor.js';
import { ndjson, sse } from '../../wire/text-framings.js';
import { sayingsOfExchange } from '../transcript.js';
import { deliveryOf } from './delivery.js';
import type { RecordingDetail } from './model.js';
import type { Scrubber } from './scrubber.js';

/** Whether a stream that was written out by hand spreads a secret over its frames. */
function splitsSecret(raw: Json, { redactor }: Scrubber): boolean {
  if (typeof raw !== 'string') return false;
  const body = Buffer.from(raw);
  return [sse, ndjson].some((framing) => redactTake({ framing, body, ends: framing.split(body) }, redactor).changed);
}

/** A document's text. YAML can spell a secret in pieces or escapes, so one that holds any is written anew. */
function yamlOf(entry: Entry, framesHoldSecret: boolean, scrub: Scrubber): string {
  const { reasoning: _reasoning, text: _text, tool: _tool, args: _args, ...rest } = entry.document;
  const { blocks } = replyOf(entry.exchange);
  const whole = JSON.parse(JSON.stringify({ ...rest, reply: blocks.length > 0 ? blocks : undefined })) as Json;
  const clean = scrub.json(whole) as Exchange;
  if (rest.headers) clean.headers = Object.fromEntries(scrub.headers(rest.headers));
  if (splitsSecret(rest.raw, scrub)) clean.raw = REDACTED;
  if (!framesHoldSecret && isDeepStrictEqual(clean, whole)) return scrub.text(entry.bytes.toString());
  return `# Shown without its wire, and with secrets or very long text removed.\n${formatExchange({ ...clean, wire: undefined })}`;
}

function read(entry: Entry, scrub: Scrubber): Omit<RecordingDetail, 'place'> {
  const { exchange } = entry;
  const { wire, request, end, error, file } = exchange;
  const usage = usageOfExchange(exchange);
  const dialect = dialectNamed(request?.api);
  const take = wire && renderRecording(openRecording(exchange, wire));
  const state = take?.stop === 'drop' ? 'dropped' : take?.stop === 'abort' ? 'aborted' : 'finished';
  const sayings = sayingsOfExchange(exchange);
  const facts = [
    wire ? wire.at && `recorded ${wire.at}` : 'hand-written',
    request?.api,
    request?.model,
    (wire?.status ?? error?.status) && `status ${wire?.status ?? error?.status}`,
    usage && `${usage.input ?? 0} tokens in, ${usage.output ?? 0} out`,
    end !== 'complete' && end && `ends: ${end}`,
    file && `reply in ${file}`,
  ];
  return {
    facts: facts.flatMap((fact) => (fact ? scrub.line(fact) : [])),
    transcript: sayings.request.map(scrub.saying),
    reply: sayings.reply.map(scrub.saying),
    delivery: take && deliveryOf(take, dialect, { speed: 1, framesSent: take.ends.length, state }, scrub),
    yaml: yamlOf(entry, take !== undefined && redactTake(take, scrub.redactor, dialect).changed, scrub),
  };
}

/** All of an exchange in a cassette, or why it cannot be read. */
export function recordingDetail(entry: Entry, scrub: Scrubber): RecordingDetail {
  const place = scrub.text(entry.place);
  try {
    return { place, ...read(entry, scrub) };
  } catch (error) {
    if (!(error instanceof MockllmError)) throw error;
    return { place, facts: [], transcript: [], reply: [], yaml: '', problem: scrub.text(error.message) };
  }
}
