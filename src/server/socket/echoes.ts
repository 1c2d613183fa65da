import type { Json } from '../../base/json.js';
import { type Brief, ECHOED_KEY, echoedIn } from '../../cassette/cues.js';
import type { ClientMessage } from '../../request/lane.js';
import type { SocketMessage } from '../../wire/messages.js';

/** A member whose value is a plain string or a number. */
const MEMBER = /"(\w{2,40})":\s?("[^"\\]{1,200}"|[\d.]+)/g;

/**
 * Puts the client's own event ids and clock readings into the recorded messages that echo them. A client may send them
 * while a take is playing, so they cannot be rebound with the rest when the take is made.
 */
export class EchoedValues {
  /** Live values by the recorded ones, both as JSON. */
  readonly #live = new Map<string, string>();
  /** The bodies of the recorded takes that this client has been sent. */
  readonly #served: Buffer[] = [];
  /** Describes a message that names another of the server's items than the recorded client did. */
  wrongItem?: string;

  /** Notes a take whose ids the client may now send back. */
  serve(body: Buffer): void {
    this.#served.push(body);
  }

  /** Pairs each of some recorded messages with the first live one of its type. Gives the first that has none. */
  pair(briefs: Brief[], received: ClientMessage[]): Brief | undefined {
    const open = received.slice();
    for (const brief of briefs) {
      const at = open.findIndex(({ input }) => input.type === brief.type);
      if (at < 0) return brief;
      const now = echoedIn(open.splice(at, 1)[0]?.json ?? {});
      const { item_id: item } = brief.values;
      if (item !== now.item_id && this.#isServersId(item))
        this.wrongItem ??= `${brief.type} for the item ${item}. It now names ${now.item_id ?? 'none'}`;
      for (const [path, was] of Object.entries(brief.values))
        this.#note(was, now[path] ?? (path === 'event_id' ? null : was));
    }
    return undefined;
  }

  /** Whether the client has been sent an id just as it was recorded, so that it is no per-run value. */
  #isServersId(id: Json): boolean {
    const written = JSON.stringify(id);
    return typeof id === 'string' && !this.#live.has(written) && this.#served.some((body) => body.includes(written));
  }

  #note(was: Json, now: Json): void {
    if (was === now) this.#live.delete(JSON.stringify(was));
    else this.#live.set(JSON.stringify(was), JSON.stringify(now));
  }

  /** Forgets the readings of a clock, which only the next few messages repeat. */
  forgetReadings(): void {
    for (const was of this.#live.keys()) if (!was.startsWith('"')) this.#live.delete(was);
  }

  apply(message: SocketMessage): SocketMessage {
    if (this.#live.size === 0) return message;
    const text = message.data.toString();
    const changed = text.replace(MEMBER, (member, key: string, was: string) => {
      const now = ECHOED_KEY.test(key) ? this.#live.get(was) : undefined;
      return now === undefined ? member : member.slice(0, -was.length) + now;
    });
    return changed === text ? message : { ...message, data: Buffer.from(changed) };
  }
}
