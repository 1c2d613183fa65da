import { writeJson } from '../base/exact-json.js';
import { isObject } from '../base/json.js';
import type { Block, DraftBlock } from '../protocols/dialect.js';
import { contentField, cutArguments, cutWords } from '../protocols/shared/blocks.js';
import type { BlockSpec, Step } from './exchange.js';

/** A step's blocks, however it spells them. */
export function specsOf({ reply, reasoning, text, tool, args }: Step): BlockSpec[] {
  if (reply !== undefined) return typeof reply === 'string' ? [{ text: reply }] : reply;
  const blocks: BlockSpec[] = [{ reasoning }, { text }, { tool, args }];
  return blocks.filter((block) => Object.values(block)[0] !== undefined);
}

/** A block with every field as whole text. */
export function wholeBlock(spec: BlockSpec): Block {
  const field = contentField(spec as Block);
  const content = spec[field];
  if (typeof content !== 'object') return spec as Block;
  return { ...spec, [field]: isObject(content) ? writeJson(content) : content.join('') } as Block;
}

/** A block cut into deltas: those that it was written with, or else as a model would cut it. */
export function draftBlock(spec: BlockSpec): DraftBlock {
  const block = wholeBlock(spec.tool === undefined ? spec : { ...spec, args: spec.args || '{}' });
  const field = contentField(block);
  const given = spec[field];
  const cut = field === 'args' ? cutArguments : cutWords;
  return { ...block, chunks: Array.isArray(given) ? given : cut(block[field] ?? '') };
}
