import type { VNode } from 'preact';
import type { CassetteChange, ConversationChange, ExchangeChange, Review, TokenChange } from '../../review.js';
import { Changes } from './changes.js';
import { counted, number } from './format.js';
import { Badge, Callout, Excerpt, Facts, Figures, Paged } from './parts.js';

/** A count of tokens, as it was and as it is if it has changed. */
function tokens({ before, after }: TokenChange, way: 'input' | 'output'): string | undefined {
  const counts = new Set([before, after].flatMap((side) => (side ? number(side[way]) : [])));
  return [...counts].join(' → ') || undefined;
}

function ExchangeChanges({ exchange, gitRef }: { exchange: ExchangeChange; gitRef: string }): VNode {
  const { status, position, line, changes, fields } = exchange;
  const [input, output] = [tokens(exchange.tokens, 'input'), tokens(exchange.tokens, 'output')];
  const aspects = changes.map(({ part, before, after }) => ({ name: part, recorded: before, live: after }));
  const listed = (verb: string, names: string[]): string | undefined =>
    names.length > 0 ? `The provider ${verb} ${names.join(', ')}` : undefined;
  return (
    <div class="reviewed">
      <div class="row">
        <Badge word={status} />
        <Facts facts={[position, `line ${line}`, input && `${input} tokens in`, output && `${output} out`]} />
      </div>
      <Changes aspects={aspects} headings={[gitRef, 'Now']} />
      <Callout tone="added" text={listed('added', fields.added)} />
      <Callout tone="removed" text={listed('dropped', fields.dropped)} />
    </div>
  );
}

function ConversationChanges({ conversation, gitRef }: { conversation: ConversationChange; gitRef: string }): VNode {
  return (
    <section>
      <h4 class="row">
        <Excerpt text={conversation.title} />
      </h4>
      <Paged items={conversation.exchanges} noun="exchanges" size={50}>
        {(exchange, index) => <ExchangeChanges key={index} exchange={exchange} gitRef={gitRef} />}
      </Paged>
    </section>
  );
}

function CassetteChanges({ cassette, gitRef }: { cassette: CassetteChange; gitRef: string }): VNode {
  const { file, status, from, problem, conversations } = cassette;
  return (
    <details class="file" open>
      <summary>
        <Badge word={status} /> <code>{from ? `${from} → ${file}` : file}</code>
      </summary>
      <Callout text={problem} />
      {conversations.length === 0 && !problem && <p class="facts">No exchange in it changed.</p>}
      <Paged items={conversations} noun="conversations" size={100}>
        {(conversation, index) => <ConversationChanges key={index} conversation={conversation} gitRef={gitRef} />}
      </Paged>
    </details>
  );
}

/** How the cassettes differ from a git ref, by file and conversation. */
export function ReviewView({ review: { ref, cassettes, totals } }: { review: Review }): VNode {
  if (cassettes.length === 0) return <h2>No cassette differs from {ref}</h2>;
  return (
    <>
      <h2>
        {counted(cassettes.length, 'cassette')} {cassettes.length === 1 ? 'differs' : 'differ'} from {ref}
      </h2>
      <Figures
        figures={{
          'Exchanges changed': totals.changed,
          Added: totals.added,
          Removed: totals.removed,
          'Their tokens in': tokens(totals.tokens, 'input'),
          'Their tokens out': tokens(totals.tokens, 'output'),
        }}
      />
      <Paged items={cassettes} noun="cassettes" size={100}>
        {(cassette) => <CassetteChanges key={cassette.file} cassette={cassette} gitRef={ref} />}
      </Paged>
    </>
  );
}
