import { performance } from 'node:perf_hooks';
import type { Trace } from '../../journal/trace.js';
import { Chains } from '../../match/chains.js';
import { addressOf, readCall } from '../../request/call.js';
import { httpWords } from '../../request/http-words.js';
import type { LiveRequest } from '../../request/live-request.js';
import { cleanQuery } from '../../secrets/credentials.js';
import { sayingsOfMessages } from '../transcript.js';
import type { Catalogue } from './catalogue.js';
import { deliveryOf, type Playing } from './delivery.js';
import { diagnose } from './diagnosis.js';
import type { Inspected } from './inspected.js';
import type { ExchangeDetail } from './model.js';
import { rowOf } from './rows.js';
import type { Scrubber } from './scrubber.js';

/** Parses a trace's request again. It uses fresh `Chains`, since a lookup in the server's own would change later matches. */
function readAgain({ store: { rules, set: cassetteSet, stored } }: Inspected, trace: Trace): LiveRequest | undefined {
  if (trace.evicted || !trace.isReadable) return undefined;
  return new Chains().read(readCall(trace.incoming), rules, cassetteSet.recordings(trace.cassette), stored);
}

function requestOf(
  { incoming, evicted }: Trace,
  live: LiveRequest | undefined,
  scrub: Scrubber,
): ExchangeDetail['request'] {
  if (evicted) return undefined;
  const { method, headers } = incoming;
  const call = live?.call;
  return {
    line: scrub.text(`${method} ${addressOf(incoming)}?${cleanQuery(incoming.query)}`.replace(/\?$/, '')),
    headers: scrub.headers(headers),
    body: scrub.json(live && (live.call.json ?? httpWords(live.call, live.rules)[1])),
    transcript: sayingsOfMessages(call?.reading?.conversation.messages ?? []).map(scrub.saying),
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
  return [
    miss ? undefined : message,
    ...faults.map((fault) => `Injected fault: ${fault}`),
    converted && `Converted: ${converted}`,
    previous && `Continues the stored reply ${previous}, so the request holds only what came after it.`,
    trace.evicted ? 'The journal has given up this request and its reply to make room for newer ones.' : undefined,
    source === 'passthrough' ? 'Passed through, so neither body was kept.' : undefined,
    ...session.journal.warningsOf(trace, live?.call.json).map((warning) => `Warning: ${warning}`),
  ].filter((note) => note !== undefined);
}

/** All that is known of one exchange. */
export function exchangeDetail(
  session: Inspected,
  trace: Trace,
  catalogue: Catalogue,
  scrub: Scrubber,
): ExchangeDetail {
  const { take, dialect, savedIn, rebindings = [] } = trace;
  const live = readAgain(session, trace);
  const entry =
    trace.entry ?? trace.miss?.nearest ?? (savedIn && live && catalogue.recordingOf(savedIn.file, live.digest));
  const place = entry?.place ?? savedIn?.file;
  return {
    row: rowOf(trace, session.journal, scrub),
    api: dialect?.api,
    place: place && scrub.text(place),
    recording: entry && catalogue.idOf(entry),
    notes: notesOf(session, trace, live).map(scrub.text),
    tools: trace.tools.map(scrub.text),
    request: requestOf(trace, live, scrub),
    delivery: take && deliveryOf(take, dialect, playingOf(session, trace), scrub),
    diagnosis: diagnose(session, trace, live, scrub),
    rebindings: scrub.redactor.deep(rebindings),
  };
}
