import { canonical, type Json, type JsonObject, obj, str } from '../../base/json.js';
import type { Part, Result } from '../dialect.js';

const asText = (value: Json): string => (typeof value === 'string' ? value : canonical(value));

/** The parts of content that is either a string or a list of blocks. */
export function partsOf(content: Json, read: (block: JsonObject) => Part | Part[]): Part[] {
  if (typeof content === 'string') return [{ kind: 'text', text: content }];
  if (content === null || content === undefined) return [];
  const blocks = Array.isArray(content) ? content : [content];
  const parts: Part[] = [];
  // `flatMap` would take several times as long, for every message of every request.
  for (const block of blocks) {
    const some: Part | Part[] = typeof block === 'string' ? { kind: 'text', text: block } : read(obj(block));
    if (Array.isArray(some)) for (const part of some) parts.push(part);
    else parts.push(some);
  }
  return parts;
}

/** An attachment, known by its content: a string as it is, or the object that holds it. */
export function attachment(content: Json, image: boolean): Part {
  return { kind: 'attachment', data: asText(content), image };
}

/** An attachment that is text, such as a search result. `text` is what the model reads of it. */
export function textDocument(content: JsonObject, text: Json = content): Part {
  return { kind: 'attachment', data: canonical(content), image: false, text: asText(text) };
}

/** Reasoning that is sent back in an API whose rules for that are not checked, if there is any. */
export function returnedReasoning(text: Json, signature?: Json): Part[] {
  if (!str(text) && !str(signature)) return [];
  return [{ kind: 'reasoning', text: str(text), signature: str(signature) || undefined, unchecked: true }];
}

/** The text among some parts. */
export function textOf(parts: Part[]): string {
  const first = parts[0];
  if (parts.length === 1 && first?.kind === 'text') return first.text;
  return parts.flatMap((part) => (part.kind === 'text' ? part.text : [])).join('\n');
}

/** A tool's result, followed by the attachments in it. */
export function resultParts(about: Pick<Result, 'id' | 'name' | 'failed'>, content: Part[]): Part[] {
  const { id, name, failed } = about;
  const attached = content.filter((part) => part.kind !== 'text');
  const documents = attached.flatMap((part) => (part.kind === 'attachment' ? (part.text ?? []) : []));
  attached.unshift({ kind: 'result', id, name, failed, text: textOf(content), documents });
  return attached;
}
