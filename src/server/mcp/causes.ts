import { type Json, type JsonObject, obj } from '../../base/json.js';
import { idKey, isResponse, metaOf, PROGRESS } from '../../protocols/mcp/messages.js';
import type { Thread } from './thread.js';

// On stdio and on a GET stream, the messages of all calls arrive together. These tell which call each belongs to.

/** A thread that is being recorded, and when its latest message was sent, in milliseconds. */
interface Candidate {
  thread: Thread;
  sentAt: number;
}

/** Whether a message names its request, as a response does by its id and progress by its token. */
export const isAddressed = (message: JsonObject): boolean => isResponse(message) || message.method === PROGRESS;

/** Whether such a message is for a thread. */
export function isFor(message: JsonObject, { first: { message: request }, isPending }: Thread): boolean {
  return isResponse(message)
    ? isPending && idKey(message.id) === idKey(request.id)
    : idKey(obj(message.params).progressToken) === idKey(metaOf(request).progressToken);
}

/** Calls that are sent within this many milliseconds were made together, and a server takes them in order. */
const TOGETHER_MS = 50;

const textsIn = (value: Json): string[] =>
  typeof value === 'object' ? Object.values(value ?? {}).flatMap(textsIn) : [`${value ?? ''}`];

/**
 * Which of the calls under way most likely caused a message that names none: one that is not itself waiting for the
 * client, then one whose arguments the message repeats, then the first of the latest to be made together.
 */
export function likeliestCause<T extends Candidate>(message: JsonObject, calls: T[]): T | undefined {
  if (calls.length < 2) return calls[0];
  const said = textsIn(message.params).join('\n');
  const repeated = ({ thread }: T): number =>
    textsIn(obj(thread.first.message.params).arguments).filter((text) => text.length > 1 && said.includes(text)).length;
  const best = (some: T[], score: (call: T) => number, slack = 0): T[] => {
    const scores = some.map(score);
    const most = scores.reduce((a, b) => Math.max(a, b));
    return some.filter((_, at) => (scores[at] as number) >= most - slack);
  };
  const free = best(calls, ({ thread }) => Number(thread.questions.size === 0));
  return best(best(free, repeated), ({ sentAt }) => sentAt, TOGETHER_MS)[0];
}
