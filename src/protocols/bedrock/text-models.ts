import { type Json, type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Dialect, Draft, Reading, Sink } from '../dialect.js';
import { cutWords, spokenChunks } from '../shared/blocks.js';
import { type FinishWords, finishIn } from '../shared/finish.js';

/** Where a family of prompt-only models puts its text and finish reason. */
interface Family {
  model: RegExp;
  /** The list that holds the completion in a plain body, if it is not at the top. */
  list?: string;
  /** Whether chunks have the completion at the top even so. */
  flatChunks?: boolean;
  text: string;
  finish: string;
  /** Its finish reasons, if they are not `stop` and `length`. */
  words?: [stop: string, length: string];
}

const FAMILIES: Family[] = [
  {
    model: /titan/,
    list: 'results',
    flatChunks: true,
    text: 'outputText',
    finish: 'completionReason',
    words: ['FINISH', 'LENGTH'],
  },
  { model: /mistral/, list: 'outputs', text: 'text', finish: 'stop_reason' },
  { model: /cohere/, list: 'generations', text: 'text', finish: 'finish_reason', words: ['COMPLETE', 'MAX_TOKENS'] },
  { model: /deepseek/, list: 'choices', text: 'text', finish: 'stop_reason' },
  { model: /anthropic/, text: 'completion', finish: 'stop_reason', words: ['stop_sequence', 'max_tokens'] },
  { model: /./, text: 'generation', finish: 'stop_reason' },
];

const familyOf = ({ conversation }: Reading): Family =>
  FAMILIES.find(({ model }) => model.test(conversation.model || '?')) as Family;

/** The family that wrote a body or chunk, and the object in it that holds the completion. */
function locate(body: JsonObject): [Family, JsonObject] | undefined {
  const listed = FAMILIES.find(({ list }) => list && body[list]);
  if (listed) return [listed, objs(body[listed.list ?? ''])[0] ?? {}];
  const family = FAMILIES.find(({ text }) => text in body);
  return family && [family, body];
}

function scan(sink: Sink): (event: WireEvent) => void {
  return ({ data }) => {
    const body = obj(data);
    const [family, holder] = locate(body) ?? [];
    if (family && holder) {
      sink.piece('text', 'text', holder, family.text);
      sink.meta('finish', holder, family.finish);
      if (holder[family.finish]) sink.terminal();
    }
    // AI21's Jurassic models, which never streamed.
    const jurassic = obj(objs(body.completions)[0]?.data);
    sink.piece('text', 'text', jurassic, 'text');
    sink.restates(jurassic, 'tokens');
  };
}

function streamOf(family: Family, chunks: string[], closing: JsonObject, rest: JsonObject = {}): WireEvent[] {
  const chunk = (fields: JsonObject): JsonObject =>
    family.list && !family.flatChunks ? { [family.list]: [fields] } : fields;
  const texts = chunks.map((text) => ({ data: chunk({ [family.text]: text, [family.finish]: null }) }));
  return [...texts, { data: { ...rest, ...chunk({ ...closing, [family.text]: '' }) } }];
}

function render(draft: Draft, request: Reading): WireEvent[] {
  const family = familyOf(request);
  const [stop, length] = family.words ?? ['stop', 'length'];
  const words: FinishWords = { stop, tool_calls: stop, length, content_filter: stop };
  const chunks = spokenChunks(draft);
  return streamOf(family, chunks, { [family.finish]: finishIn(words, draft) });
}

function restream(body: JsonObject): WireEvent[] {
  const [family, holder] = locate(body) ?? [];
  if (!family || !holder) return [{ data: body }];
  return streamOf(family, cutWords(str(holder[family.text])), holder, omit(body, [family.list ?? '']));
}

function assemble(events: WireEvent[]): Json {
  const found = events.flatMap(({ data }) => [locate(obj(data))].filter((pair) => pair !== undefined));
  const [family, last] = found.at(-1) ?? [];
  if (!family) return {};
  const completion = { ...last, [family.text]: found.map(([, holder]) => str(holder[family.text])).join('') };
  return family.list ? { [family.list]: [completion] } : completion;
}

/** The models on Bedrock that take a prompt and return text: Titan, Llama, Mistral, Command and Claude 2. */
export const textModels: Pick<Dialect, 'read' | 'scan' | 'opaque' | 'render' | 'assemble' | 'restream'> = {
  read: (body) => ({
    model: '',
    stream: false,
    messages: [{ role: 'user', parts: [{ kind: 'text', text: str(body.prompt ?? body.inputText) }] }],
    tools: [],
    toolDefinitions: [],
    params: omit(body, ['prompt', 'inputText']),
  }),
  scan,
  opaque: [],
  render,
  assemble,
  restream,
};
