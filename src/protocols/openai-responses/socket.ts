import { type Json, type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import { CREATED } from '../shared/blocks.js';
import type { History, Sent, SocketProtocol } from '../socket.js';
import { openaiResponses } from './index.js';
import { assemble, streamOf } from './reply.js';
import { isTerminal } from './scan.js';

/** What a message has besides the fields of an HTTP body. */
const ENVELOPE = ['type', 'event_id', 'stream_id', 'generate'];

/** The provider keeps only the latest replies of a socket. */
const MOST_HELD = 64;

const itemsOf = (input: Json): JsonObject[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : objs(input);

/**
 * A socket remembers replies that the provider does not store, so a request may continue one by its id and send only
 * what is new. Such a request is read as the one that HTTP would have needed, with all its items.
 */
function history(): History {
  const held = new Map<Json, { previous: Json; items: JsonObject[] }>();
  const live = new Set<Json>();
  let latest: JsonObject = {};

  function whole(message: JsonObject): JsonObject {
    const past = held.get(message.previous_response_id);
    if (!past) return message;
    return { ...message, previous_response_id: past.previous, input: past.items.concat(itemsOf(message.input)) };
  }

  function request({ messages }: Sent): JsonObject {
    const at = messages.findLastIndex(({ type }) => type === 'response.create');
    const created = messages[at];
    const body = created ? { ...omit(whole(created), ENVELOPE), stream: true } : latest;
    // Steering adds to the input of the reply that it interrupts.
    const added = messages.slice(at + 1).flatMap(({ input }) => itemsOf(input));
    return added.length > 0 ? { ...body, input: itemsOf(body.input).concat(added) } : body;
  }

  return {
    request,
    add(sent, said, { isAside, isLive }) {
      const body = request(sent);
      const { id, output } = obj(assemble(said.events()));
      if (id === undefined) return;
      const items = itemsOf(body.input).concat(objs(output));
      latest = { ...body, input: items };
      if (isLive) live.add(id);
      if (!isAside && body.store !== false) return;
      held.delete(id);
      held.set(id, { previous: body.previous_response_id, items });
      if (held.size > MOST_HELD) held.delete(held.keys().next().value);
    },
    resume: () => [],
    restate: (message) =>
      held.has(message.previous_response_id) && !live.has(message.previous_response_id) ? whole(message) : undefined,
    detectsSpeech: () => false,
  };
}

/** OpenAI Responses over a socket. `generate: false` only warms the connection up. */
export const responsesSocket: SocketProtocol = {
  dialect: openaiResponses,
  accepts: (path) => path.endsWith('/responses'),
  input({ type, generate }) {
    if (type === 'response.create' && generate === false) return { type: 'warm-up', configures: true };
    const standsAlone = type === 'response.create';
    return { type: str(type), asks: standsAlone || type === 'response.steer', standsAlone };
  },
  role: ({ type }) => ({
    opens: type === 'response.created' ? '' : undefined,
    closes: isTerminal(type) || type === 'error' ? '' : undefined,
  }),
  history,
  isStateless: true,
  laneKey: 'stream_id',
  acknowledge({ generate }, { model }, id) {
    const response = { id: `resp_${id}`, object: 'response', created_at: +CREATED / 1000, model, output: [] };
    return generate === false ? streamOf({ ...response, status: 'completed' }).map(({ data }) => obj(data)) : [];
  },
  errorMessage: ({ status, error }) => ({ ...error, type: 'error', status, error }),
};
