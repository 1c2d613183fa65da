import { parentPort } from 'node:worker_threads';
import { messageOf } from '../base/errors.js';
import type { Exchange } from '../cassette/exchange.js';
import { type Edit, editCassette } from '../cassette/write.js';
import { type Incoming, readCall } from '../request/call.js';
import { now } from '../request/clock.js';
import { LiveRequest } from '../request/live-request.js';
import type { MatchRules } from '../request/rules.js';
import { type Credential, SecretPolicy } from '../secrets/policy.js';
import type { Capture } from '../transport/relay.js';
import { asBuffer } from './capture.js';
import { toRecording } from './to-recording.js';

// Encoding and writing happen on this thread, so that saving one exchange never stalls another's stream.

/** A request and its response, as data that can cross to this thread. */
export interface Captured {
  incoming: Incoming;
  rules: Omit<MatchRules, 'secrets'>;
  continued: LiveRequest['continued'];
  /** When the request arrived, which decides what "today" means in it. */
  askedAt: number;
  capture: Capture;
}

/** A recording, and the credentials that were learned in making it. */
export interface Encoded {
  exchange: Exchange;
  learned: Credential[];
}

/** Work for the saving thread. `learned` is what the run has learned since its last job here. */
export type Job =
  { encode: Captured; run: number; learned: Credential[] } | { forget: number } | { file: string; edits: Edit[] };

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

/** This thread's copy of each run's policy. */
const policies = new Map<number, SecretPolicy>();

function encode(
  { incoming, rules, continued, askedAt, capture }: Captured,
  run: number,
  learned: Credential[],
): Encoded {
  const policy = policies.get(run) ?? new SecretPolicy(rules.redact);
  policies.set(run, policy);
  for (const credential of learned) policy.add(credential);
  const { version } = policy;
  const call = readCall({ ...incoming, bytes: asBuffer(incoming.bytes) });
  const live = new LiveRequest(call, { ...rules, secrets: policy }, continued);
  policy.learnContent(call.json);
  live.run.moment = now(askedAt);
  // A test that fakes `Date` does not reach this thread's.
  const exchange = toRecording(live, capture, now(Date.now() - capture.stoppedAt));
  return { exchange, learned: policy.since(version) };
}

parentPort?.on('message', async ({ serial, job }: { serial: number; job: Job }) => {
  const result: JobResult = { serial };
  try {
    if ('encode' in job) result.value = encode(job.encode, job.run, job.learned);
    else if ('forget' in job) policies.delete(job.forget);
    else await write(job.file, job.edits);
  } catch (error) {
    result.error = messageOf(error);
  }
  parentPort?.postMessage(result);
});
