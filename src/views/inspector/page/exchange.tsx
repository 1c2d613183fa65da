import type { VNode } from 'preact';
import type { Delivery, ExchangeDetail, Row, RunOverview } from '../model.js';
import { verdictsOf } from '../verdict.js';
import { Difference, Rebindings } from './difference.js';
import { cost, duration, number } from './format.js';
import { useLoaded } from './hooks.js';
import { Badge, Callout, Code, Copy, Excerpt, Facts, Folded, Section, Tabs } from './parts.js';
import { isHeard, Reply, Speech } from './reply.js';
import { hrefOf } from './route.js';
import { endingOf, Frames, Timeline } from './timeline.js';
import { Transcript } from './transcript.js';

const isAnswered = ({ source }: Row): boolean => source !== 'miss' && source !== 'refused';

function Conversation({ detail }: { detail: ExchangeDetail }): VNode {
  const { row, request, delivery, tools, rebindings } = detail;
  const shown = [...(request?.transcript ?? []), ...(delivery?.reply.filter(isHeard) ?? [])];
  return (
    <>
      {shown.length > 0 && (
        <Section title={row.turn === undefined ? 'Request' : 'Shown to the model'}>
          {tools.length > 0 && (
            <div class="facts">
              <Folded text={`Tools: ${tools.join(', ')}`} most={240} />
            </div>
          )}
          <Transcript sayings={shown} />
        </Section>
      )}
      <Section title="Reply">
        {delivery && <Speech of={`exchanges/${row.id}`} delivery={delivery} />}
        {delivery && isAnswered(row) && <Reply reply={delivery.reply} delivery={delivery} />}
        {!isAnswered(row) && <p class="facts">None: the client got an error that explains why.</p>}
        {!delivery && (
          <p class="facts">{row.state === 'started' ? 'It is shown once it has ended.' : 'None was kept.'}</p>
        )}
        {delivery && isAnswered(row) && (
          <Facts facts={[endingOf(delivery), delivery.finish && `finish: ${delivery.finish}`]} />
        )}
      </Section>
      <Rebindings rebindings={rebindings} />
    </>
  );
}

const headerText = (first: string, headers: Delivery['headers']): string =>
  [first, ...headers.map(([name, value]) => `${name}: ${value}`)].join('\n');

function RawRequest({ line, headers, body }: NonNullable<ExchangeDetail['request']>): VNode {
  const text = typeof body === 'string' ? body : JSON.stringify(body, null, 2);
  return (
    <>
      <Code what="the request headers" text={headerText(line, headers)} />
      {text && <Code what="the request body" text={text} />}
    </>
  );
}

function RawResponse({ delivery }: { delivery: Delivery }): VNode {
  return (
    <>
      {delivery.status !== undefined && (
        <Code what="the response headers" text={headerText(`${delivery.status}`, delivery.headers)} />
      )}
      <Frames delivery={delivery} raw />
    </>
  );
}

function Heading({ row, api, place, relation, recording, notes }: Partial<ExchangeDetail> & { row: Row }): VNode {
  const { usage = {} } = row;
  return (
    <header class="heading">
      <h2>
        {verdictsOf(row).map((word) => (
          <Badge key={word} word={word} />
        ))}
        <Excerpt text={row.title} />
      </h2>
      <Facts
        facts={[
          `#${row.id} at ${new Date(row.time).toLocaleTimeString('en-GB')}`,
          row.turn !== undefined && `turn ${row.turn} step ${row.step}`,
          api,
          row.model,
          verdictsOf(row).includes('scripted') && `from ${row.source}`,
          row.status !== undefined && `status ${row.status}`,
          row.latency !== undefined && duration(row.latency),
          usage.input !== undefined &&
            `${number(usage.input)} tokens in${usage.cached ? ` (${number(usage.cached)} cached)` : ''}`,
          usage.output !== undefined && `${number(usage.output)} out`,
          usage.cost !== undefined && `cost ${cost(usage.cost)}`,
        ]}
      />
      {place && (
        <p class="facts">
          {relation}{' '}
          {recording === undefined ? (
            <code>{place}</code>
          ) : (
            <a class="mono" href={hrefOf({ view: 'cassettes', id: recording })}>
              {place}
            </a>
          )}{' '}
          <Copy text={place} what="the file and line" />
        </p>
      )}
      <Callout tone={row.source === 'refused' ? 'refused' : 'passed'} text={notes?.join('\n')} />
    </header>
  );
}

/** An exchange that had not ended when the server fell silent. */
const asLost = ({ row, delivery, ...rest }: ExchangeDetail): ExchangeDetail => ({
  ...rest,
  row: { ...row, lost: true },
  delivery: delivery && { ...delivery, ending: 'unknown' },
});

/** One exchange. It opens on what explains it: the difference for a miss or drift, the timeline for a cut stream. */
export function Exchange({ row, run, tab }: { row: Row; run: RunOverview; tab?: string }): VNode {
  // A stream that is still going is read again each second.
  const tick = row.state === 'started' && !row.lost ? Math.floor(Date.now() / 1000) : run.edition;
  const { value, error } = useLoaded(`exchanges/${row.id}`, `${row.state} ${tick}`);
  if (!value) return <Heading row={row} notes={error ? [error] : []} />;
  const detail = row.lost && value.row.state === 'started' ? asLost(value) : value;
  const { diagnosis, delivery, request } = detail;
  const cut = detail.row.state === 'dropped' || detail.row.state === 'aborted' || detail.row.failure === 'early';
  const panels = {
    Difference: diagnosis && <Difference diagnosis={diagnosis} detail={detail} />,
    Transcript: detail.api ? <Conversation detail={detail} /> : undefined,
    Timeline:
      delivery && isAnswered(detail.row) ? (
        <Timeline delivery={delivery} speed={detail.row.source === 'recording' ? run.speed : 1} />
      ) : undefined,
    Request: request && <RawRequest {...request} />,
    Response: delivery && <RawResponse delivery={delivery} />,
  };
  const usual = diagnosis ? 'difference' : cut ? 'timeline' : detail.api ? 'transcript' : 'request';
  return (
    <article key={detail.row.id}>
      <Heading {...detail} />
      <Tabs panels={panels} chosen={tab ?? usual} />
    </article>
  );
}
