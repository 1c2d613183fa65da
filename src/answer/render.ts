import { isObject, str } from '../base/json.js';
import { draftBlock, specsOf } from '../cassette/blocks.js';
import type { Step } from '../cassette/exchange.js';
import type { Dialect, Draft, Failure, Reading } from '../protocols/dialect.js';
import { providerOf, universalError } from '../protocols/providers.js';
import { readReply } from '../protocols/reading.js';
import type { Call, Incoming } from '../request/call.js';
import type { WireEvent } from '../wire/framing.js';
import { bodyTake, streamTake, type Take } from '../wire/take.js';
import { replyIn } from './reply-in.js';

/** A request that is a conversation. */
export type ConversationCall = Call & { dialect: Dialect; reading: Reading };

/** Whether a request is a conversation. */
export function isConversation(call: Call): call is ConversationCall {
  return call.dialect !== undefined;
}

/** mockllm's own refusal of a request, in a form that every client shows and none retries. */
export function refusalTake(
  { path, headers }: Pick<Incoming, 'path' | 'headers'>,
  status: number,
  message: string,
): Take {
  const error = universalError(status, message, providerOf(path, headers));
  return bodyTake(status, error.body, error.headers);
}

/** An error as the request's provider would send it. */
export function errorTake({ dialect }: Call, failure: Failure, body?: unknown): Take {
  const error = dialect?.error(failure) ?? { body: { error: { message: failure.message } }, headers: {} };
  const id = failure.requestId === undefined ? {} : { [dialect?.requestIdHeader ?? 'x-request-id']: failure.requestId };
  return bodyTake(failure.status, body ?? error.body, { ...error.headers, ...id });
}

/** A complete stream's events as the request wants them: streamed, or assembled into a body. */
export function eventsTake({ dialect, reading }: ConversationCall, events: WireEvent[]): Take {
  return reading.conversation.stream
    ? streamTake(dialect.framing(reading), events)
    : bodyTake(200, dialect.assemble(events));
}

/** Usage for a reply that names none: a round number in, and a token for each delta out. */
const DEFAULT_INPUT_TOKENS = 10;

function rawTake(call: Call, { raw }: Step): Take {
  if (!isConversation(call) || !call.reading.conversation.stream) return bodyTake(200, raw);
  const framing = call.dialect.framing(call.reading);
  if (isObject(raw)) {
    // What is no reply, such as an error, has nothing to cut into deltas.
    const isReply = readReply(call.dialect, [{ data: raw }]).error === undefined;
    return streamTake(
      framing,
      isReply ? call.dialect.restream(raw, call.reading) : [{ name: str(raw.type) || undefined, data: raw }],
    );
  }
  const take = bodyTake(200, raw, { 'content-type': framing.contentType });
  return { ...take, framing, ends: [...new Set([...framing.split(take.body), take.body.length])] };
}

function replyTake(call: Call, step: Step, seed: string): Take {
  const blocks = specsOf(step).map(draftBlock);
  if (!isConversation(call))
    return bodyTake(200, blocks.map((block) => block.text ?? '').join(''), {
      'content-type': 'text/plain; charset=utf-8',
    });
  const output = blocks.reduce((deltas, block) => deltas + block.chunks.length, 0);
  const usage = step.usage === undefined ? { input: DEFAULT_INPUT_TOKENS, output } : (step.usage ?? undefined);
  const draft: Draft = {
    blocks,
    seed,
    id: step.id,
    finish: step.finish,
    usage,
    usageIsDefault: step.usage === undefined,
  };
  return { ...eventsTake(call, call.dialect.render(draft, call.reading)), unmetered: step.usage === null };
}

function pausesOf(take: Take, call: Call, pace: number, step: Step): number[] {
  if (!call.reading?.conversation.stream)
    return [pace * specsOf(step).reduce((deltas, block) => deltas + draftBlock(block).chunks.length, 0)];
  const deltas = new Set(replyIn(take, call.dialect).deltas);
  return take.ends.map((_, frame) => (deltas.has(frame) ? pace : 0));
}

/** A take with what a step says of its delivery: its headers and its waits. */
export function withDelivery(take: Take, call: Call, step: Step): Take {
  const { requestId, headers, delay, pace } = step;
  if ((requestId ?? headers ?? delay ?? pace) === undefined) return take;
  const id = requestId === undefined ? {} : { [call.dialect?.requestIdHeader ?? 'x-request-id']: requestId };
  const given = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  return {
    ...take,
    headers: { ...take.headers, ...id, ...Object.fromEntries(given) },
    delay,
    pauses: pace ? pausesOf(take, call, pace, step) : undefined,
  };
}

/** A written reply in the request's own API. Ids that it lacks are made from `seed`. */
export function stepTake(call: Call, step: Step, seed: string): Take {
  const { error, raw, requestId } = step;
  const failure = error && { requestId, ...error, message: error.message ?? `mockllm: a scripted ${error.status}` };
  const take = failure
    ? errorTake(call, failure, error.body)
    : raw === undefined
      ? replyTake(call, step, seed)
      : rawTake(call, step);
  return withDelivery(take, call, step);
}
