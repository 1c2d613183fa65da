// Context is what an agent adds to the user's messages inside a tag, such as `<system-reminder>`. It is not matched.
import type { Head, Message } from '../cassette/exchange.js';
import { isWords, messagesIn } from '../cassette/messages.js';
import type { MatchRules } from './rules.js';

type Context = { context: string };

/** Text without the context injected into it, which goes to `pieces`. */
export function stripContext(text: string, opening: RegExp, pieces: Pick<Context[], 'push'>): string {
  if (!text.includes('</')) return text.trim();
  const unclosed = new Set<string>();
  let said = '';
  let at = 0;
  for (const match of text.matchAll(opening)) {
    const closing = `</${match[1] ?? match[2]}>`;
    if (match.index < at || unclosed.has(closing)) continue;
    const end = text.indexOf(closing, match.index);
    if (end < 0) unclosed.add(closing);
    else {
      said += text.slice(at, match.index);
      at = end + closing.length;
      pieces.push({ context: text.slice(match.index, at) });
    }
  }
  return (said + text.slice(at)).trim();
}

/** A recording as it would be had `--context` named its tags when it was made. */
export function withContextApart<Stored extends Head>(stored: Stored, { ownContext }: MatchRules): Stored {
  const hasTag = (message: Message): boolean => isWords(message) && message.search(ownContext as RegExp) >= 0;
  if (!ownContext || !stored.wire || !messagesIn(stored).some(hasTag)) return stored;
  const apart = (message: Message): Message[] => {
    if (!isWords(message)) return [message];
    const context: Context[] = [];
    const said = stripContext(message, ownContext, context);
    return said ? [...context, said] : context;
  };
  const upToPrompt = messagesIn({ ...stored, later: [] }).flatMap(apart);
  const later = (stored.later ?? []).flatMap(apart);
  // If the prompt was all context, the user's message before it is the prompt.
  const at = stored.prompt === undefined ? -1 : upToPrompt.findLastIndex(isWords);
  const earlier = upToPrompt.slice(0, Math.max(0, at));
  return { ...stored, earlier, prompt: upToPrompt[at], later: [...upToPrompt.slice(at + 1), ...later] };
}
