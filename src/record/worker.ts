// The entry point of a saving thread. `saver.ts` is the main thread's side.
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../base/errors.js';
import type { Exchange } from '../cassette/exchange.js';
import { CassetteWriter, type Edit } from '../cassette/write.js';
import { type Incoming, readCall } from '../request/call.js';
import { now } from '../request/clock.js';
import { LiveRequest } from '../request/live-request.js';
import type { MatchRules } from '../request/rules.js';
import { type Credential, SecretPolicy } from '../secrets/policy.js';
import type { Capture } from '../transport/relay.js';
import { asBuffer } from './capture.js';
import { toRecording } from './to-recording.js';

/** A request and its response, as data that can cross to this thread. */
export interface Captured {
  incoming: Incoming;
  rules: Omit<MatchRules, 'secrets'>;
  continued: LiveRequest['continued'];
  /** When the request arrived, which decides what "today" means in it. */
  askedAt: number;
  capture: Capture;
}

/** The exchange to save. It has `ends` if its frames are the captured body, cut at those. */
export interface Encoded {
  exchange: Exchange;
  ends?: number[];
}

/** What a job returned, or the message of what it threw. */
export type JobResult = { value?: unknown; error?: string };

/** The jobs that the main thread can ask for. */
export class SavingJobs {
  readonly #writer = new CassetteWriter();
  /** This thread's copy of each run's secret policy. */
  readonly #policies = new Map<string, SecretPolicy>();
  /** The latest write to each file. It has `edits` until it begins, and more may join them. */
  readonly #writes = new Map<string, { edits?: Edit[]; done: Promise<void> }>();

  /** Makes a recording. `added` are the credentials that the run has learned since its last job here. */
  encode(run: string, captured: Captured, added: Credential[]): Encoded & { learned: Credential[] } {
    const { incoming, rules, continued, askedAt, capture } = captured;
    const policy = this.#policies.get(run) ?? new SecretPolicy(rules.redact);
    this.#policies.set(run, policy);
    for (const credential of added) policy.add(credential);
    const { version } = policy;
    const call = readCall({ ...incoming, bytes: asBuffer(incoming.bytes) });
    const live = new LiveRequest(call, { ...rules, secrets: policy }, continued);
    policy.learnContent(call.json);
    live.run.moment = now(askedAt);
    let ends: number[] | undefined;
    // This is the true time, since a test that fakes `Date` does not reach this thread's.
    const exchange = toRecording(live, capture, now(Date.now() - capture.stoppedAt), (found) => {
      ends = found;
    });
    return { exchange, ends, learned: policy.since(version) };
  }

  forget(run: string): void {
    this.#policies.delete(run);
  }

  /** Applies an edit. Those that arrive while their file is being written are applied together, in one later write. */
  write(file: string, edit: Edit): Promise<void> {
    const latest = this.#writes.get(file);
    if (latest?.edits?.push(edit)) return latest.done;
    const edits = [edit];
    const done: Promise<void> = Promise.allSettled([latest?.done]).then(() => {
      this.#writes.set(file, { done });
      return this.#writer.edit(file, edits);
    });
    this.#writes.set(file, { edits, done });
    return done;
  }
}

const jobs = new SavingJobs();

parentPort?.on('message', async ([serial, name, args]: [number, keyof SavingJobs, unknown[]]) => {
  try {
    parentPort?.postMessage([serial, { value: await Reflect.apply(jobs[name], jobs, args) }]);
  } catch (error) {
    parentPort?.postMessage([serial, { error: messageOf(error) }]);
  }
});
