import { digest } from '../../base/digest.js';
import { firstOf } from '../../base/graphemes.js';
import type { Journal } from '../../journal/journal.js';
import type { Trace } from '../../journal/trace.js';
import type { Block } from '../../protocols/dialect.js';
import { SPOKEN } from '../../protocols/shared/voice-history.js';
import { addressOf } from '../../request/call.js';
import { cutBody, eventsIn } from '../../wire/take.js';
import { isSocketLine } from '../messages.js';
import type { Row, StreamFailure } from './model.js';
import { failureOf, type Said, saidIn } from './reply.js';
import type { Scrubber } from './scrubber.js';

/** The request line of an exchange that is made of messages: with an MCP server, or on a WebSocket outside a reply. */
export function lineOf({ incoming, dialect }: Trace): string | undefined {
  const isHandshake = incoming.method === 'WS' && !dialect;
  return incoming.mcp?.line ?? incoming.socket?.line ?? (isHandshake ? `WS ${addressOf(incoming)}` : undefined);
}

/** The last message of a response that is made of messages: for MCP, as a rule, its result. */
function lastMessageOf(trace: Trace, scrub: Scrubber): Said | undefined {
  const { take, framesSent } = trace;
  const line = lineOf(trace);
  if (!take || line === undefined) return undefined;
  const last = cutBody(take.body, take.ends).slice(0, framesSent).slice(-1);
  return saidIn(take, { line }, eventsIn(take.framing, last), scrub);
}

function gistOf(trace: Trace, journal: Journal, scrub: Scrubber): string {
  const { take, dialect, framesSent, state, source, miss, message, drift } = trace;
  if (miss) return scrub.line(miss.difference ?? (miss.nearest ? 'Several could answer' : 'Nothing like it recorded'));
  if (source === 'refused') return scrub.line(message ?? '');
  if (drift.length > 0) return scrub.line(drift.join('; '));
  const [last] = lastMessageOf(trace, scrub)?.sayings ?? [];
  if (last) return scrub.line(last.name ?? last.text, 100);
  if (!take || !dialect || lineOf(trace) !== undefined || state === 'started') return '';
  const { blocks = [], error = '' } = journal.replyOf(trace) ?? {};
  if (error) return scrub.line(error, 100);
  if (failureIn(trace, journal, scrub) === 'early') return 'Ended without its terminal event';
  const tools = blocks.flatMap(({ tool }) => (tool === undefined ? [] : `${tool}()`));
  if (tools.length > 0) return scrub.line(tools.join(' '));
  const field = (['text', 'refusal'] as const).find((name) => blocks.some((block) => block[name])) ?? 'reasoning';
  const joined = (some: Block[]): string => some.map((block) => (block.choice ? '' : (block[field] ?? ''))).join('');
  // A secret that the client got only part of is recognised in the whole reply.
  const whole = scrub.redactor.text(joined(journal.replyOf(trace, take.ends.length)?.blocks ?? []));
  return scrub.line(framesSent < take.ends.length ? firstOf(whole, joined(blocks).length) : whole, 100);
}

function failureIn(trace: Trace, journal: Journal, scrub: Scrubber): StreamFailure | undefined {
  const { take, dialect, state, entry } = trace;
  if (state !== 'finished') return undefined;
  if (take && lineOf(trace) !== undefined) return lastMessageOf(trace, scrub)?.failure;
  if (take) return dialect && failureOf(take, journal.replyOf(trace));
  // The journal has given up the reply, but its cassette still tells.
  const end = entry?.soundDocument?.end;
  return end === 'early' || end === 'error' ? end : undefined;
}

/** An exchange as the list shows it. `isSaved` is false where the run's recordings were thrown away. */
export function rowOf(trace: Trace, journal: Journal, scrub: Scrubber, isSaved: boolean): Row {
  const { id, time, turn, step, prompt, thread, source, state, status, take, dialect, incoming, latency } = trace;
  const heard = prompt === SPOKEN && journal.replyOf(trace)?.blocks.find((block) => block.heard)?.heard;
  const line = lineOf(trace);
  const aside = isSocketLine(line) || undefined;
  const title = scrub.line(
    line ??
      (dialect
        ? [prompt || '(no prompt)', heard].filter(Boolean).join(' ')
        : `${incoming.method} ${addressOf(incoming)}`),
  );
  const short = (text?: string): string | undefined => text && scrub.line(text);
  const ended = state !== 'started';
  return {
    id,
    time,
    thread: digest(JSON.stringify([trace.cassette, turn, prompt ?? title, aside ? id : thread]), 10),
    cassette: short(trace.cassette ?? trace.entry?.cassette.name ?? trace.savedIn?.cassette),
    turn,
    step,
    marker: short(trace.marker),
    model: short(trace.model),
    title,
    gist: gistOf(trace, journal, scrub),
    source,
    state,
    status,
    hit: trace.entry && true,
    aside,
    drifted: trace.drift.length > 0 || undefined,
    failure: failureIn(trace, journal, scrub),
    unsaved: (source === 'recorded' && ended && !(trace.savedIn && isSaved)) || undefined,
    latency: latency && Math.round(latency),
    usage: take && ended ? journal.replyOf(trace)?.usage : trace.usage,
  };
}
