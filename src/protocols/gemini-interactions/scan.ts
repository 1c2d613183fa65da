import { type Json, type JsonObject, num, obj, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Sink } from '../dialect.js';
import { scanUsage } from '../usage.js';
import { OUTPUTS, STEPS, startedBy, stepsOf } from './schemas.js';

/** The keys of an interaction's token counts. */
export const USAGE = {
  input: 'total_input_tokens',
  output: 'total_output_tokens',
  total: 'total_tokens',
  cached: 'total_cached_tokens',
};

/** Reports the content of an interaction's events or its body, in either schema. Each step is a block. */
export function scan(sink: Sink): (event: WireEvent) => void {
  /** The type of each step that has been streamed, by its index. */
  const streamed = new Map<number, Json>();

  /** A step that is `repeated` has been streamed already. */
  function scanStep(block: string, step: JsonObject, repeated = false): void {
    const report = repeated ? sink.whole : sink.piece;
    if (step.type === 'model_output') for (const part of objs(step.content)) report(block, 'text', part, 'text');
    if (step.type === 'thought') {
      for (const part of objs(step.summary)) report(block, 'reasoning', part, 'text');
      sink.whole(block, 'signature', step, 'signature');
    }
    if (step.type !== 'function_call') return;
    sink.whole(block, 'tool', step, 'name');
    sink.whole(block, 'id', step, 'id');
    sink.whole(block, 'signature', step, 'signature');
  }

  function scanWholeStep(block: string, step: JsonObject): void {
    scanStep(block, step);
    if (step.type === 'function_call') sink.json(block, step, 'arguments');
  }

  function scanStart(index: number, step: JsonObject): void {
    streamed.set(index, step.type);
    // A call starts with empty arguments, which its deltas then replace.
    (Object.keys(obj(step.arguments)).length > 0 ? scanWholeStep : scanStep)(`${index}`, step);
  }

  function scanDelta(index: number, delta: JsonObject): void {
    const block = `${index}`;
    if (delta.type === 'text') sink.piece(block, 'text', delta, 'text');
    else if (delta.type === 'thought_summary') sink.piece(block, 'reasoning', obj(delta.content), 'text');
    else if (delta.type === 'thought_signature') sink.whole(block, 'signature', delta, 'signature');
    else if (delta.type === 'function_call') scanWholeStep(block, delta);
    // The provider's own tools stream their arguments too.
    else if (delta.type === 'arguments_delta' && streamed.get(index) === 'function_call')
      sink.piece(block, 'args', delta, 'arguments');
  }

  function scanEnd(interaction: JsonObject): void {
    stepsOf(interaction).forEach((step, index) => {
      if (streamed.size === 0) scanWholeStep(`${index}`, step);
      else if (streamed.get(index) === step.type) scanStep(`${index}`, step, true);
    });
    if (interaction.status === 'failed')
      sink.error(str(objs(interaction.errors)[0]?.message) || 'The interaction failed.');
    sink.meta('finish', interaction, 'status');
    scanUsage(sink, obj(interaction.usage), USAGE);
  }

  return ({ data }) => {
    if (data === '[DONE]') return sink.terminal();
    // Google's front end wraps its own errors in a list.
    const event = obj(Array.isArray(data) ? data[0] : data);
    const type = event.event_type;
    const interaction = type ? obj(event.interaction) : event;
    const isLast = type === STEPS.last || type === OUTPUTS.last;
    sink.meta('id', interaction, 'id');
    sink.meta('id', event, 'interaction_id');
    if (event.step ?? event.content) scanStart(num(event.index), startedBy(event));
    else if (event.delta) scanDelta(num(event.index), obj(event.delta));
    else if (isLast || !type) scanEnd(interaction);
    if (isLast) sink.terminal();
    if (event.error || type === 'error') sink.error(str(obj(event.error).message));
  };
}
