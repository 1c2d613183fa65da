import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { firstOf } from '../../../base/graphemes.js';
import type { Delivery, TimedFrame } from '../model.js';
import { counted, duration, number } from './format.js';
import { Figures, Folded, Paged, Section } from './parts.js';

const ENDINGS: Record<Delivery['ending'], string> = {
  started: 'Still going',
  finished: 'Finished',
  dropped: 'Dropped',
  aborted: 'Aborted by the client',
  early: 'Ended without its terminal event',
  error: 'Ended with an error event',
  unknown: 'Last heard of',
};

const firstTokenOf = ({ frames, later }: Delivery): number | undefined =>
  [...frames, ...later].find(({ adds }) => adds)?.at;

/** How a response ended, in a few words. */
export function endingOf(delivery: Delivery): string {
  const { ending, status, sent, deltas, endedAt } = delivery;
  const progress = deltas > 0 ? counted(deltas, 'delta') : counted(sent, 'frame');
  return `${ENDINGS[ending]} ${status === undefined ? 'before the headers' : `after ${progress}`}, at ${duration(endedAt)}`;
}

const kindOf = ({ adds }: TimedFrame, { reply }: Delivery): string =>
  (adds && reply[adds[0]?.[0] ?? 0]?.kind) ?? 'other';

const LANES = {
  reasoning: 'Reasoning',
  text: 'Text',
  refusal: 'Refusal',
  call: 'Tool calls',
  result: 'Results',
  message: 'Messages',
  other: 'Other frames',
};

/** The frames on a time axis, one lane for each kind. `now` draws the position of a playback. */
export function Chart({ delivery, now }: { delivery: Delivery; now?: number }): VNode {
  const { endedAt, ending, stalls } = delivery;
  const percent = (ms: number): number => Math.round((1000 * ms) / Math.max(endedAt, 1)) / 10;
  const firstToken = firstTokenOf(delivery);
  const mark = (ms: number, label: string, more: string): VNode => (
    <div class={`mark ${more}${percent(ms) > 70 ? ' before' : ''}`} style={{ left: `${percent(ms)}%` }}>
      <span>{label}</span>
    </div>
  );
  const lanes = useMemo(
    () =>
      Object.entries(LANES).flatMap(([kind, name]) => {
        const places = [...delivery.frames, ...delivery.later].flatMap((frame) =>
          frame.at !== undefined && kindOf(frame, delivery) === kind ? percent(frame.at) : [],
        );
        return places.length > 0 ? { kind, name, path: [...new Set(places)].map((x) => `M${x} 0v1`).join('') } : [];
      }),
    [delivery],
  );
  return (
    <div class="chart" role="img" aria-label={`Timeline. ${endingOf(delivery)}`}>
      <div class="plot">
        {stalls.slice(-50).map(({ from, to }) => (
          <div key={from} class="stall" style={{ left: `${percent(from)}%`, width: `${percent(to - from)}%` }}>
            {percent(to - from) > 14 && <span>stall {duration(to - from)}</span>}
          </div>
        ))}
        {lanes.map(({ kind, name, path }) => (
          <div key={kind} class={`lane is-${kind}`}>
            <span>{name}</span>
            <svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true">
              <path d={path} />
            </svg>
          </div>
        ))}
        {firstToken !== undefined && mark(firstToken, `first token ${duration(firstToken)}`, 'first')}
        {mark(endedAt, `${ending === 'started' ? 'now' : ending} ${duration(endedAt)}`, `end tone-${ending}`)}
        {now !== undefined && mark(now, '', 'now')}
      </div>
    </div>
  );
}

/** The frames in order, as what each adds to the reply or, with `raw`, as they were sent. */
export function Frames({ delivery, raw }: { delivery: Delivery; raw?: boolean }): VNode {
  const { frames, sent, total, ending } = delivery;
  const stalls = new Map(delivery.stalls.map(({ before, from, to }) => [before, to - from]));
  const stall = (index: number): VNode | false =>
    stalls.has(index) && <div class="event tone-drift">Stalled for {duration(stalls.get(index) ?? 0)}</div>;
  return (
    <div class="frames">
      <Paged items={frames.slice(0, sent)} noun="frames" size={100}>
        {(frame, index) => (
          <div key={index}>
            {stall(index)}
            <div class={`frame is-${kindOf(frame, delivery)}`}>
              <span class="dim">{index + 1}</span>
              <span class="dim">{duration(frame.at ?? 0)}</span>
              {raw ? (
                <Folded text={frame.raw.trimEnd()} mono />
              ) : (
                <span class="grow mono">{frame.adds?.map(([, text]) => text).join('') ?? firstOf(frame.raw, 200)}</span>
              )}
            </div>
          </div>
        )}
      </Paged>
      {sent > frames.length && <div class="event">{counted(sent - frames.length, 'later frame')} not shown</div>}
      {stall(sent)}
      <div class={`event tone-${ending}`}>
        {endingOf(delivery)}
        {total > sent && `; ${counted(total - sent, 'frame')} not sent`}
      </div>
    </div>
  );
}

/** When each frame was sent, where the stream stalled, and how it ended. */
export function Timeline({ delivery, speed }: { delivery: Delivery; speed: number | null }): VNode {
  const firstToken = firstTokenOf(delivery);
  const stalls = delivery.stalls.map(({ from, to }) => to - from);
  const { sent, total, ending, endedAt } = delivery;
  return (
    <>
      <Figures
        figures={{
          'First token': firstToken === undefined ? undefined : duration(firstToken),
          Deltas: delivery.deltas,
          'Frames sent': total > sent ? `${number(sent)} of ${number(total)}` : number(sent),
          'Longest stall': stalls.length > 0 ? duration(Math.max(...stalls)) : undefined,
          [ENDINGS[ending]]: duration(endedAt),
        }}
      />
      <Chart delivery={delivery} />
      {speed !== 1 && (
        <p class="facts">
          These are the times at <code>--speed {speed ?? 'max'}</code>. Open the recording to play it at its own pace.
        </p>
      )}
      <Section title="Frames">
        <Frames delivery={delivery} />
      </Section>
    </>
  );
}
