import { digest } from '../../base/digest.js';
import { parseExact } from '../../base/exact-json.js';
import type { Json } from '../../base/json.js';
import type { Block, Draft } from '../dialect.js';

/** The field that a block streams. */
export function contentField(block: Block): 'args' | 'text' | 'refusal' | 'reasoning' {
  if (block.tool !== undefined || block.args !== undefined) return 'args';
  if (block.text !== undefined) return 'text';
  return block.refusal === undefined ? 'reasoning' : 'refusal';
}

/** The deltas of a reply's text and refusal blocks, for APIs whose reply is a single text. */
export function spokenChunks({ blocks }: Draft): string[] {
  return blocks.flatMap((block) => ((block.text ?? block.refusal) === undefined ? [] : block.chunks));
}

/** The choices that a reply has. There is always a first. */
export function choicesOf({ blocks }: Draft): number[] {
  return [...new Set([0, ...blocks.map((block) => block.choice ?? 0)])];
}

/** Cuts text into deltas as a model might: a word at a time, with the space before it. */
export function cutWords(text: string): string[] {
  return text.match(/\s*\S{1,24}|\s+/gu) ?? [];
}

/** Cuts a call's arguments into short fragments that ignore JSON's structure, as providers do. */
export function cutArguments(text: string): string[] {
  return text.match(text.length > 8 ? /.{1,8}/gsu : /.{1,4}/gsu) ?? [];
}

/** A call's arguments as a value, for APIs that send an object. */
export function argumentsOf(block: Block): Json {
  return parseExact(block.args || '{}') ?? block.args;
}

/** The id of the call at `index` in a draft: its own, or one made from the seed. */
export function callId(draft: Draft, index: number, prefix: string): string {
  return draft.blocks[index]?.id ?? `${prefix}${draft.seed}${index}`;
}

/** A signature for scripted reasoning. It is base64, as clients decode some signatures. */
export function sign(text: string): string {
  return Buffer.from(`mockllm:${digest(text, 40)}`).toString('base64');
}

/** Whether a signature is one of mockllm's own that does not belong to this text. */
export function isForged(text: string, signature = ''): boolean {
  return signature.startsWith('bW9ja2xsbT') && signature !== sign(text);
}

/** The time at which every rendered reply says it was made, so that a retry gets the same bytes. */
export const CREATED = new Date('2025-01-01T00:00:00Z');
