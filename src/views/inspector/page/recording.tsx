import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { lastOf } from '../../../base/graphemes.js';
import type { Saying } from '../../transcript.js';
import type { Delivery, RecordingDetail } from '../model.js';
import { duration } from './format.js';
import { useKeys, useLoaded } from './hooks.js';
import { Badge, Callout, Code, Copy, Excerpt, Facts, Section, Tabs } from './parts.js';
import { isHeard, Reply, Speech } from './reply.js';
import { Chart, Timeline } from './timeline.js';
import { Transcript } from './transcript.js';

/** Of a longer text, playing shows the latest part. */
const LONGEST_PLAYED = 60_000;

/** What a client had of the reply at a moment. What no frame adds to appears with whatever follows it. */
function replyAt({ frames, later, reply }: Delivery, now: number): Saying[] {
  const texts: string[] = [];
  for (const { at = 0, adds = [] } of [...frames, ...later]) {
    if (at > now) break;
    for (const [index, text] of adds) texts[index] = (texts[index] ?? '') + text;
  }
  return reply.slice(0, texts.length).flatMap((saying, index) => {
    const text = texts[index] ?? (saying.hosted ? saying.text : undefined);
    return text === undefined ? [] : { ...saying, text: lastOf(text, LONGEST_PLAYED) };
  });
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
      {playing ? (
        <div class="playing">
          <Transcript sayings={replyAt(delivery, now)} most={Number.MAX_SAFE_INTEGER} />
        </div>
      ) : (
        <Reply reply={reply} delivery={delivery} />
      )}
    </>
  );
}

function Conversation({ id, detail }: { id: number; detail: RecordingDetail }): VNode {
  const { transcript, reply, delivery, error, body } = detail;
  return (
    <>
      {transcript.length > 0 && (
        <Section title="Request">
          <Transcript sayings={[...transcript, ...reply.filter(isHeard)]} />
        </Section>
      )}
      <Section title="Reply">
        {delivery && <Speech of={`recordings/${id}`} delivery={delivery} />}
        {delivery?.total ? (
          <Player delivery={delivery} reply={reply} />
        ) : (
          <Reply reply={reply} delivery={delivery} error={error} body={body} />
        )}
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
export function Recording({ id, title, unused, edition, tab }: RecordingProps): VNode {
  const { value: detail, error } = useLoaded(`recordings/${id}`, edition);
  if (!detail) return <p class="empty">{error}</p>;
  const { place, facts, problem, delivery, yaml } = detail;
  const panels = {
    Transcript: <Conversation id={id} detail={detail} />,
    Timeline: delivery && <Timeline delivery={delivery} speed={1} />,
    YAML: <Code what="the YAML" text={yaml} />,
  };
  return (
    <article key={place}>
      <header class="heading">
        <h2>
          {unused && <Badge word="unused" />}
          <Excerpt text={title} />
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
