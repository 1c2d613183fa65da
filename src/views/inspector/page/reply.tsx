import type { VNode } from 'preact';
import type { Saying } from '../../transcript.js';
import type { Delivery, DetailPath } from '../model.js';
import { duration, laidOut } from './format.js';
import { useLoaded } from './hooks.js';
import { Callout, Code } from './parts.js';
import { Transcript } from './transcript.js';

/** What the model said aloud. It is loaded once the reply has ended. */
export function Speech({ of, delivery: { audio, ending } }: { of: DetailPath; delivery: Delivery }): VNode | null {
  const { value, error } = useLoaded(audio && ending !== 'started' ? `${of}/audio` : undefined, `${audio}`);
  if (!audio) return null;
  const length = `${duration(1000 * audio)} of audio`;
  if (!value) return <p class="facts">{[length, error].filter(Boolean).join('. ')}</p>;
  // biome-ignore lint/a11y/useMediaCaption: its transcript is beside it
  return <audio controls aria-label={length} src={`data:audio/wav;base64,${value.wav}`} />;
}

/** A reply brings the transcript of the user's speech, which is shown with the request. */
export const isHeard = ({ kind }: Saying): boolean => kind === 'heard';

interface ReplyProps {
  reply: Saying[];
  delivery?: Delivery;
  error?: string;
  body?: string;
}

/** What was answered: what the model said, any error, and where it said nothing, the body itself. */
export function Reply({ reply, delivery, error = delivery?.error, body }: ReplyProps): VNode {
  const { status = 200, frames = [], sent = 0, audio } = delivery ?? {};
  const raw = frames.slice(0, sent).map((frame) => frame.raw);
  const isSaid = reply.length > 0 || audio !== undefined;
  const text = isSaid ? '' : (body ?? raw.join('')).trim();
  const failure = status >= 400 ? [`Status ${status}`, error].filter(Boolean).join(': ') : error;
  return (
    <>
      <Transcript sayings={reply.filter((saying) => !isHeard(saying))} most={6000} />
      <Callout tone="error" text={failure} />
      {text && <Code what="the body" text={laidOut(text)} />}
      {!isSaid && !text && !failure && <p class="facts">The server sent no content.</p>}
    </>
  );
}
