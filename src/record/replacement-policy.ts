// Decides which recordings of an earlier run the takes of this run replace. A take is good if it is a completed 2xx.
// Unless forced, a bad take never replaces a good recording: it is held back until its request has had a good take.

/** What the policy needs to know of a new take. */
export interface NewTake {
  /** A key for its request. Retries of one request share it. */
  request: string;
  /** Whether replay would have matched its request only with drift. */
  drifted: boolean;
  good: boolean;
}

/** The earlier recordings of one request, which a new take may replace. */
export interface Candidate<Old> {
  /** One for each attempt at the request. The first stands for them all. */
  recordings: [Old, ...Old[]];
  /** The key of the request that was recorded. */
  request: string;
  /** Whether any of them is good. */
  good: boolean;
}

/** What to do to a cassette. */
export interface Decision<Old, New> {
  /** The recordings that the decision is about. Absent for a request that has none, whose take is simply added. */
  chosen?: [Old, ...Old[]];
  /** The takes to write. A take that was offered and is not among them is held back. */
  save: New[];
  remove: Old[];
  /** Recordings that a former decision removed, and that are needed after all. */
  restore: Old[];
}

/** A recording is `open` to replacement until it is `replaced`, or is `kept` because it has answered a request. */
type State = 'open' | 'kept' | 'replaced';

/** What this run has done to one earlier recording. */
interface Status<New> {
  state: State;
  /** The bad takes that would have replaced it. */
  heldBack: New[];
  /** The keys of the requests that matched it and have had a good take. */
  succeeded: Set<string>;
}

/** How the policy departs from its default. */
export interface ReplacementOptions {
  /** Replace a good recording even with a bad take. */
  force?: boolean;
  /** Only what replay lacks is recorded, so a good take with several candidates is new, and replaces none of them. */
  missing?: boolean;
}

/** The policy of one run. It never looks inside a recording (`Old`), and does no I/O. */
export class ReplacementPolicy<Old, New extends NewTake> {
  readonly #options: ReplacementOptions;
  readonly #statuses = new Map<Old, Status<New>>();
  /** The keys of the requests that replace nothing, and have had a good take. */
  readonly #added = new Set<string>();

  constructor(options: ReplacementOptions) {
    this.#options = options;
  }

  /** Decides what becomes of a new take. There are several candidates where replay could not choose between them. */
  offer(take: New, candidates: Candidate<Old>[]): Decision<Old, New> {
    const candidate = this.#choose(take, candidates);
    if (!candidate) return { save: [take], remove: [], restore: [] };
    const chosen = candidate.recordings;
    const status = this.#statusOf(chosen[0]);
    const { state, heldBack, succeeded } = status;
    if (take.good) succeeded.add(take.request);
    const isProtected = candidate.good && !this.#options.force && !succeeded.has(candidate.request);
    // A request that drifted has no claim on a recording which another request has already replaced.
    if (isProtected && !succeeded.has(take.request) && !(take.drifted && state === 'replaced')) {
      heldBack.push(take);
      return { chosen, save: [], remove: [], restore: this.#move(chosen, 'replaced', 'open') };
    }
    // Another request that matches without drift and has only failed still needs the recording, so add beside it.
    const others = heldBack.filter(({ request }) => request !== take.request);
    const isNeeded = isProtected && others.some(({ drifted }) => !drifted);
    const released = isNeeded ? heldBack.filter(({ request }) => request === take.request) : heldBack;
    status.heldBack = isNeeded ? others : [];
    const remove = isNeeded || state === 'replaced' ? [] : this.#move(chosen, 'open', 'replaced');
    return { chosen, save: [...released, take], remove, restore: [] };
  }

  /**
   * Decides what becomes of a take that may replace nothing. Beside a good recording of a similar request, a bad take
   * is still held back: replay would serve it in that one's place, and pruning would then remove the good one.
   */
  offerBeside(take: New, similar: Candidate<Old>[]): Decision<Old, New> {
    const statusOf = ({ recordings }: Candidate<Old>): Status<New> => this.#statusOf(recordings[0]);
    if (take.good) this.#added.add(take.request);
    const mayHoldBack = !this.#options.force && !this.#added.has(take.request);
    const protector = mayHoldBack && similar.find((one) => one.good && statusOf(one).state === 'open');
    if (protector) {
      statusOf(protector).heldBack.push(take);
      return { save: [], remove: [], restore: [] };
    }
    const released: New[] = [];
    for (const status of similar.map(statusOf)) {
      released.push(...status.heldBack.filter(({ request }) => request === take.request));
      status.heldBack = status.heldBack.filter(({ request }) => request !== take.request);
    }
    return { save: [...released, take], remove: [], restore: [] };
  }

  /**
   * Protects a recording that has answered a request. If a request that drifted from it came first, both are wanted:
   * it is restored if it was replaced, and the takes that were held back for its sake are saved beside it.
   */
  keep(recording: Old): Decision<Old, New> {
    const status = this.#statusOf(recording);
    const restore = status.state === 'replaced' ? [recording] : [];
    status.state = 'kept';
    return { chosen: [recording], save: status.heldBack.splice(0), remove: [], restore };
  }

  /** The takes that are still held back, by the good recording that they would have replaced. */
  heldBack(): [Old, New[]][] {
    return [...this.#statuses].flatMap(([old, { heldBack }]) => (heldBack.length > 0 ? [[old, heldBack]] : []));
  }

  /** The candidate that a take competes with. Among several, each request gets its own, and its retries return to it. */
  #choose(take: New, candidates: Candidate<Old>[]): Candidate<Old> | undefined {
    const available = candidates
      .map((candidate) => ({ ...candidate, ...this.#statusOf(candidate.recordings[0]) }))
      .filter(({ state }) => state !== 'kept');
    if (candidates.length === 1) return available[0];
    if (take.good && this.#options.missing) return undefined;
    const own = available.find(
      ({ succeeded, heldBack }) => succeeded.has(take.request) || heldBack.some((one) => one.request === take.request),
    );
    const open = available.filter(({ state, succeeded }) => state === 'open' && succeeded.size === 0);
    const unclaimed = open.filter(({ heldBack }) => heldBack.length === 0);
    // A bad take may belong to any of them, so it goes to a good one, where it is held back.
    const protector = take.good ? undefined : [...unclaimed, ...open].find(({ good }) => good);
    return own ?? protector ?? unclaimed[0];
  }

  /** Changes the state of those recordings that are in one state, and gives them. */
  #move(recordings: Old[], from: State, to: State): Old[] {
    const moved = recordings.filter((recording) => this.#statusOf(recording).state === from);
    for (const recording of moved) this.#statusOf(recording).state = to;
    return moved;
  }

  #statusOf(recording: Old): Status<New> {
    const status = this.#statuses.get(recording) ?? { state: 'open', heldBack: [], succeeded: new Set() };
    this.#statuses.set(recording, status);
    return status;
  }
}
