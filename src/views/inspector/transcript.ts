import { type Json, parseJson } from '../../base/json.js';
import type { Block, Message, Part } from '../../protocols/dialect.js';
import type { Saying } from './model.js';
import type { Scrubber } from './scrubber.js';

/** Arguments that are JSON are laid out. Those of a stream that was cut are shown as they came. */
function laidOut(value: Json, scrub: Scrubber): string {
  const json = typeof value === 'string' ? (parseJson(value) ?? value) : value;
  if (typeof json === 'string') return scrub.text(json);
  const clean = scrub.json(json);
  const line = JSON.stringify(clean) ?? '';
  return line.length <= 80 ? line : JSON.stringify(clean, null, 2);
}

/** The messages of a request, in order. Each result is named for the call that it answers. */
export function transcriptOf(messages: Message[], scrub: Scrubber): Saying[] {
  const calls = new Map<string, string>();
  function read(part: Part): Omit<Saying, 'role'> {
    const { kind } = part;
    if (kind === 'call') {
      const tool = scrub.text(part.name);
      calls.set(part.id, tool);
      return { kind, tool, text: laidOut(part.args, scrub) };
    }
    if (kind === 'result') return { kind, tool: calls.get(part.id), failed: part.failed, text: scrub.text(part.text) };
    if (kind === 'attachment') return { kind, text: `${part.image ? 'image' : 'file'}: ${scrub.line(part.data, 80)}` };
    return { kind, text: kind === 'other' ? laidOut(part.value, scrub) : scrub.text(part.text) };
  }
  return messages.flatMap(({ role, parts }) => parts.map((part) => ({ role, ...read(part) })));
}

/** A reply, with one saying for each block. */
export function sayingsOf(blocks: Block[], scrub: Scrubber): Saying[] {
  return blocks.map(({ tool, args, text, refusal, reasoning, choice }): Saying => {
    if (tool !== undefined || args !== undefined)
      return { role: 'model', kind: 'call', choice, tool: scrub.text(tool ?? ''), text: laidOut(args ?? '', scrub) };
    const kind = text !== undefined ? 'text' : refusal !== undefined ? 'refusal' : 'reasoning';
    return { role: 'model', kind, choice, text: scrub.text(text ?? refusal ?? reasoning ?? '') };
  });
}
