import { parentPort } from 'node:worker_threads';
import { messageOf } from '../base/errors.js';
import type { Exchange } from '../cassette/exchange.js';
import { type Edit, editCassette } from '../cassette/write.js';
import { type Incoming, readCall } from '../match/call.js';
import { now } from '../match/clock.js';
import { Query } from '../match/query.js';
import type { MatchRules } from '../match/rules.js';
import { asBuffer, type Capture } from './capture.js';
import { toRecording } from './to-recording.js';

// Encoding and writing happen on this thread, so that saving one exchange never stalls another's stream.

/** A request and its response, as data that can cross to this thread. */
export interface Captured {
  incoming: Incoming;
  rules: MatchRules;
  continued: Query['continued'];
  /** When the request arrived, which decides what "today" means in it. */
  askedAt: number;
  capture: Capture;
  /** Credentials that were added on the way upstream. */
  credentials: string[];
}

/** Work for the saving thread. */
export type Job = { encode: Captured } | { file: string; edits: Edit[] };

/** What it answers, under the job's serial number. */
export interface JobResult {
  serial: number;
  value?: unknown;
  error?: string;
}

/** Edits that arrive while a file is being written are applied together, in one later write. */
const batches = new Map<string, { edits: Edit[]; written: Promise<void> }>();
const writing = new Map<string, Promise<unknown>>();

function write(file: string, edits: Edit[]): Promise<void> {
  let batch = batches.get(file);
  if (!batch) {
    const all: Edit[] = [];
    const written = Promise.allSettled([writing.get(file)]).then(() => {
      batches.delete(file);
      return editCassette(file, all);
    });
    batch = { edits: all, written };
    batches.set(file, batch);
    writing.set(file, written);
  }
  for (const edit of edits) batch.edits.push(edit);
  return batch.written;
}

function encode({ incoming, rules, continued, askedAt, capture, credentials }: Captured): Exchange {
  const query = new Query(readCall({ ...incoming, bytes: asBuffer(incoming.bytes) }), rules, continued);
  query.run.moment = now(askedAt);
  return toRecording(query, capture, credentials);
}

parentPort?.on('message', async ({ serial, job }: { serial: number; job: Job }) => {
  const result: JobResult = { serial };
  try {
    result.value = 'encode' in job ? encode(job.encode) : await write(job.file, job.edits);
  } catch (error) {
    result.error = messageOf(error);
  }
  parentPort?.postMessage(result);
});
