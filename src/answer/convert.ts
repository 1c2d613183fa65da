import { isObject, num, obj } from '../base/json.js';
import type { BlockSpec } from '../cassette/exchange.js';
import { type Recording, renderRecording } from '../cassette/recording.js';
import type { Block, Dialect } from '../protocols/dialect.js';
import { dialectNamed } from '../protocols/index.js';
import { contentField } from '../protocols/shared/blocks.js';
import { portableFinish } from '../protocols/shared/finish.js';
import type { Call } from '../request/call.js';
import { asServerEvent, isMessages } from '../wire/messages.js';
import { bodyTake, cutBody, eventsIn, framesOf, type Take, withFrames } from '../wire/take.js';
import { plain, sse } from '../wire/text-framings.js';
import { withEnding } from './faults.js';
import { type ConversationCall, errorTake, eventsTake, isConversation, stepTake, withDelivery } from './render.js';
import { replyIn, usageOfExchange } from './reply-in.js';

/** A take, and how it differs from what was recorded, if it does. */
export interface Converted {
  take: Take;
  converted?: string;
}

/** A new take at the pace of a recording: the same wait for its first delta, and the same length in all. */
function pacedLike(take: Take, { wire, gaps }: Recording, headers = wire.headers): Take {
  const total = gaps.reduce((sum, gap) => sum + gap, 0);
  const first = take.ends.length > 1 ? (gaps[0] ?? 0) : total;
  const each = (total - first) / (take.ends.length - 1);
  const recorded = {
    wait: take.framing === plain ? total : (wire.wait ?? 0),
    gaps: take.ends.map((_, frame) => (frame === 0 ? first : each)),
    tail: wire.tail ?? 0,
  };
  return { ...take, headers: { ...headers, ...take.headers }, recorded };
}

/** A block cut where it was recorded. Another provider gets the first choice, and no signatures. */
function specOf(block: Block, cuts: number[] | undefined, foreign: boolean): BlockSpec[] {
  const field = contentField(block);
  const text = block[field] ?? '';
  if (foreign && (block.choice || (field === 'reasoning' && !text))) return [];
  let at = 0;
  const pieces = cuts?.map((length, index) => {
    at += length;
    return text.slice(at - length, index === cuts.length - 1 ? undefined : at);
  });
  const chunks = pieces?.filter(Boolean);
  const content = chunks?.length && chunks.every((chunk) => chunk.isWellFormed()) ? chunks : text;
  return [{ ...block, [field]: content, ...(foreign && { signature: undefined, encrypted: undefined }) }];
}

/** Renders a recording's reply afresh, in the request's API. */
function afresh(recording: Recording, call: Call, seed: string, foreign: boolean, error?: string): Take {
  const { reply, shapes, exchange } = recording;
  const blocks = reply.blocks.flatMap((block, index) =>
    specOf(block, shapes.cuts.get(`${index}.${contentField(block)}`), foreign),
  );
  const step = {
    reply: blocks,
    id: foreign ? undefined : reply.id,
    finish: foreign ? portableFinish(reply) : reply.finish,
    usage: usageOfExchange(exchange) ?? null,
  };
  const take = pacedLike(stepTake(call, step, seed), recording, foreign ? {} : undefined);
  return withEnding(take, call, exchange.end, error);
}

/** The same reply with the other stream flag, or in the other framing. It keeps what no dialect knows. */
function redelivered(take: Take, recording: Recording, call: ConversationCall): Take {
  const { dialect, reading } = call;
  const { end = 'complete' } = recording.exchange;
  const events = eventsIn(take.framing, cutBody(take.body, take.ends)).filter((event) => event !== undefined);
  const body = events[0]?.data;
  if (take.framing === plain && !isObject(body)) return take;
  const { error } = replyIn(take, dialect);
  if (error !== undefined && (take.framing === plain || !reading.conversation.stream))
    return withEnding(pacedLike(eventsTake(call, []), recording), call, 'error', error);
  const fresh = pacedLike(
    eventsTake(call, take.framing === plain && isObject(body) ? dialect.restream(body, reading) : events),
    recording,
  );
  return end === 'drop' || end === 'abort' ? withEnding(fresh, call, end) : fresh;
}

/** The messages of a socket as server-sent events, at the same times. A lone error is a response with its status. */
function overHttp(take: Take): Take {
  const { status, error } = take.ends.length === 1 ? obj(eventsIn(take.framing, [take.body])[0]?.data) : {};
  if (error && num(status) >= 400 && num(status) < 600) return bodyTake(num(status), { error });
  const frames = framesOf(take).map((frame, index) => ({
    ...frame,
    bytes: sse.encode(sse.write(asServerEvent(frame.bytes), index)),
  }));
  return withFrames({ ...take, framing: sse, headers: { ...take.headers, 'content-type': sse.contentType } }, frames);
}

function failureIn(take: Take, recording: Recording, from: Dialect | undefined, call: Call): Take {
  const message = replyIn(take, from).error ?? take.body.toString();
  const retry = Object.entries(take.headers).filter(([name]) => name.includes('retry'));
  return pacedLike(errorTake(call, { status: take.status ?? 500, message }), recording, Object.fromEntries(retry));
}

/** A take whose `end` has been edited to one that its frames do not have. */
function withEditedEnding(take: Take, { exchange: { end } }: Recording, call: Call): Take {
  const said = end === 'early' || end === 'error' ? replyIn(take, call.dialect) : undefined;
  return said && (end === 'early' ? said.terminal : said.error === undefined) ? withEnding(take, call, end) : take;
}

function convert(recording: Recording, call: Call, seed: () => string): Converted {
  const { api, stream } = recording.exchange.request ?? {};
  const foreign = api !== undefined && api !== call.dialect?.api;
  const take = renderRecording(recording);
  if (take && take.status === undefined) return { take };
  if (take && (take.status ?? 0) >= 300) {
    return foreign ? { take: failureIn(take, recording, dialectNamed(api), call), converted: `from ${api}` } : { take };
  }
  if (foreign || !take)
    return {
      take: afresh(recording, call, seed(), foreign, take && replyIn(take, dialectNamed(api)).error),
      converted: foreign ? `from ${api}` : 'rendered afresh after an edit',
    };
  if (!isConversation(call)) return { take };
  const wanted = call.reading.conversation.stream;
  const streamed = take.framing !== plain;
  if (wanted && isMessages(take.framing) && !call.socket) return { take: overHttp(take), converted: 'from a socket' };
  if ((stream ?? streamed) === wanted) {
    const framing = call.dialect.framing(call.reading);
    const reframe =
      wanted && streamed && framing !== take.framing && [framing.name, take.framing.name].includes('array');
    return reframe
      ? { take: redelivered(take, recording, call), converted: `from ${take.framing.name} framing` }
      : { take: withEditedEnding(take, recording, call) };
  }
  return { take: redelivered(take, recording, call), converted: wanted ? 'from a plain body' : 'from a stream' };
}

/** A recording as the request needs it. It is converted only where it must be. */
export function recordingTake(recording: Recording, call: Call, seed: () => string): Converted {
  const { take, converted } = convert(recording, call, seed);
  return { take: withDelivery(take, call, recording.exchange), converted };
}
