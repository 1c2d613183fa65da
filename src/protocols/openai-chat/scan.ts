import { isObject, type JsonObject, num, obj, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Sink } from '../dialect.js';
import { scanUsage } from '../usage.js';

/** The keys of Chat's token counts. */
export const USAGE = {
  input: 'prompt_tokens',
  output: 'completion_tokens',
  total: 'total_tokens',
  details: 'prompt_tokens_details',
  cached: 'cached_tokens',
};

/** The keys that spell the reply or the prompt out as tokens. All but the first are vLLM's. */
const TOKEN_LISTS = ['logprobs', 'token_ids', 'prompt_logprobs', 'prompt_token_ids'];

function scanReasoning(sink: Sink, block: string, message: JsonObject): void {
  const details = objs(message.reasoning_details);
  // Gateways send one piece of reasoning under up to three keys.
  const spellings: [JsonObject, string][] = [
    [message, 'reasoning'],
    [message, 'reasoning_content'],
    ...details.map((detail): [JsonObject, string] => [detail, 'summary' in detail ? 'summary' : 'text']),
  ];
  let first = '';
  for (const [holder, key] of spellings) {
    if (!first) {
      first = str(holder[key]);
      sink.piece(block, 'reasoning', holder, key);
    } else if (holder[key] === first) sink.echo(block, 'reasoning', holder, key);
  }
  for (const detail of details) sink.whole(block, 'signature', detail, 'signature');
}

/** Reports the content of Chat chunks and completions, those of compatible providers included. */
export function scan(sink: Sink): (event: WireEvent) => void {
  const calls = new Map<string, { block: string; id: string }>();
  let events = 0;

  /** Some compatibles give every call index 0, or none: a new id at an index starts a new call. */
  function blockOf(slot: string, id: string): string {
    let call = calls.get(slot);
    if (!call || (id && call.id && id !== call.id)) {
      call = { block: `${slot} ${id}`, id };
      calls.set(slot, call);
    }
    return call.block;
  }

  function scanMessage(choice: number, message: JsonObject): void {
    scanReasoning(sink, `${choice} reasoning`, message);
    for (const part of objs(message.content)) {
      for (const thought of objs(part.thinking)) sink.piece(`${choice} reasoning`, 'reasoning', thought, 'text');
      sink.piece(`${choice} text`, 'text', part, 'text');
    }
    sink.piece(`${choice} text`, 'text', message, 'content');
    sink.piece(`${choice} refusal`, 'refusal', message, 'refusal');
    objs(message.function_call ? [{ function: message.function_call }] : message.tool_calls).forEach((call, at) => {
      const block = blockOf(`${choice} call ${num(call.index, at)}`, str(call.id));
      const callee = obj(call.function ?? call.custom);
      sink.whole(block, 'tool', callee, 'name');
      sink.whole(block, 'id', call, 'id');
      sink.piece(block, 'args', callee, call.custom ? 'input' : 'arguments');
    });
  }

  return ({ data }) => {
    if (data === '[DONE]') sink.terminal();
    if (!isObject(data)) return;
    events++;
    if (data.error) sink.error(str(obj(data.error).message ?? data.error));
    sink.meta('id', data, 'id');
    for (const choice of objs(data.choices)) {
      const index = num(choice.index);
      sink.choice(index);
      // Perplexity sends both: an empty delta beside a plain reply, and the message so far beside each delta.
      const isPlain = events === 1 && !obj(choice.delta).content && choice.message;
      scanMessage(index, obj(isPlain ? choice.message : (choice.delta ?? choice.message)));
      // Some compatibles repeat each delta in the legacy `text`.
      if (choice.text === obj(choice.delta).content) sink.echo(`${index} text`, 'text', choice, 'text');
      if (index === 0) sink.meta('finish', choice, 'finish_reason');
      for (const key of TOKEN_LISTS) sink.restates(choice, key);
    }
    for (const key of TOKEN_LISTS) sink.restates(data, key);
    scanUsage(sink, obj(data.usage ?? obj(data.x_groq).usage), USAGE);
  };
}
