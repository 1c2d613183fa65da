import * as v from 'valibot';
import { type Json, type JsonObject, nestsDeeper } from '../base/json.js';
import { LIMITS } from '../base/limits.js';
import { flag, InvalidValue, numeric, only, validate } from '../base/validate.js';
import { REASONING_KEYS, type Reply } from '../protocols/dialect.js';
import { ENDINGS, type Exchange, type Fault, FORMAT_VERSION, MARK_SHAPES, type Step } from './exchange.js';
import { isRange, messagesIn } from './messages.js';

const text = v.optional(v.string());
const texts = v.optional(v.array(v.string()));
const textMap = v.optional(v.record(v.string(), v.string()));
const chunked = v.optional(v.union([v.string(), v.array(v.string())], 'expected text, or a list of chunks'));
const whole = v.optional(numeric(0));
const millis = v.optional(numeric(0, 86_400_000, false));
const yesNo = v.optional(flag);
const json = v.any() as v.GenericSchema<Json>;
const mapping = v.record(v.string(), json) as v.GenericSchema<JsonObject>;
const args = v.optional(v.union([v.string(), v.array(v.string()), mapping], 'expected a mapping, or JSON text'));
const errorStatus = numeric(400, 599);

/** Node refuses a header that could split a response; say so when the cassette is read, not when it is played. */
const headers = v.optional(
  v.record(
    v.pipe(
      v.string(),
      v.regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a header name'),
      v.check((name) => !/^(content-length|transfer-encoding|connection)$/i.test(name), 'is set by the server'),
    ),
    v.pipe(v.string(), v.regex(/^[\t -~\x80-\uffff]*$/, 'cannot be sent in a header')),
  ),
);
const headerValue = v.optional(headers.wrapped.value);

const faultSchema = only({
  drop: whole,
  stall: whole,
  ms: millis,
  end: whole,
  error: whole,
  malformed: whole,
  status: v.optional(errorStatus),
  message: text,
  recut: yesNo,
  times: whole,
  rate: v.optional(numeric(0, 1, false)),
  seed: whole,
});

const blockSchema = only({
  reasoning: chunked,
  text: chunked,
  refusal: chunked,
  tool: text,
  id: text,
  args,
  signature: text,
  encrypted: text,
  heard: text,
  choice: whole,
  as: v.optional(v.picklist(REASONING_KEYS)),
});

const stepEntries = {
  reply: v.optional(
    v.union([v.string(), v.array(blockSchema)], 'expected text, or a list of blocks such as "- text: Hello"'),
  ),
  reasoning: chunked,
  text: chunked,
  tool: text,
  args,
  file: text,
  raw: v.optional(json),
  error: v.optional(only({ status: errorStatus, message: text, body: v.optional(json), requestId: headerValue })),
  id: text,
  requestId: headerValue,
  headers,
  finish: text,
  usage: v.nullish(
    only({ input: whole, output: whole, cached: whole, cost: v.optional(numeric(0, undefined, false)) }),
  ),
  end: v.optional(v.picklist(ENDINGS)),
  delay: millis,
  pace: millis,
  fault: v.optional(faultSchema),
  repeat: yesNo,
};

const messageSchema = v.pipe(
  only({
    assistant: text,
    tool: text,
    id: text,
    args: text,
    result: text,
    of: text,
    failed: yesNo,
    reference: text,
    attachment: text,
    context: text,
    system: text,
    again: v.optional(v.pipe(v.string(), v.regex(/^[1-9]\d*(-\d+)?$/, 'expected a range such as 3-14'))),
  }),
  v.check(
    ({ id: _id, args: _args, of: _of, failed: _failed, ...kinds }) => Object.keys(kinds).length === 1,
    'a message is one of assistant, tool, result, reference, attachment, context, system and again',
  ),
);
const messages = v.optional(
  v.array(v.union([v.string(), messageSchema], 'expected text, or a message such as "- result: 42"')),
);

const markSchema = v.pipe(
  only({ after: text, value: text, shape: v.picklist(MARK_SHAPES) }),
  v.check(({ after, value }) => Boolean(after || value), 'a mark needs after or value'),
);

const requestSchema = only({
  api: text,
  model: text,
  stream: yesNo,
  previous: text,
  vars: textMap,
  audio: text,
  reasoning: text,
  signatures: texts,
  violations: texts,
  tools: texts,
  paramsId: text,
  params: v.optional(mapping),
  definitionsId: text,
  definitions: v.optional(v.array(json)),
  systemId: text,
  system: text,
  systemChanges: textMap,
  // The rest are format 1's.
  values: v.optional(
    v.array(
      only({
        value: v.string(),
        kind: v.string(),
        in: v.string(),
        after: v.string(),
        nth: v.tuple([numeric(0), numeric(0)]),
        around: text,
      }),
    ),
  ),
  digests: textMap,
  failed: whole,
  proof: texts,
  broke: texts,
});

const socketSchema = only({
  name: text,
  follows: text,
  place: text,
  sent: texts,
  after: v.optional(v.pipe(v.string(), v.regex(/^[\d:+ ]*$/, 'expected cues such as "0:2 14:3+9600"'))),
  pause: millis,
  close: v.optional(only({ code: numeric(1000, 4999), reason: text })),
});

