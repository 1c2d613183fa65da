import type { Entry } from '../cassette/entry.js';

/** The id of the thing that a recorded JSON reply describes. */
function subjectOf({ exchange }: Entry): string | undefined {
  const [body] = exchange.wire?.shapes ?? [JSON.stringify(exchange.raw)];
  return typeof body === 'string' ? /"(?:id|name)": ?"([^"]+)"/.exec(body)?.[1] : undefined;
}

/** Whether some takes are polls of a job: reads, or replies that all describe one thing. */
function arePolls([first, ...rest]: [Entry, ...Entry[]]): boolean {
  const { http } = first.exchange;
  if (http === undefined) return false;
  const subject = subjectOf(first);
  const isSame = (entry: Entry): boolean => subjectOf(entry) === subject;
  return /^(GET|HEAD) /.test(http) || (rest.length > 0 && subject !== undefined && rest.every(isSame));
}

/**
 * Which take of each request is next. Takes are served in order and then start over. Polls stay at their last, so that a
 * finished job stays finished, until the request that started the job is replayed again.
 */
export class Rotation {
  /** How often each request has been served, by its first take. */
  readonly #served = new Map<Entry, number>();
  readonly #finished = new Set<Entry>();

  next(takes: [Entry, ...Entry[]]): number {
    if (takes.length === 1) return 0;
    return this.#finished.has(takes[0]) ? takes.length - 1 : (this.#served.get(takes[0]) ?? 0) % takes.length;
  }

  advance(takes: [Entry, ...Entry[]]): void {
    const [first] = takes;
    const { http } = first.exchange;
    if (takes.length === 1 && http === undefined) return;
    const served = this.#served.get(first) ?? 0;
    const index = this.next(takes);
    this.#served.set(first, served + 1);
    if (http === undefined || served < takes.length - 1 || (takes.length === 1 && this.#finished.size === 0)) return;
    if (arePolls(takes)) {
      if (takes.length > 1) this.#finished.add(first);
    } else if (served >= takes.length) this.#restart(subjectOf(takes[index] as Entry) ?? http.replace(/^\w+/, ''));
  }

  /** Starts again the finished polls that name a job's id or path. */
  #restart(job: string): void {
    for (const poll of this.#finished) {
      if (!`${poll.exchange.http} ${poll.exchange.body}`.includes(job)) continue;
      this.#finished.delete(poll);
      this.#served.delete(poll);
    }
  }

  /** Gives an entry that has been read again the place of its earlier reading. */
  carry(from: Entry, to: Entry): void {
    const served = this.#served.get(from);
    if (served !== undefined) this.#served.set(to, served);
    this.#served.delete(from);
    if (this.#finished.delete(from)) this.#finished.add(to);
  }

  clear(): void {
    this.#served.clear();
    this.#finished.clear();
  }
}
