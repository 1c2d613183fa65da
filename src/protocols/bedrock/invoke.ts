import { isObject, type JsonObject, obj, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import { anthropic } from '../anthropic/index.js';
import { cohereV1 } from '../cohere/v1.js';
import type { Dialect, Usage } from '../dialect.js';
import { openaiChat } from '../openai-chat/index.js';
import { countsIn, uncachedInput, usageOfCounts } from '../usage.js';
import { awsChunks, bedrockErrors, readPath } from './common.js';
import { bedrockConverse } from './converse.js';
import { textModels } from './text-models.js';

type Native = Pick<Dialect, 'read' | 'scan' | 'opaque' | 'render' | 'assemble' | 'restream' | 'conform'>;
type Accepts = (body: JsonObject, model: string) => boolean;

const METRICS = 'amazon-bedrock-invocationMetrics';

/** A model's events as Bedrock relays them: only JSON, and the last with Bedrock's own counts. */
function relayed(events: WireEvent[], usage: Usage = {}): WireEvent[] {
  const chunks = events.filter(({ data }) => isObject(data));
  const metrics = {
    inputTokenCount: uncachedInput(usage),
    outputTokenCount: usage.output ?? 0,
    cacheReadInputTokenCount: usage.cached,
    invocationLatency: 0,
    firstByteLatency: 0,
  };
  return [...chunks.slice(0, -1), { data: { ...obj(chunks.at(-1)?.data), [METRICS]: metrics } }];
}

/** InvokeModel carries a model's own API, with the model and the stream flag in the path and Bedrock's errors. */
function invoked(api: string, native: Native, accepts: Accepts): Dialect {
  return {
    ...native,
    ...bedrockErrors,
    api,
    accepts(path, body) {
      const { operation, model } = readPath(path);
      return operation === 'invoke' && accepts(body, model);
    },
    read(body, route) {
      const { model, stream } = readPath(route.path);
      return { ...native.read(body, route), model, stream };
    },
    framing: () => awsChunks,
    scan(sink) {
      const scan = native.scan(sink);
      return (event) => {
        if (event.error) return sink.error(str(obj(event.data).message));
        if (obj(event.data)[METRICS]) sink.terminal();
        scan(event);
      };
    },
    render: (draft, request) => relayed(native.render(draft, request), draft.usage),
    restream: (body, request) => relayed(native.restream(body, request), usageOfCounts(countsIn(body))),
    assemble: (events) => omit(obj(native.assemble(events)), [METRICS]),
  };
}

const wrap = (events: WireEvent[]): WireEvent[] => events.map(({ name = '', data }) => ({ data: { [name]: data } }));

function unwrap(event: WireEvent): WireEvent {
  const name = Object.keys(obj(event.data)).find((key) => /^(message|contentBlock)[A-Z]|^metadata$/.test(key));
  return name ? { name, data: obj(event.data)[name] } : event;
}

/** Nova's own API is Converse, with each event under its name. */
const nova: Native = {
  ...bedrockConverse,
  scan(sink) {
    const scan = bedrockConverse.scan(sink);
    return (event) => scan(unwrap(event));
  },
  render: (draft, request) => wrap(bedrockConverse.render(draft, request)),
  restream: (body, request) => wrap(bedrockConverse.restream(body, request)),
  assemble: (events) => bedrockConverse.assemble(events.map(unwrap)),
};

/** Accepts messages that are for one maker's models, as a key of the body or the model's name shows. */
function messagesFor(maker: string, versionKey: string): Accepts {
  return (body, model) => Array.isArray(body.messages) && Boolean(body[versionKey] || model.includes(maker));
}

/** Bedrock's InvokeModel, by the kind of model. Embedding and image models are no conversation. */
export const bedrockInvoke: Dialect[] = [
  invoked('bedrock-anthropic', anthropic, messagesFor('anthropic', 'anthropic_version')),
  invoked('bedrock-nova', nova, messagesFor('nova', 'schemaVersion')),
  invoked('bedrock-openai', openaiChat, (body) => Array.isArray(body.messages)),
  invoked('bedrock-cohere', cohereV1, (body) => typeof body.message === 'string'),
  invoked(
    'bedrock-text',
    textModels,
    (body, model) => typeof (body.prompt ?? body.inputText) === 'string' && !/embed|image|stability/.test(model),
  ),
];
