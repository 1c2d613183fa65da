import { reboundRecording } from '../answer/take-renderer.js';
import { sameJson } from '../base/json.js';
import { withPrevious } from '../cassette/echoes.js';
import { Entry } from '../cassette/entry.js';
import type { Exchange, Wire } from '../cassette/exchange.js';
import { isWords, messagesIn } from '../cassette/messages.js';
import { openRecording, type Recording, renderRecording } from '../cassette/recording.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { type Comparison, compare } from '../match/compare.js';
import type { Difference } from '../match/differences.js';
import type { Rebinder } from '../match/rebind.js';
import { StoredRequest } from '../match/stored-request.js';
import type { Block } from '../protocols/dialect.js';
import { readAbridged } from '../request/abridge.js';
import { dayOf } from '../request/clock.js';
import type { LiveRequest } from '../request/live-request.js';
import { isClock } from '../request/masks.js';
import { type Alias, SHORTEST_ID } from './aliases.js';
import { changedPaths, contentOf, type ResponseContent } from './response.js';
import { isOfRequest, rebinderBack, restated } from './restate.js';
import { clientIdsIn, fitsInSession, hasSessionIds, isInSession, nameAliases } from './session-steps.js';
import { withoutSecrets } from './stored-secrets.js';

// Decides what to write when a request is recorded again, so that the file changes as little as it can. The old request
// or the old reply is kept if it has not changed. What is new is written with the old run's per-run values, such as its
// temp folder, so that the two halves agree. A result is used only if it would replay just what the provider has sent.

/** The exchange that a cassette holds for a new recording: the old one, the new one, or a mix of the two. */
export interface Successor {
  /** The old entry's own exchange, where nothing needs writing. */
  exchange: Exchange;
  /** If the old reply is kept: each id or signature of the new reply, with the old reply's. */
  aliases?: Alias[];
  /** The exchange's request, and how the live request compares with it. Absent for a recording that is written as it came. */
  stored?: StoredRequest;
  comparison?: Comparison;
}

/** Whether a difference only follows from a new reply earlier in the conversation. */
const isInherited = ({ kind }: Difference): boolean => kind === 'history' || kind === 'reasoning' || kind === 'quotes';

/** An exchange's reply and frames, with the per-run values that a rebinder puts in. */
const opened = (exchange: Exchange, rebinder?: Rebinder): Recording => {
  const recording = openRecording(exchange, exchange.wire ?? {});
  return rebinder ? reboundRecording(recording, rebinder) : recording;
};

/** A block without the values that a provider draws anew each time. It still says which of them it has. */
const withoutIds = ({ id, signature, encrypted, ...content }: Block): Record<string, string | number | boolean> =>
  JSON.parse(JSON.stringify({ ...content, id: Boolean(id), signed: Boolean(signature ?? encrypted) }));

const outcomeOf = ({ wire = {}, finish, end = 'complete' }: Exchange): string =>
  [wire.status, wire.framing, wire.headers?.['content-type']?.split(';')[0], finish, end, wire.socket?.place].join();

/** Whether a new recording came by the same route as an old one. A server on this machine may have a new port. */
function isSameRoute(was: Wire, is: Wire): boolean {
  const routeOf = ({ origin, upstream }: Wire): string => `${origin?.replace(/:\d+$/, '')} ${upstream === undefined}`;
  return routeOf(was) === routeOf(is) || (was.origin === undefined && is.upstream !== undefined);
}

const hasDigestedResults = (exchange: Exchange): boolean =>
  messagesIn(exchange).some((message) => !isWords(message) && readAbridged(message.result ?? '') !== undefined);

/** Pairs the ids, signatures and reasoning of a new reply with those of an old one that has the same blocks. */
function pairedIds({ reply: old }: Recording, { reply: fresh }: Recording): (string | undefined)[][] {
  const inBlocks = fresh.blocks.flatMap((block, at) =>
    (['id', 'signature', 'encrypted', 'reasoning'] as const).map((key) => [block[key], old.blocks[at]?.[key]]),
  );
  return [...inBlocks, [fresh.id, old.id]];
}

const aliasesOf = (pairs: (string | undefined)[][]): Alias[] =>
  pairs.filter((pair): pair is Alias => pair.every(Boolean));

