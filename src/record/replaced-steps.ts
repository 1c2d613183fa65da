import { pushTo } from '../base/lists.js';
import { type Entry, exchangeId } from '../cassette/entry.js';
import type { Exchange, Message } from '../cassette/exchange.js';
import { isReply, messagesIn, plainFormOf, transcriptOf } from '../cassette/messages.js';
import type { Edit } from '../cassette/write.js';
import type { StoredRequests } from '../match/stored-request.js';
import { maskedDigestOf } from '../request/masked-digest.js';
import type { RunValues } from '../request/masks.js';

// Tests that share a folder may open with the same request and then part ways. When one of them is recorded again, the
// opening reply may come out differently, and the other's later steps can only be reached through the old one.

/** A take of this run, and its per-run values. */
interface NewStep {
  exchange: Exchange;
  run: RunValues;
  /** What stands for it in the cassette. */
  saved: Exchange;
}

/** The earlier takes of a request, and those that this run has put in their place. */
interface Replacement {
  old: Entry[];
  fresh: NewStep[];
}

/** Old takes that must be put back beside the new ones, and the edit that does so. */
export interface Reinstatement {
  file: string;
  entries: Entry[];
  edit: Edit;
}

/** What the model said in some messages, without its per-run values. */
const printOf = (messages: Message[], run: RunValues): string =>
  maskedDigestOf(messages.filter(isReply).map(plainFormOf), run);

/** The parts of the model's latest reply in some messages. */
export function latestReplyIn(messages: Message[]): Message[] {
  const end = messages.findLastIndex(isReply) + 1;
  return messages.slice(messages.slice(0, end).findLastIndex((message) => !isReply(message)) + 1, end);
}

/** The steps of conversations that a run has replaced in the shared folder. */
export class ReplacedSteps {
  readonly #stored: StoredRequests;
  /** By each take that has been removed. */
  readonly #replacements = new Map<Entry, Replacement>();

  /** Those takes, by their file and the print of their reply. */
  readonly #byReply = new Map<string, Entry[]>();

  constructor(stored: StoredRequests) {
    this.#stored = stored;
  }

  /** Notes that some takes have been saved for the request of some old ones, of which `removed` went to make room. */
  note(old: [Entry, ...Entry[]], removed: Entry[], fresh: NewStep[]): void {
    const replacement = this.#replacements.get(old[0]) ?? { old, fresh: [] };
    replacement.fresh.push(...fresh);
    for (const entry of removed) {
      this.#replacements.set(entry, replacement);
      pushTo(this.#byReply, this.#replyKey(entry, transcriptOf(entry.exchange)), entry);
    }
  }

  /** Notes that a take is in its cassette again. */
  restored(entry: Entry): void {
    this.#replacements.delete(entry);
  }

  /** Whether a recording continues a replaced step, and a new exchange continues what took that step's place. */
  supersedes(exchange: Exchange, entry: Entry): boolean {
    const parent = this.#parentOf(entry);
    // Format 1 has no links, so there any replaced step of the cassette may be the one that it continues.
    const replacements =
      (entry.head.mockllm ?? 1) === 1
        ? [...this.#replacements.values()].filter(({ old }) => old[0]?.cassette === entry.cassette)
        : [parent && this.#replacements.get(parent)];
    const fresh = replacements.flatMap((replacement) => replacement?.fresh ?? []);
    const said = (messages: Message[]): string => latestReplyIn(messages).map(plainFormOf).join('\n');
    return fresh.some((step) => said(transcriptOf(step.exchange)) === said(messagesIn(exchange)));
  }

  /** What to put back once the run has ended, so that every step which it left in place can still be reached. */
  reinstatements(): Reinstatement[] {
    const needed = this.#needed();
    const gone = [...this.#replacements.keys()].filter((entry) => !needed.has(entry));
    const superseded = new Set(needed.size > 0 ? gone.map((entry) => this.#parentOf(entry)) : []);
    return [...new Set(this.#replacements.values())].flatMap(({ old, fresh }) => {
      const entries = old.filter((entry) => needed.has(entry));
      if (!entries[0]) return [];
      const added = fresh.map(({ saved }) => saved);
      // Takes are served in order. The new ones go where their conversation stood, or first if that is not known.
      const own = old.filter((entry) => superseded.has(entry));
      const before = own[0] && own.length >= added.length ? old.slice(0, old.indexOf(own[0])) : [];
      const add = entries.map(({ exchange }) => exchange);
      add.splice(before.filter((entry) => needed.has(entry)).length, 0, ...added);
      return { file: entries[0].cassette.file, entries, edit: { add, remove: added.map(exchangeId) } };
    });
  }

  /** The removed takes that lead to a remaining step, where no new take does. */
  #needed(): Set<Entry> {
    const cassettes = new Set([...this.#replacements.keys()].map(({ cassette }) => cassette));
    const remaining = [...cassettes].flatMap(({ entries }) => entries).filter((one) => !this.#replacements.has(one));
    const needed = new Set<Entry>();
    for (const entry of remaining) {
      let step = this.#parentOf(entry);
      for (; step && !needed.has(step) && this.#isLost(step); step = this.#parentOf(step)) needed.add(step);
    }
    return needed;
  }

  /** Whether a take has been removed, and none of those in its place says the same. */
  #isLost(entry: Entry): boolean {
    const replacement = this.#replacements.get(entry);
    if (!replacement || replacement.fresh.some(({ saved }) => saved === entry.exchange)) return false;
    const print = printOf(transcriptOf(entry.exchange), this.#stored.of(entry).run);
    return replacement.fresh.every(({ exchange, run }) => printOf(transcriptOf(exchange), run) !== print);
  }

  /** The take whose reply a recording goes on from. It has no link to one that was recorded after it. */
  #parentOf(entry: Entry): Entry | undefined {
    const linked = entry.cassette.links.parentOf(entry);
    const messages = messagesIn(entry.soundExchange ?? {});
    const alike = messages.some(isReply) ? this.#byReply.get(this.#replyKey(entry, messages)) : undefined;
    return !alike || (linked && alike.includes(linked)) ? linked : alike[0];
  }

  #replyKey(entry: Entry, messages: Message[]): string {
    return `${printOf(latestReplyIn(messages), this.#stored.of(entry).run)} ${entry.cassette.file}`;
  }
}
