import type { VNode } from 'preact';
import { groupBy } from '../../../base/lists.js';
import type { Saying } from '../../transcript.js';
import { Folded, Paged } from './parts.js';

function labelOf({ role, kind, failed }: Saying): string {
  if (kind === 'text') return role;
  if (kind === 'heard') return 'heard as';
  if (kind === 'result') return failed ? 'tool error' : 'tool result';
  if (kind === 'message') return failed ? 'error' : role === 'user' ? 'client' : 'server';
  if (kind === 'other') return role === 'model' ? 'item' : 'context';
  return kind === 'call' ? 'tool call' : kind;
}

/** What stands in for a saying that has no text. */
const WITHOUT_TEXT: Record<Saying['kind'], string> = {
  text: 'Only white space',
  refusal: 'No reason given',
  reasoning: 'Only the provider can read it',
  call: 'No arguments',
  result: 'Nothing returned',
  attachment: 'Empty',
  message: 'No content',
  heard: 'No words',
  other: 'Only the provider can read it',
};

/** Sayings in their order, but for each result, which comes straight after its call. */
function withResultsByCalls(sayings: Saying[]): Saying[] {
  // An attachment in a result follows it as a saying of its own.
  let place = 0;
  const byPlace = groupBy([...sayings.entries()], ([index, { kind, call }]) => {
    if (kind !== 'attachment' || sayings[place]?.kind !== 'call') place = call ?? index;
    return place;
  });
  return [...byPlace.values()].flat().map(([, saying]) => saying);
}

/** Things said, each beside who said it. Of a long conversation the latest come first into view. */
export function Transcript({ sayings, most }: { sayings: Saying[]; most?: number }): VNode {
  return (
    <div class="transcript">
      <Paged items={withResultsByCalls(sayings)} noun="messages" size={30} latest>
        {(saying, index) => (
          <div key={index} class={`saying by-${saying.role} is-${saying.kind}${saying.failed ? ' failed' : ''}`}>
            <span class="who">
              {labelOf(saying)}
              {saying.choice !== undefined && <div class="dim">choice {saying.choice + 1}</div>}
              {saying.hosted && <div class="dim">built in</div>}
            </span>
            <div class="said">
              {saying.name && <b class="mono">{saying.name}</b>}
              {saying.text.trim() ? (
                <Folded
                  text={saying.text}
                  most={
                    saying.kind === 'message' || saying.hosted ? 900 : (most ?? (saying.role === 'system' ? 360 : 900))
                  }
                  mono={['call', 'result', 'other', 'attachment', 'message'].includes(saying.kind)}
                />
              ) : (
                <div class="dim">{WITHOUT_TEXT[saying.kind]}</div>
              )}
            </div>
          </div>
        )}
      </Paged>
    </div>
  );
}