/** Whether two replies of a model hold the same around their words, apart from numbers. Their frames need no reading then. */
function haveSameFrames(one: Recording, other: Recording): boolean {
  const framesOf = ({ wire: { shapes, repeats, noise, headers } }: Recording): string =>
    JSON.stringify([shapes, repeats, noise, headers?.location]).replace(/(?<=\w\\": ?)\d+(?=[,}])/g, '');
  return one.reply.blocks.length > 0 && !one.wire.socket && framesOf(one) === framesOf(other);
}

/** Combines one new recording with an old one. Each public method gives nothing where that cannot be done safely. */
export class Succession {
  readonly #live: LiveRequest;
  readonly #fresh: Exchange;
  readonly #store: CassetteStore;
  #content?: ResponseContent;

  constructor(live: LiveRequest, fresh: Exchange, store: CassetteStore) {
    this.#live = live;
    this.#fresh = fresh;
    this.#store = store;
  }

  /** The old recording, with the new request if that has changed, provided that the model has said the same. */
  keepingReply(entry: Entry): Successor | undefined {
    if (outcomeOf(entry.exchange) !== outcomeOf(this.#fresh)) return undefined;
    if (isInSession(this.#fresh) && !fitsInSession(entry, this.#fresh)) return undefined;
    const recorded = this.#store.stored.of(entry);
    const comparison = this.#compare(recorded);
    const aliases = this.#aliasesIfSame(entry.exchange, comparison);
    if (!aliases || !this.#mayKeep(recorded)) return undefined;
    const exchange = this.#withRequest(recorded, comparison);
    if (exchange !== entry.exchange && isInSession(exchange)) return undefined;
    if (exchange === entry.exchange)
      return this.#agreesWithChain(comparison) ? { exchange, aliases, stored: recorded, comparison } : undefined;
    if (!comparison.differences.filter(isOfRequest).every(isInherited) && exchange.usage && this.#fresh.usage)
      exchange.usage = this.#fresh.usage;
    const checked = this.#ifMatching(entry, exchange);
    return checked && this.#aliasesIfSame(exchange, checked.comparison) && { ...checked, aliases };
  }

  /** The new reply with an old recording's per-run values, and with the old request if that has not changed. */
  replacing(entry: Entry): Successor | undefined {
    const recorded = this.#store.stored.of(entry);
    if (recorded.isFormat1 || !this.#mayKeep(recorded)) return undefined;
    const comparison = this.#compare(recorded);
    return this.#withOldValues(recorded, comparison, this.#withRequest(recorded, comparison));
  }

  /** A new step with the per-run values of the old step that it continues. */
  following(parent: StoredRequest): Successor | undefined {
    const comparison = this.#compare(parent);
    return this.#withOldValues(parent, comparison, {
      ...this.#restated(parent, comparison),
      varies: this.#fresh.varies,
    });
  }

  /**
   * Joins the request of `asked` to the new reply, whose per-run values are changed to those of `recorded`. Gives nothing
   * unless replay would change them back and send the very bytes that the provider sent.
   */
  #withOldValues(recorded: StoredRequest, { pairs }: Comparison, asked: Exchange): Successor | undefined {
    const [live, fresh, { entry }] = [this.#live, this.#fresh, recorded];
    // A mark from `--learn` gives only the shape of a value, which is too little to find it in a new reply.
    if (pairs.some(({ kind }) => kind === 'learned') || isInSession(fresh)) return undefined;
    const { marker, varies, http, earlier, prompt, later, body, request } = asked;
    const said = this.#asStored(entry, fresh);
    const [then, now] = [recorded.run.moment, live.run.moment];
    const showsClock = pairs.some(({ kind }) => isClock(kind));
    // A date that the model has worked out from today's, such as a deadline, cannot be shifted to the old run's day.
    if (showsClock && said.mayNameDate && then && now && dayOf(then) !== dayOf(now)) return undefined;
    const { reply, wire } = opened(fresh, rebinderBack(live, recorded, pairs, said.replyAndFrames));
    const { wire: former = {} } = entry.exchange;
    // A new port of the same host matters only where the reply links to it.
    const keepsRoute = former.origin && isSameRoute(former, wire) && !said.replyAndFrames.includes(wire.origin ?? '');
    const route = keepsRoute && { origin: former.origin, upstream: former.upstream };
    const clock = showsClock ? entry.run.at : wire.clock;
    const exchange = {
      ...fresh,
      ...{ marker, varies, http, earlier, prompt, later, body, request },
      reply: fresh.reply && reply.blocks,
      wire: { ...wire, ...route, clock, headers: fresh.wire?.headers && wire.headers },
    };
    const checked = this.#ifMatching(entry, exchange);
    const [served, received] = [opened(exchange, checked?.comparison.rebinder), opened(fresh)].map(renderRecording);
    return checked && received && served?.body.equals(received.body) ? checked : undefined;
  }

  /** The request of an exchange that is not written yet, as matching would read it in an entry's cassette. */
  #asStored({ cassette, bytes }: Entry, exchange: Exchange): StoredRequest {
    return new StoredRequest(new Entry(cassette, bytes, exchange), this.#live.rules);
  }

  #compare(recorded: StoredRequest): Comparison {
    return compare(recorded, this.#live, { ...this.#store.optionsFor(this.#live), rules: this.#live.rules });
  }

  /** An exchange as the result, provided that the live request would match it in replay. */
  #ifMatching(entry: Entry, exchange: Exchange): (Successor & { comparison: Comparison }) | undefined {
    const stored = this.#asStored(entry, exchange);
    const comparison = this.#compare(stored);
    const matches = !comparison.differences.some(isOfRequest) && this.#agreesWithChain(comparison);
    return matches ? { exchange, stored, comparison } : undefined;
  }

  /**
   * A request with `previous_response_id` inherits the rebindings of the earlier steps. This is false if it needs another
   * rebinding for a value that those steps already hold, since replay could not apply both.
   */
  #agreesWithChain({ pairs }: Comparison): boolean {
    const { continued } = this.#live;
    const inherited = new Set(this.#store.chains.inheritedBy(this.#live)?.map(({ to }) => to));
    const own = continued ? pairs.filter(({ kind, to }) => !isClock(kind) && !inherited.has(to)) : [];
    const held = own.length > 0 ? JSON.stringify(continued?.state.held) : '';
    return !own.some(({ to }) => to.length >= SHORTEST_ID && held.includes(to));
  }

  /** Whether an old recording has the API, turn, host and form of results that this run would write, and no secret. */
  #mayKeep({ entry: { exchange }, api, isFormat1 }: StoredRequest): boolean {
    const fresh = this.#fresh;
    return (
      api === fresh.request?.api &&
      exchange.turn === fresh.turn &&
      isSameRoute(exchange.wire ?? {}, fresh.wire ?? {}) &&
      (isFormat1 || hasDigestedResults(exchange) === hasDigestedResults(fresh)) &&
      withoutSecrets(exchange, this.#live.rules.secrets).fields.length === 0
    );
  }

  /** An old recording as it is if its request has not changed, and else with the new request. */
  #withRequest(recorded: StoredRequest, comparison: Comparison): Exchange {
    const { exchange } = recorded.entry;
    const { previous, signatures, violations } = this.#fresh.request ?? {};
    const { request: was = {} } = exchange;
    const holds =
      !comparison.differences.some(isOfRequest) &&
      !recorded.isFormat1 &&
      sameJson([was.previous, was.signatures, was.violations], [previous, signatures, violations]);
    return holds ? exchange : this.#restated(recorded, comparison);
  }

  /** An old recording with the new request, in the old run's per-run values. */
  #restated(recorded: StoredRequest, comparison: Comparison): Exchange {
    const { stream, signatures, violations } = this.#fresh.request ?? {};
    const version = restated(this.#live, recorded, comparison);
    // A reply repeats the id of the one that it continues.
    const { wire } = withPrevious(recorded.entry.exchange, this.#live.previous);
    return { ...version, request: { ...version.request, stream, signatures, violations }, wire };
  }

  /** Pairs the new reply's ids with an old reply's. Gives nothing unless that, as replay would serve it, says the same. */
  #aliasesIfSame(exchange: Exchange, { rebinder }: Comparison): Alias[] | undefined {
    if ((exchange.raw ?? exchange.file ?? exchange.error) !== undefined) return undefined;
    const [old, fresh] = [opened(exchange, rebinder), opened(this.#fresh)];
    // Replay does not rebind signed reasoning, so that is done here, only to compare the two.
    const asLive = (block: Block, at: number): Block =>
      rebinder && block.reasoning && block.reasoning !== fresh.reply.blocks[at]?.reasoning
        ? { ...block, reasoning: rebinder.text(block.reasoning) }
        : block;
    if (!sameJson(old.reply.blocks.map(asLive).map(withoutIds), fresh.reply.blocks.map(withoutIds))) return undefined;
    if (haveSameFrames(old, fresh)) return renderRecording(old) && aliasesOf(pairedIds(old, fresh));
    this.#content ??= contentOf(fresh);
    const [was, is] = [contentOf(old), this.#content];
    const mayDiffer = (path: string): boolean => hasSessionIds(exchange) && is?.ids.has(path) === true;
    if (!was || !is || !changedPaths(was, is).every(mayDiffer)) return undefined;
    const hasSameFields = was.fields.size === is.fields.size && [...was.fields].every((path) => is.fields.has(path));
    if (!hasSameFields) return undefined;
    const { previous, call } = this.#live;
    const inFrames = [...is.ids]
      .flatMap(([path, ids]) => ids.map((id, at) => [id, was.ids.get(path)?.[at]]))
      .filter(([id, former]) => id !== former && id !== previous);
    // A differing id that also occurs in the request is content: the reply now cites another of the app's documents.
    const echoed = clientIdsIn(this.#fresh);
    if (inFrames.some(([id = '']) => !echoed.includes(id) && call.bytes.includes(`"${id}"`))) return undefined;
    return aliasesOf([...inFrames, ...pairedIds(old, fresh), ...nameAliases(exchange, this.#fresh)]);
  }
}
