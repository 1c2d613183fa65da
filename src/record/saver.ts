import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { MockllmError } from '../base/errors.js';
import { MB } from '../base/limits.js';
import type { Exchange } from '../cassette/exchange.js';
import type { Edit } from '../cassette/write.js';
import type { SecretPolicy } from '../secrets/policy.js';
import type { Captured, Encoded, Job, JobResult } from './worker.js';

/** A saving thread. Every recorder in the process shares it, and it keeps the process alive only while it has work. */
class Lane {
  #worker?: Worker;
  #lastSerial = 0;
  readonly #waiting = new Map<number, (result: Omit<JobResult, 'serial'>) => void>();

  /** The runs whose policy the thread has a copy of, and the version of each copy. */
  #runs = new WeakMap<SecretPolicy, { run: number; version: number }>();

  start(): Worker {
    if (this.#worker) return this.#worker;
    const worker = new Worker(createRequire(import.meta.url).resolve('#saving-thread'), { execArgv: [] });
    worker.on('message', (result: JobResult) => this.#waiting.get(result.serial)?.(result));
    worker.on('error', ({ message }) => {
      this.#worker = undefined;
      this.#runs = new WeakMap();
      for (const settle of this.#waiting.values()) settle({ error: message });
    });
    worker.unref();
    this.#worker = worker;
    return worker;
  }

  async encode(captured: Captured, policy: SecretPolicy): Promise<Exchange> {
    const { run, version } = this.#runs.get(policy) ?? { run: ++this.#lastSerial, version: 0 };
    this.#runs.set(policy, { run, version: policy.version });
    const { exchange, learned } = (await this.submit({
      encode: captured,
      run,
      learned: policy.since(version),
    })) as Encoded;
    for (const credential of learned) policy.add(credential);
    return exchange;
  }

  async forget(policy: SecretPolicy): Promise<void> {
    const copy = this.#runs.get(policy);
    if (copy) await this.submit({ forget: copy.run });
  }

  submit(job: Job): Promise<unknown> {
    const worker = this.start();
    const serial = ++this.#lastSerial;
    return new Promise((resolve, reject) => {
      worker.postMessage({ serial, job });
      worker.ref();
      this.#waiting.set(serial, ({ value, error }) => {
        this.#waiting.delete(serial);
        if (this.#waiting.size === 0) worker.unref();
        if (error === undefined) resolve(value);
        else reject(new MockllmError(error));
      });
    });
  }
}

// A response ends only once it is saved, so large work has a thread of its own and nothing small waits behind it.
const [usual, large] = [new Lane(), new Lane()];
const laneFor = (bytes: number): Lane => (bytes < MB / 2 ? usual : large);

/** Starts the saving thread, so that the first exchange does not wait for it. */
export function startSaver(): void {
  usual.start();
}

/** Makes the exchange to save, off the main thread. */
export function encode(captured: Captured, policy: SecretPolicy): Promise<Exchange> {
  const { incoming, capture } = captured;
  return laneFor(incoming.bytes.length + capture.body.length).encode(captured, policy);
}

/** Lets the saving threads drop their copies of a run's policy. */
export async function forget(policy: SecretPolicy): Promise<void> {
  await Promise.allSettled([usual.forget(policy), large.forget(policy)]);
}

/** Applies edits to a cassette, off the main thread. */
export async function save(file: string, edits: Edit[]): Promise<void> {
  const shapes = edits.flatMap(({ add }) => add.flatMap(({ wire }) => wire?.shapes ?? []));
  const bytes = shapes.reduce((sum, shape) => sum + (typeof shape === 'string' ? shape : shape.base64).length, 0);
  await laneFor(bytes).submit({ file, edits });
}
