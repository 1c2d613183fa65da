import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { type ResourceLimits, Worker } from 'node:worker_threads';
import { MockllmError } from '../base/errors.js';
import { MB } from '../base/limits.js';
import type { Edit } from '../cassette/write.js';
import type { SecretPolicy } from '../secrets/policy.js';
import type { Captured, Encoded, JobResult, SavingJobs } from './worker.js';

type ResultOf<Name extends keyof SavingJobs> = Promise<Awaited<ReturnType<SavingJobs[Name]>>>;

/**
 * A thread that runs `worker.ts`, and keeps the process alive only while it has work. Jobs have serial numbers: `birpc`
 * takes its ids from `Math.random`, which the user's tests may have replaced with a constant.
 */
class SavingThread {
  crashed = false;
  readonly #worker: Worker;
  readonly #waiting = new Map<number, (result: JobResult) => void>();
  #lastSerial = 0;

  constructor(resourceLimits?: ResourceLimits) {
    const entry = createRequire(import.meta.url).resolve('#saving-thread');
    this.#worker = new Worker(entry, { execArgv: [], resourceLimits });
    this.#worker.on('message', ([serial, result]: [number, JobResult]) => this.#waiting.get(serial)?.(result));
    this.#worker.on('error', ({ message }) => {
      this.crashed = true;
      for (const settle of this.#waiting.values()) settle({ error: message });
    });
    this.#worker.unref();
  }

  async run<Name extends keyof SavingJobs>(name: Name, ...args: Parameters<SavingJobs[Name]>): ResultOf<Name> {
    const serial = ++this.#lastSerial;
    this.#worker.postMessage([serial, name, args]);
    this.#worker.ref();
    const { value, error } = await new Promise<JobResult>((resolve) => this.#waiting.set(serial, resolve));
    this.#waiting.delete(serial);
    if (this.#waiting.size === 0) this.#worker.unref();
    if (error !== undefined) throw new MockllmError(error);
    return value as ResultOf<Name>;
  }
}

/**
 * The threads belong to the process, not to a run: one takes tens of milliseconds to start, and a plugin starts a run
 * for each test. A response ends only once it is saved, so large jobs have their own thread and delay no small one.
 */
const pool: { small?: SavingThread; large?: SavingThread } = {};

/** Most of what a large job makes lives until it ends, so more room for short-lived objects would only add to its peak. */
const SPARING: ResourceLimits = { maxYoungGenerationSizeMb: 6 };

function threadFor(bytes: number): SavingThread {
  const size = bytes < MB / 2 ? 'small' : 'large';
  if (!pool[size] || pool[size].crashed) pool[size] = new SavingThread(size === 'large' ? SPARING : undefined);
  return pool[size];
}

/** Encodes and writes one run's recordings off the main thread, so that saving one never stalls another's stream. */
export class Saver {
  readonly #run = randomUUID();
  readonly #secrets: SecretPolicy;
  /** The threads that have a copy of the run's secret policy, and the version of each copy. */
  readonly #copies = new Map<SavingThread, number>();
  readonly #largestEdits = new Map<string, number>();

  constructor(secrets: SecretPolicy) {
    this.#secrets = secrets;
    // Started now, so that the first exchange does not wait for it.
    threadFor(0);
  }

  /** Makes the exchange to save. The run and the thread tell each other the credentials that they have learned. */
  async encode(captured: Captured): Promise<Encoded> {
    const thread = threadFor(captured.incoming.bytes.length + captured.capture.body.length);
    const unknown = this.#secrets.since(this.#copies.get(thread) ?? 0);
    this.#copies.set(thread, this.#secrets.version);
    const { learned, ...encoded } = await thread.run('encode', this.#run, captured, unknown);
    for (const credential of learned) this.#secrets.add(credential);
    return encoded;
  }

  write(file: string, edit: Edit): Promise<void> {
    const shapes = edit.add.flatMap(({ wire }) => wire?.shapes ?? []);
    const bytes = shapes.reduce((sum, shape) => sum + (typeof shape === 'string' ? shape : shape.base64).length, 0);
    // A thread can append only to a file that it wrote last, so a file stays with the thread of its largest edit.
    const largest = Math.max(bytes, this.#largestEdits.get(file) ?? 0);
    this.#largestEdits.set(file, largest);
    return threadFor(largest).run('write', file, edit);
  }

  /** Has the threads drop their copies of the secret policy. */
  async close(): Promise<void> {
    await Promise.allSettled(
      [...this.#copies.keys()].map((thread) => thread.crashed || thread.run('forget', this.#run)),
    );
  }
}
