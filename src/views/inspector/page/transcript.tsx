import type { VNode } from 'preact';
import type { Saying } from '../../transcript.js';
import { Folded, Paged } from './parts.js';

function labelOf({ role, kind, failed }: Saying): string {
  if (kind === 'text') return role;
  if (kind === 'result') return failed ? 'tool error' : 'tool result';
  return kind === 'call' ? 'tool call' : kind;
}

/** Things said, each beside who said it. Of a long conversation the latest come first into view. */
export function Transcript({ sayings, most }: { sayings: Saying[]; most?: number }): VNode {
  return (
    <div class="transcript">
      <Paged items={sayings} noun="messages" size={30} latest>
        {(saying, index) => (
          <div key={index} class={`saying by-${saying.role} is-${saying.kind}${saying.failed ? ' failed' : ''}`}>
            <span class="who">
              {labelOf(saying)}
              {saying.choice !== undefined && <div class="dim">choice {saying.choice + 1}</div>}
            </span>
            <div class="said">
              {saying.tool && <b class="mono">{saying.tool}</b>}
              <Folded
                text={saying.text || (saying.kind === 'reasoning' ? '(not readable)' : '')}
                most={most ?? (saying.role === 'system' ? 360 : 900)}
                mono={['call', 'result', 'other', 'attachment'].includes(saying.kind)}
              />
            </div>
          </div>
        )}
      </Paged>
    </div>
  );
}