const wireSchema = only({
  at: text,
  clock: text,
  digest: text,
  origin: text,
  upstream: text,
  via: text,
  status: v.optional(v.union([numeric(200, 999), v.literal(101)], 'expected a status from 200 to 999')),
  headers,
  framing: text,
  socket: v.optional(socketSchema),
  wait: millis,
  ms: text,
  tail: millis,
  cuts: textMap,
  order: text,
  noise: text,
  escapes: text,
  spelled: textMap,
  separator: text,
  repeats: texts,
  // Only in the file: `take-line.ts` unfolds it before a document is checked.
  take: v.optional(mapping),
  shapes: v.optional(v.array(v.union([v.string(), only({ base64: v.string() })]))),
});

/** One document of a cassette. The JSON Schema for editors is made from it. */
export const exchangeSchema = only({
  mockllm: v.optional(numeric(1)),
  ref: text,
  continues: text,
  marker: text,
  turn: v.optional(numeric(1)),
  step: whole,
  varies: v.optional(v.array(markSchema)),
  http: text,
  earlier: messages,
  prompt: text,
  later: messages,
  body: text,
  when: v.optional(only({ prompt: text, system: text, transcript: text, model: text })),
  label: text,
  queue: yesNo,
  request: v.optional(requestSchema),
  ...stepEntries,
  wire: v.optional(wireSchema),
});

const stepSchema = only(stepEntries);

function checkFault(fault: Fault, path: string[]): Fault {
  const { drop, stall, end, error, malformed, status, recut } = fault;
  const cuts = [drop, stall, end, error, malformed].filter((count) => count !== undefined).length;
  if (cuts > 1) throw new InvalidValue(path, 'give only one of drop, stall, end, error and malformed');
  if (cuts === 0 && !status && !recut)
    throw new InvalidValue(path, 'give one of drop, stall, end, error, malformed, status or recut');
  return fault;
}

/** What the schema cannot say: that a step has one kind of answer, and each block one kind of content. */
function checkStep<T extends Step>(step: T, recorded = false): T {
  if (nestsDeeper(step as unknown as Json, LIMITS.nesting))
    throw new InvalidValue([], `it nests more than ${LIMITS.nesting} levels deep`);
  const short = step.reasoning ?? step.text ?? step.tool;
  const answers = [step.reply, short, step.file, step.raw, step.error].filter((answer) => answer !== undefined).length;
  if (answers > 1)
    throw new InvalidValue([], 'give only one of reply, text (with reasoning and tool), file, raw and error');
  if (answers === 0 && !recorded)
    throw new InvalidValue([], 'there is nothing to answer with: add reply, file, raw or error');
  if (step.args !== undefined && step.tool === undefined) throw new InvalidValue(['args'], 'needs a tool');
  if (step.fault) checkFault(step.fault, ['fault']);
  (Array.isArray(step.reply) ? step.reply : []).forEach((block, index) => {
    const kinds = [block.reasoning, block.text, block.refusal, block.tool].filter((kind) => kind !== undefined).length;
    if (kinds > 1)
      throw new InvalidValue(
        ['reply', index],
        'a block is one of reasoning, text, refusal and tool; start the next with "- "',
      );
    if (kinds === 0 && !recorded && !block.signature && !block.encrypted)
      throw new InvalidValue(['reply', index], 'a block needs reasoning, text, refusal or tool');
  });
  return step;
}

/** A parsed document as an exchange. */
export function toExchange(value: unknown): Exchange {
  if (Array.isArray(value))
    throw new InvalidValue([], 'expected one exchange, got a list; put "---" between exchanges');
  const version = Number((value as Exchange).mockllm);
  if (version > FORMAT_VERSION)
    throw new InvalidValue(['mockllm'], `format ${version} is newer than this release reads; upgrade mockllm`);
  const written = validate(exchangeSchema, value);
  const { marker, prompt, continues, http, when, queue, wire, request } = written;
  const exchange: Exchange = written;
  if (request?.proof || request?.broke) {
    const { proof: signatures, broke: violations, ...rest } = request;
    exchange.request = { signatures, violations, ...rest };
  }
  if (continues === undefined && messagesIn(written).some(isRange))
    throw new InvalidValue([], 'again names messages of the exchange that this one continues, so it needs continues');
  if (!wire && (marker ?? prompt ?? continues ?? http ?? when ?? queue) === undefined) {
    throw new InvalidValue([], 'no request could match this: add marker, prompt, when, queue or http');
  }
  return checkStep(exchange, wire !== undefined);
}

/** A step given in code or over HTTP. Text, or a list of blocks, is short for `reply`. */
export function toStep(value: unknown): Step {
  return checkStep(validate(stepSchema, typeof value === 'string' || Array.isArray(value) ? { reply: value } : value));
}

/** A fault given in code or in a header. */
export function toFault(value: unknown): Fault {
  return checkFault(validate(faultSchema, value), []);
}

/** Whether a reply that a provider sent would be read back from a cassette. */
export function isStorable({ blocks, usage }: Reply): boolean {
  try {
    return Boolean(toExchange({ reply: blocks, usage, wire: {} }));
  } catch {
    return false;
  }
}
