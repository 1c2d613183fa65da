import type { VNode } from 'preact';
import type { Saying } from '../../transcript.js';
import type { Delivery } from '../model.js';
import { laidOut } from './format.js';
import { Callout, Code } from './parts.js';
import { Transcript } from './transcript.js';

interface ReplyProps {
  reply: Saying[];
  delivery?: Delivery;
  error?: string;
  body?: string;
}

/** What was answered: what the model said, any error, and where it said nothing, the body itself. */
export function Reply({ reply, delivery, error = delivery?.error, body }: ReplyProps): VNode {
  const { status = 200, frames = [], sent = 0 } = delivery ?? {};
  const raw = frames.slice(0, sent).map((frame) => frame.raw);
  const text = reply.length > 0 ? '' : (body ?? raw.join('')).trim();
  const failure = status >= 400 ? [`Status ${status}`, error].filter(Boolean).join(': ') : error;
  return (
    <>
      <Transcript sayings={reply} most={6000} />
      <Callout tone="error" text={failure} />
      {text && <Code what="the body" text={laidOut(text)} />}
      {reply.length === 0 && !text && !failure && <p class="facts">It is empty.</p>}
    </>
  );
}
