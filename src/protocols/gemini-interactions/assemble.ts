import { parseExact } from '../../base/exact-json.js';
import { type Json, type JsonObject, num, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import { mergeDelta } from '../shared/merge.js';
import { isContent, itemsIn, OUTPUTS, STEPS, startedBy } from './schemas.js';

const isAnnotation = ({ type }: JsonObject): boolean => str(type).startsWith('text_annotation');

/** One piece of content made of its deltas. */
function joinContent(pieces: JsonObject[]): JsonObject {
  const content = pieces.reduce((whole, piece) => mergeDelta(whole, piece, ['text']), {});
  const { type } = pieces[0] ?? {};
  if (type !== 'audio' || !content.data) return { ...content, type };
  const audio = Buffer.concat(pieces.map(({ data }) => Buffer.from(str(data), 'base64')));
  return { ...content, data: audio.toString('base64') };
}

/** Content from its deltas. Text and audio come in pieces, and other media whole, perhaps after a start with no data. */
function foldContent(deltas: JsonObject[]): JsonObject[] {
  const groups: JsonObject[][] = [];
  let text: JsonObject[] | undefined;
  for (const delta of deltas) {
    const last = groups.at(-1);
    const { type, data, uri } = last?.at(-1) ?? {};
    const isOpen = type === 'text' || type === 'audio' || (data ?? uri) === undefined;
    if (isAnnotation(delta) && text) text.push({ ...delta, type: 'text' });
    else if (last && type === delta.type && isOpen) last.push(delta);
    else groups.push([isAnnotation(delta) ? { ...delta, text: '', type: 'text' } : delta]);
    if (groups.at(-1)?.[0]?.type === 'text') text = groups.at(-1);
  }
  return groups.map(joinContent);
}

function foldStep(start: JsonObject, deltas: JsonObject[]): JsonObject {
  const step = { ...start };
  const [content, summary] = [objs(start.content), objs(start.summary)];
  let args = '';
  for (const delta of deltas) {
    if (isContent(delta) || isAnnotation(delta)) content.push(delta);
    else if (delta.type === 'thought_summary') summary.push(obj(delta.content));
    else {
      const isFragment = delta.type === 'arguments_delta';
      if (isFragment) args += str(delta.arguments);
      Object.assign(step, omit(delta, isFragment ? ['type', 'arguments'] : ['type']));
    }
  }
  if (content.length > 0) step.content = foldContent(content);
  if (summary.length > 0) step.summary = foldContent(summary);
  if (args) step.arguments = parseExact(args) ?? args;
  return step;
}

/** Folds events into an interaction, in the schema that they have. */
export function assemble(events: WireEvent[]): Json {
  const all = events.map(({ data }) => obj(data));
  const interaction: JsonObject = {};
  const steps = new Map<number, [start: JsonObject, deltas: JsonObject[]]>();
  for (const event of all) {
    Object.assign(interaction, obj(event.interaction));
    if (event.step ?? event.content) steps.set(num(event.index), [startedBy(event), []]);
    else if (event.delta) steps.get(num(event.index))?.[1].push(obj(event.delta));
  }
  const schema = all.some(({ event_type }) => event_type === OUTPUTS.first) ? OUTPUTS : STEPS;
  if (objs(interaction[schema.list]).length > 0) return interaction;
  const folded = Array.from(steps.values(), ([start, deltas]) => foldStep(start, deltas));
  return { ...interaction, [schema.list]: itemsIn(schema, folded) };
}
