import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { MockllmError } from '../base/errors.js';
import type { Exchange } from '../cassette/exchange.js';
import type { Edit } from '../cassette/write.js';
import type { Captured, Job, JobResult } from './worker.js';

// One thread serves every recorder in the process. It keeps the process alive only while it has work.

let worker: Worker | undefined;
let lastSerial = 0;
const waiting = new Map<number, (result: Omit<JobResult, 'serial'>) => void>();

/** Starts the saving thread, so that the first exchange does not wait for it. */
export function startSaver(): Worker {
  if (worker) return worker;
  const started = new Worker(createRequire(import.meta.url).resolve('#saving-thread'), { execArgv: [] });
  started.on('message', (result: JobResult) => waiting.get(result.serial)?.(result));
  started.on('error', ({ message }) => {
    worker = undefined;
    for (const settle of waiting.values()) settle({ error: message });
  });
  started.unref();
  worker = started;
  return started;
}

function submit(job: Job): Promise<unknown> {
  const thread = startSaver();
  const serial = ++lastSerial;
  return new Promise((resolve, reject) => {
    thread.postMessage({ serial, job });
    thread.ref();
    waiting.set(serial, ({ value, error }) => {
      waiting.delete(serial);
      if (waiting.size === 0) thread.unref();
      if (error === undefined) resolve(value);
      else reject(new MockllmError(error));
    });
  });
}

/** Makes the exchange to save, off the main thread. */
export function encode(captured: Captured): Promise<Exchange> {
  return submit({ encode: captured }) as Promise<Exchange>;
}

/** Applies edits to a cassette, off the main thread. */
export async function save(file: string, edits: Edit[]): Promise<void> {
  await submit({ file, edits });
}
