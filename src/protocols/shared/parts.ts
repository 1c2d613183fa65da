import { canonical, type Json, type JsonObject, obj } from '../../base/json.js';
import type { Part } from '../dialect.js';

/** The parts of content that is either a string or a list of blocks. */
export function partsOf(content: Json, read: (block: JsonObject) => Part | Part[]): Part[] {
  if (typeof content === 'string') return [{ kind: 'text', text: content }];
  if (content === null || content === undefined) return [];
  const blocks = Array.isArray(content) ? content : [content];
  return blocks.flatMap((block) => (typeof block === 'string' ? { kind: 'text', text: block } : read(obj(block))));
}

/** An attachment, known by its content: a string as it is, or the object that holds it. */
export function attachment(content: Json, image: boolean): Part {
  return { kind: 'attachment', data: typeof content === 'string' ? content : canonical(content), image };
}

/** The text among some parts. */
export function textOf(parts: Part[]): string {
  const first = parts[0];
  if (parts.length === 1 && first?.kind === 'text') return first.text;
  return parts.flatMap((part) => (part.kind === 'text' ? part.text : [])).join('\n');
}

/** A tool's result, followed by the attachments in it. */
export function resultParts(id: string, content: Part[], failed?: boolean): Part[] {
  return [{ kind: 'result', id, text: textOf(content), failed }, ...content.filter((part) => part.kind !== 'text')];
}
