import { digest } from '../base/digest.js';
import type { Journal } from '../journal/journal.js';
import type { Trace } from '../journal/trace.js';
import type { Take } from '../wire/take.js';

/**
 * Every worker runs the same set-up, and its tests may build on the reply. A replay with other workers can give each test
 * the reply that it had only if there was just one, so the first worker's call is recorded and the others get its reply.
 */
export class SharedCalls {
  /** The workers' ports. */
  readonly ports = new Set<number>();
  /** By request: its first exchange, and the ports that have sent it. */
  readonly #calls = new Map<string, { trace: Trace; ports: Set<number> }>();
  readonly #journal: () => Journal | undefined;

  constructor(journal: () => Journal | undefined) {
    this.#journal = journal;
  }

  /** The reply that another worker got for this request, once it is whole. It is `undefined` if that call failed. */
  readonly replyFor = (trace: Trace, port = 0): Promise<Take | undefined> | undefined => {
    if (!this.ports.has(port)) return undefined;
    const { method, origin, intercepted, path, query, cassette, bytes } = trace.incoming;
    const key = JSON.stringify([method, intercepted && origin, path, query, cassette, digest(bytes, 32)]);
    const first = this.#calls.get(key);
    if (!first) this.#calls.set(key, { trace, ports: new Set([port]) });
    // A worker that asks again wants another reply.
    if (!first || first.ports.has(port)) return undefined;
    first.ports.add(port);
    return this.#ended(first.trace).then(({ state, status = 500, take }) =>
      state === 'finished' && status < 300 ? take : undefined,
    );
  };

  #ended(trace: Trace): Promise<Trace> {
    return new Promise((resolve) => {
      const check = (): void => {
        if (trace.state === 'started') return;
        stop?.();
        resolve(trace);
      };
      const stop = this.#journal()?.listen(check);
      check();
    });
  }
}
