import { isDeepStrictEqual } from 'node:util';
import { usageOfExchange } from '../../answer/reply-in.js';
import { withFileRead } from '../../answer/take-renderer.js';
import { MockllmError } from '../../base/errors.js';
import type { Json } from '../../base/json.js';
import { type Audio, audioIn } from '../../cassette/audio.js';
import type { Entry } from '../../cassette/entry.js';
import type { Exchange } from '../../cassette/exchange.js';
import { formatExchange } from '../../cassette/format.js';
import { openRecording, renderRecording, replyOf } from '../../cassette/recording.js';
import { dialectNamed } from '../../protocols/index.js';
import { redactTake } from '../../secrets/redact-frames.js';
import { REDACTED } from '../../secrets/redactor.js';
import { dataText } from '../../wire/framing.js';
import { ndjson, sse } from '../../wire/text-framings.js';
import { describeClose } from '../messages.js';
import { withoutQuotedBytes } from '../opaque.js';
import { type Saying, sayingsOfExchange, withoutDigests } from '../transcript.js';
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
function yamlOf(entry: Entry, framesHoldSecret: boolean, hasAudio: boolean, scrub: Scrubber): string {
  const { reasoning: _reasoning, text: _text, tool: _tool, args: _args, ...rest } = entry.document;
  const { blocks } = replyOf(entry.exchange);
  const whole = JSON.parse(JSON.stringify({ ...rest, reply: blocks.length > 0 ? blocks : undefined })) as Json;
  const clean = scrub.json(whole) as Exchange;
  if (rest.headers) clean.headers = Object.fromEntries(scrub.headers(rest.headers));
  if (splitsSecret(rest.raw, scrub)) clean.raw = REDACTED;
  const text = entry.bytes.toString();
  if (!framesHoldSecret && isDeepStrictEqual(clean, whole))
    return scrub.text(hasAudio ? `# Shown without the bytes of its audio.\n${withoutQuotedBytes(text)}` : text);
  return `# Shown without its wire, and with secrets or very long text removed.\n${formatExchange({ ...clean, wire: undefined })}`;
}

/** An entry's exchange, with its reply in it even if that is kept in a file. */
const wholeExchange = (entry: Entry): Exchange => withFileRead(entry.exchange, entry);

/** The error or the body with which an exchange is written to answer. */
function inPlaceOfReply({ error, raw }: Exchange, scrub: Scrubber): Pick<RecordingDetail, 'error' | 'body'> {
  const data = raw ?? error?.body;
  return {
    error: error && scrub.text([`Status ${error.status}`, error.message].filter(Boolean).join(': ')),
    body: data === undefined ? undefined : splitsSecret(data, scrub) ? REDACTED : dataText({ data: scrub.json(data) }),
  };
}

function read(entry: Entry, scrub: Scrubber): Omit<RecordingDetail, 'place'> {
  const { exchange } = entry;
  const { wire, request, end, error, file } = exchange;
  const usage = usageOfExchange(exchange);
  const dialect = dialectNamed(request?.api);
  const take = wire && renderRecording(openRecording(exchange, wire));
  const state = take?.stop === 'drop' ? 'dropped' : take?.stop === 'abort' ? 'aborted' : 'finished';
  const sayings = sayingsOfExchange(wholeExchange(entry));
  const delivery =
    take &&
    deliveryOf(take, { dialect, line: exchange.http }, { speed: 1, framesSent: take.ends.length, state }, scrub);
  const facts = [
    wire ? wire.at && `recorded ${wire.at}` : 'hand-written',
    request?.api,
    request?.model,
    (wire?.status ?? error?.status) && `status ${wire?.status ?? error?.status}`,
    usage && `${usage.input ?? 0} tokens in, ${usage.output ?? 0} out`,
    end !== 'complete' && end && `ends: ${end}`,
    file && `reply in ${file}`,
    wire?.socket?.close && `closed: ${describeClose(wire.socket.close)}`,
  ];
  return {
    facts: facts.flatMap((fact) => (fact ? scrub.line(fact) : [])),
    transcript: sayings.request.map(scrub.saying),
    reply: delivery?.reply.length ? delivery.reply : sayings.reply.map(scrub.saying),
    ...inPlaceOfReply(exchange, scrub),
    delivery,
    yaml: yamlOf(
      entry,
      take !== undefined && redactTake(take, scrub.redactor, dialect).changed,
      delivery?.audio !== undefined,
      scrub,
    ),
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

/** The audio of an exchange in a cassette, if it has any. */
export function audioOf({ exchange }: Entry): Audio | undefined {
  const take = exchange.wire && renderRecording(openRecording(exchange, exchange.wire));
  return take && audioIn(take, exchange.request?.api);
}

/** The sayings of a request that no earlier exchange has shown: those after the model's last. */
const latestOf = (request: Saying[]): Saying[] =>
  request.slice(request.findLastIndex(({ role }) => role !== 'user') + 1);

/** The words by which a search finds an exchange, each once: of its model, its tools, what is new in it, and its reply. */
export function searchWords(entry: Entry, scrub: Scrubber): string {
  let exchange: Exchange;
  try {
    exchange = wholeExchange(entry);
  } catch (error) {
    if (error instanceof MockllmError) return '';
    throw error;
  }
  const { marker, label, when, prompt, request: { api, model, tools = [] } = {} } = exchange;
  const { request, reply } = sayingsOfExchange(exchange);
  const names = [marker, label, when?.model, api, model, ...tools, prompt && withoutDigests(prompt)];
  const texts = [
    ...names.map((name) => name && scrub.text(name)),
    ...[...latestOf(request), ...reply].map(scrub.saying).flatMap(({ name, text }) => [name, text]),
    ...Object.values(inPlaceOfReply(exchange, scrub)),
  ];
  return [...new Set(texts.join(' ').toLowerCase().split(/\s+/))].join(' ');
}
