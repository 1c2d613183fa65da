import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Saying } from '../../transcript.js';
import type { Delivery, RecordingDetail } from '../model.js';
import { duration } from './format.js';
import { useKeys, useLoaded } from './hooks.js';
import { Badge, Callout, Code, Copy, Facts, Section, Tabs } from './parts.js';
import { Chart, Timeline } from './timeline.js';
import { Transcript } from './transcript.js';

/** What a client had of the reply at a moment. */
function replyAt({ frames, reply }: Delivery, now: number): Saying[] {
  const texts = new Map<number, string>();
  for (const { at = 0, adds = [] } of frames) {
    if (at > now) break;
    for (const [index, text] of adds) texts.set(index, (texts.get(index) ?? '') + text);
  }
  return reply.flatMap((saying, index) => (texts.has(index) ? { ...saying, text: texts.get(index) ?? '' } : []));
}

function Player({ delivery, reply }: { delivery: Delivery; reply: Saying[] }): VNode {
  const [now, setNow] = useState<number>();
  const playing = now !== undefined;
  const toggle = (): void => setNow(playing ? undefined : 0);
  useKeys({ p: toggle });
  useEffect(() => {
    if (!playing) return;
    const start = performance.now();
    let frame = requestAnimationFrame(function advance() {
      const elapsed = performance.now() - start;
      setNow(elapsed < delivery.endedAt ? elapsed : undefined);
      frame = requestAnimationFrame(advance);
    });
    return () => cancelAnimationFrame(frame);
  }, [playing]);
  return (
    <>
      <p class="facts">
        <button type="button" class="primary" onClick={toggle}>
          {playing ? 'Stop' : 'Play at recorded pace'}
        </button>{' '}
        {playing && `${duration(now)} of `}
        {duration(delivery.endedAt)}
      </p>
      <Chart delivery={delivery} now={now} />
      <Transcript sayings={playing ? replyAt(delivery, now) : reply} most={60_000} />
    </>
  );
}

function Conversation({ detail: { transcript, reply, delivery } }: { detail: RecordingDetail }): VNode {
  return (
    <>
      {transcript.length > 0 && (
        <Section title="What the model was shown">
          <Transcript sayings={transcript} />
        </Section>
      )}
      <Section title="Reply">
        {delivery ? <Player delivery={delivery} reply={reply} /> : <Transcript sayings={reply} most={6000} />}
        {reply.length === 0 && <p class="facts">It holds no text or tool call. The YAML shows what is sent.</p>}
      </Section>
    </>
  );
}

interface RecordingProps {
  id: number;
  title: string;
  unused: boolean;
  edition: string;
  tab?: string;
}

/** One exchange of a cassette. */
export function Recording({ id, title, unused, edition, tab }: RecordingProps): VNode | null {
  const { value: detail, error } = useLoaded(`recordings/${id}`, edition);
  if (!detail) return error ? <p class="empty">{error}</p> : null;
  const { place, facts, problem, delivery, yaml } = detail;
  const panels = {
    Transcript: <Conversation detail={detail} />,
    Timeline: delivery && <Timeline delivery={delivery} speed={1} />,
    YAML: <Code what="the YAML" text={yaml} />,
  };
  return (
    <article key={place}>
      <header class="heading">
        <h2>
          {unused && <Badge word="unused" />}
          <span class="grow">{title}</span>
        </h2>
        <Facts facts={facts} />
        <p class="facts">
          <code>{place}</code> <Copy text={place} what="the file and line" />
        </p>
        <Callout text={problem} />
      </header>
      {!problem && <Tabs panels={panels} chosen={tab} />}
    </article>
  );
}
