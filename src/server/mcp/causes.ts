import { type Json, type JsonObject, obj } from '../../base/json.js';
import { idKey, isResponse, metaOf, PROGRESS } from '../../protocols/mcp/messages.js';
import type { CaptureBuilder, TimedFrame } from './capture-builder.js';
import type { ClientAnswer, ServerRequest, Thread } from './thread.js';

// On stdio and on a GET stream, the messages of all calls arrive together. These tell which call each belongs to.

/** A thread whose latest exchange is being recorded. */
export interface OpenExchange {
  thread: Thread;
  builder: CaptureBuilder;
  sentAt: number;
  /** Settles once that exchange has been saved. */
  saved: Promise<void>;
  /** Whether the HTTP response to its latest message may still bring frames for it. */
  isAwaited: boolean;
  /** Whether to save it without waiting for what may follow its response. */
  savesEarly?: boolean;
  /** The requests that are taken to be its own only by a guess. */
  guessed: Map<ServerRequest, TimedFrame>;
  /** Where the thread began as a replay: the answers that the client has given, which the real server has yet to get. */
  answersToRepeat: ClientAnswer[];
}

/** Whether it is a call that has no response yet. A subscription has none while it lasts. */
export const isUnderWay = ({ thread }: OpenExchange): boolean => thread.isPending && thread.opens === undefined;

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
export function likeliestCause(message: JsonObject, calls: OpenExchange[]): OpenExchange | undefined {
  if (calls.length < 2) return calls[0];
  const said = textsIn(message.params).join('\n');
  const repeated = ({ thread }: OpenExchange): number =>
    textsIn(obj(thread.first.message.params).arguments).filter((text) => text.length > 1 && said.includes(text)).length;
  const best = (some: OpenExchange[], score: (call: OpenExchange) => number, slack = 0): OpenExchange[] => {
    const scores = some.map(score);
    const most = scores.reduce((a, b) => Math.max(a, b));
    return some.filter((_, at) => (scores[at] as number) >= most - slack);
  };
  const free = best(calls, ({ thread }) => Number(thread.questions.size === 0));
  return best(best(free, repeated), ({ sentAt }) => sentAt, TOGETHER_MS)[0];
}

/** A call that has its response was not waiting for the client, so the requests guessed to be its own are another's. */
export function reassignGuesses(responded: OpenExchange, all: OpenExchange[]): void {
  for (const [question, piece] of responded.guessed) {
    const others = all.filter((one) => isUnderWay(one) && one.sentAt < piece.at);
    const other = likeliestCause(question.message, others);
    if (!other || !responded.thread.questions.delete(question)) continue;
    responded.builder.move(piece, other.builder);
    question.thread = other.thread;
    other.thread.questions.add(question);
    other.guessed.set(question, piece);
  }
}
