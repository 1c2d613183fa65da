import { groupBy, pushTo } from '../../base/lists.js';
import type { Dialect } from '../../protocols/dialect.js';
import { itemsOfReply } from '../../protocols/items.js';
import { type ClaimListener, type ReplyReading, readReply } from '../../protocols/reading.js';
import { dataText, type WireEvent } from '../../wire/framing.js';
import type { Take } from '../../wire/take.js';
import { plain } from '../../wire/text-framings.js';
import { messageReaderFor } from '../messages.js';
import { type Saying, sayingOfItem, sayingsOfReply } from '../transcript.js';
import type { StreamFailure, TimedFrame } from './model.js';
import type { Scrubber } from './scrubber.js';

/** How a response is to be read: by its dialect, or by the protocol that its request line names. */
export interface Protocol {
  dialect?: Dialect;
  line?: string;
}

/** What some frames say, without secrets. */
export interface Said extends Pick<ReplyReading, 'finish' | 'error'> {
  sayings: Saying[];
  /** By the index of each frame that adds to them. */
  adds: Map<number, NonNullable<TimedFrame['adds']>>;
  failure?: StreamFailure;
}

type Events = (WireEvent | undefined)[];

const CONTENT_FIELDS = ['text', 'reasoning', 'refusal', 'args'];

/** How a response that was sent in full failed, if it did and its status does not say so. */
export function failureOf({ status = 0, framing }: Take, said: ReplyReading | undefined): StreamFailure | undefined {
  if (!said || status >= 300) return undefined;
  if (said.error !== undefined) return 'error';
  return framing === plain || said.terminal ? undefined : 'early';
}

/** The blocks of a whole reply, with the work of the provider's own tools in its place among them. */
function withItems(blocks: Saying[], { framing }: Take, dialect: Dialect, events: Events): Saying[] {
  const body = framing === plain ? events[0]?.data : dialect.assemble(events.flatMap((event) => event ?? []));
  const items = groupBy(itemsOfReply(dialect, body), ({ after }) => Math.min(after, blocks.length));
  const before = (block: number): Saying[] => items.get(block)?.map(sayingOfItem) ?? [];
  return [...blocks.flatMap((saying, block) => [...before(block), saying]), ...before(blocks.length)];
}

function saidByModel(take: Take, dialect: Dialect, events: Events, scrub: Scrubber): Said {
  const adds: Said['adds'] = new Map();
  const begun = new Set<number>();
  const listen: ClaimListener = (claim, holder, key, frame) => {
    if (!('block' in claim) || claim.role === 'echo' || !CONTENT_FIELDS.includes(claim.field)) return;
    if (claim.role !== 'piece' && begun.has(claim.block)) return;
    begun.add(claim.block);
    pushTo(adds, frame, [claim.block, dataText({ data: scrub.json(holder[key]) })]);
  };
  const reading = readReply(dialect, events, listen);
  const failure = failureOf(take, reading);
  const blocks = sayingsOfReply(reading.blocks);
  const isWhole = !failure && (take.framing === plain || reading.terminal);
  const sayings = isWhole ? withItems(blocks, take, dialect, events) : blocks;
  const places = new Map(sayings.map((saying, place) => [saying, place]));
  for (const add of [...adds.values()].flat()) add[0] = places.get(blocks[add[0]] as Saying) ?? add[0];
  const { finish, error } = reading;
  return {
    sayings: sayings.map(scrub.saying),
    adds,
    failure,
    finish: finish && scrub.line(finish),
    error: error && scrub.text(error),
  };
}

/** A response lists this many messages. Its frames hold the rest. */
const MOST_MESSAGES = 5000;

/** What the events of a take say. `failure` holds only if they are all of its events. */
export function saidIn(take: Take, { dialect, line }: Protocol, events: Events, scrub: Scrubber): Said {
  const read = messageReaderFor(line);
  if (dialect && !read) return saidByModel(take, dialect, events, scrub);
  const said: Said = { sayings: [], adds: new Map() };
  for (const [frame, event] of events.slice(0, MOST_MESSAGES).entries()) {
    const message = event && read?.(event.data);
    if (!message) continue;
    const saying = scrub.saying(message);
    said.adds.set(frame, [[said.sayings.push(saying) - 1, saying.text]]);
    if (saying.failed) said.failure = 'error';
  }
  return said;
}
