import { parentPort } from 'node:worker_threads';
import { messageOf } from '../base/errors.js';
import { type Edit, editCassette } from '../cassette/write.js';
import { type Captured, toRecording } from './capture.js';

// Encoding and writing happen on this thread, so that saving one exchange never stalls another's stream.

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

parentPort?.on('message', async ({ serial, job }: { serial: number; job: Job }) => {
  const result: JobResult = { serial };
  try {
    result.value = 'encode' in job ? toRecording(job.encode) : await write(job.file, job.edits);
  } catch (error) {
    result.error = messageOf(error);
  }
  parentPort?.postMessage(result);
});
