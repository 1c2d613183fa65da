import { performance } from 'node:perf_hooks';
import type { Trace } from '../../journal/trace.js';
import { addressOf } from '../../request/call.js';
import { httpWords } from '../../request/http-words.js';
import type { LiveRequest } from '../../request/live-request.js';
import { cleanQuery } from '../../secrets/credentials.js';
import { describeClose, sayingsOfBody } from '../messages.js';
import { messageOfStored, type Saying, sayingsOfMessages } from '../transcript.js';
import type { Catalogue } from './catalogue.js';
import { deliveryOf, type Playing } from './delivery.js';
import { diagnose } from './diagnosis.js';
import type { Inspected } from './inspected.js';
import type { ExchangeDetail, Row } from './model.js';
import { readAgain } from './read-again.js';
import { lineOf } from './rows.js';
import type { Scrubber } from './scrubber.js';

/** What the model was shown, with the earlier messages that the provider holds after the system prompt. */
function transcriptOf({ call, position, words }: LiveRequest): Saying[] {
  if (!call.reading) return sayingsOfBody(words[0] ?? '', words[1] ?? '');
  const sent = call.reading.conversation.messages;
  const system = sent[0]?.role === 'system' ? 1 : 0;
  return sayingsOfMessages([...sent.slice(0, system), ...position.held.map(messageOfStored), ...sent.slice(system)]);
}

function requestOf(
  { incoming, evicted }: Trace,
  live: LiveRequest | undefined,
  scrub: Scrubber,
): ExchangeDetail['request'] {
  if (evicted) return undefined;
  const { method, headers } = incoming;
  return {
    line: scrub.text(`${method} ${addressOf(incoming)}?${cleanQuery(incoming.query)}`.replace(/\?$/, '')),
    headers: scrub.headers(headers),
    body: scrub.json(live && (live.call.json ?? httpWords(live.call, live.rules)[1])),
    transcript: live ? transcriptOf(live).map(scrub.saying) : [],
  };
}

function playingOf({ player: { pacing } }: Inspected, trace: Trace): Playing {
  const { source, framesSent, state, latency, start, resumed } = trace;
  // What is being recorded comes at the provider's pace, whatever the speed.
  const speed = source === 'recorded' ? 1 : pacing.speed;
  return { speed, framesSent, state, resumed, elapsed: latency ?? performance.now() - start };
}

function notesOf(session: Inspected, trace: Trace, live: LiveRequest | undefined): string[] {
  const { miss, message, faults, converted, source } = trace;
  const previous = live?.call.reading?.conversation.previous;
  const close = trace.entry?.soundDocument?.wire?.socket?.close;
  return [
    miss ? undefined : message,
    close && `The server then closed the socket: ${describeClose(close)}`,
    ...faults.map((fault) => `Injected fault: ${fault}`),
    converted && `Converted: ${converted}`,
    previous && `Continues the stored reply ${previous}. The request itself holds only what came after that.`,
    trace.evicted ? 'The journal has given up this request and its reply to make room for newer ones.' : undefined,
    source === 'passthrough' ? 'Passed through, so neither body was kept.' : undefined,
    ...session.journal.warningsOf(trace, live?.call.json).map((warning) => `Warning: ${warning}`),
  ].filter((note) => note !== undefined);
}

/** An exchange's row, and whether what it records still waits for the run to pass. */
interface Listed {
  row: Row;
  isPending: boolean;
}

function relationOf({ row: { source, unsaved }, isPending }: Listed): string {
  if (source !== 'recorded') return source === 'miss' ? 'Nearest' : 'Answered by';
  return unsaved
    ? 'Not saved, since its test or run failed. It was meant for'
    : isPending
      ? 'If its test or run passes, it goes into'
      : 'Saved in';
}

/** All that is known of one exchange. */
export function exchangeDetail(
  session: Inspected,
  trace: Trace,
  listed: Listed,
  catalogue: Catalogue,
  scrub: Scrubber,
): ExchangeDetail {
  const { take, dialect, savedIn, rebindings = [] } = trace;
  const live = readAgain(session, trace);
  const isOnDisk = savedIn && live && !listed.row.unsaved && !listed.isPending;
  const entry =
    trace.entry ?? trace.miss?.nearest ?? (isOnDisk ? catalogue.recordingOf(savedIn.file, live.digest) : undefined);
  const place = entry?.place ?? savedIn?.file;
  return {
    row: listed.row,
    relation: relationOf(listed),
    api: dialect?.api ?? (trace.incoming.mcp && 'MCP') ?? (lineOf(trace) && 'WebSocket'),
    place: place && scrub.text(place),
    recording: entry && catalogue.idOf(entry),
    notes: notesOf(session, trace, live).map(scrub.text),
    tools: trace.tools.map(scrub.text),
    request: requestOf(trace, live, scrub),
    delivery: take && deliveryOf(take, { dialect, line: lineOf(trace) }, playingOf(session, trace), scrub),
    diagnosis: diagnose(session, trace, live, scrub),
    rebindings: scrub.redactor.deep(rebindings),
  };
}
