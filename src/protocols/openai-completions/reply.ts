import { isObject, type Json, type JsonObject, num, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Draft, Reading, Sink } from '../dialect.js';
import * as chat from '../openai-chat/reply.js';
import { scan as scanChat } from '../openai-chat/scan.js';
import { CREATED, choicesOf, cutWords, spokenChunks } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { mergeDelta } from '../shared/merge.js';
import { answersAsChat, countChoices } from './request.js';

// A completion is Chat's envelope, with `text` in each choice where Chat has a message.

const FINISH = { stop: 'stop', tool_calls: 'stop', length: 'length', content_filter: 'content_filter' };

const hasMessage = ({ delta, message }: JsonObject): boolean => isObject(delta ?? message);
const isChat = (data: Json): boolean => objs(obj(data).choices).some(hasMessage);

/** Reports the content of completions and their chunks. */
export function scan(sink: Sink): (event: WireEvent) => void {
  const scanEnvelope = scanChat(sink);
  return (event) => {
    scanEnvelope(event);
    for (const choice of objs(obj(event.data).choices)) {
      const index = num(choice.index);
      sink.choice(index);
      if (!hasMessage(choice)) sink.piece(`${index} text`, 'text', choice, 'text');
    }
  };
}

/** The stream of a completion whose choices are given as their deltas and their closing fields. */
function streamOf(head: JsonObject, choices: [string[], JsonObject][], usage: Json): WireEvent[] {
  const chunk = (fields: JsonObject): WireEvent => ({ data: { ...head, ...fields } });
  const events = choices.flatMap(([deltas, closing]) => [
    ...deltas.map((text) => chunk({ choices: [{ text, index: closing.index, logprobs: null, finish_reason: null }] })),
    chunk({ choices: [{ ...closing, text: '' }] }),
  ]);
  return [...events, ...(usage ? [chunk({ choices: [], usage })] : []), { data: '[DONE]' }];
}

/** Renders a reply as chunks. A reply with one choice is given for every choice that the request asks for. */
export function render(draft: Draft, request: Reading): WireEvent[] {
  if (answersAsChat(request)) return chat.render(draft, request);
  const head = {
    id: draft.id ?? `cmpl-${draft.seed}`,
    object: 'text_completion',
    created: +CREATED / 1000,
    model: request.conversation.model,
  };
  const written = choicesOf(draft);
  const isRepeated = written.length === 1;
  const indexes = isRepeated ? [...Array(countChoices(request.body)).keys()] : written;
  const choices = indexes.map((index): [string[], JsonObject] => [
    spokenChunks({ ...draft, blocks: draft.blocks.filter(({ choice = 0 }) => isRepeated || choice === index) }),
    { index, logprobs: null, finish_reason: finishIn(FINISH, draft) },
  ]);
  return streamOf(head, choices, chat.usageToSend(draft, request));
}

/** Cuts a completion into chunks. A choice's logprobs all go in its last. */
export function restream(body: JsonObject, request: Reading): WireEvent[] {
  if (isChat(body)) return chat.restream(body, request);
  const choices = objs(body.choices).map((choice): [string[], JsonObject] => [
    cutWords(str(choice.text)),
    { index: 0, ...choice },
  ]);
  return streamOf(omit(body, ['choices', 'usage']), choices, chat.sendsUsage(request) ? body.usage : undefined);
}

/** Folds chunks into a completion. */
export function assemble(events: WireEvent[]): Json {
  if (events.some(({ data }) => isChat(data))) return chat.assemble(events);
  const body: JsonObject = {};
  const choices = new Map<number, JsonObject>();
  for (const { data } of events) {
    // Azure's chunks about its content filter have an empty id and model.
    for (const [key, value] of Object.entries(omit(obj(data), ['choices', 'obfuscation'])))
      body[key] = value || (body[key] ?? value);
    for (const choice of objs(obj(data).choices)) {
      const index = num(choice.index);
      choices.set(index, mergeDelta(choices.get(index) ?? { text: '', index }, choice, ['text']));
    }
  }
  return { ...body, choices: [...choices.values()].sort((a, b) => num(a.index) - num(b.index)) };
}
