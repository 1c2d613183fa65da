import { type ChangeObject, diffLines, diffWordsWithSpace } from 'diff';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Aspect, Diagnosis, ExchangeDetail } from '../model.js';
import { counted } from './format.js';
import { Code, Folded, Section } from './parts.js';

/** How many characters of unchanged text are shown on each side of a change. */
const CONTEXT = 120;

const WAYS_OUT = [
  ['accept', 'If you changed this on purpose, accept it'],
  ['learn', 'If it varies by itself, learn it'],
  ['missing', 'If it needs a new answer, record it'],
] as const;

type Change = Pick<ChangeObject<string>, 'value'> & { added?: boolean; removed?: boolean };

/** Word by word where that is quick, else line by line, else as two wholly different texts. */
function changesOf({ recorded, live }: Aspect): Change[] {
  const bounds = { maxEditLength: 400 };
  return (
    diffWordsWithSpace(recorded, live, bounds) ??
    diffLines(recorded, live, bounds) ?? [
      { value: recorded, removed: true },
      { value: live, added: true },
    ]
  );
}

function Side({ changes, of, whole }: { changes: Change[]; of: 'added' | 'removed'; whole: boolean }): VNode {
  const Mark = of === 'added' ? 'ins' : 'del';
  return (
    <td class="text mono">
      {changes.map((change, index) => {
        const { value } = change;
        const same = !change.added && !change.removed;
        const most = same ? CONTEXT : 5 * CONTEXT;
        const text =
          whole || value.length <= 3 * most
            ? value
            : [
                same && index === 0 ? '' : value.slice(0, most),
                <span key="gap" class="gap">
                  ⋯
                </span>,
                same && index === changes.length - 1 ? '' : value.slice(-most),
              ];
        return same ? text : change[of] && <Mark key={index}>{text}</Mark>;
      })}
    </td>
  );
}

function Changed({ aspect }: { aspect: Aspect }): VNode {
  const changes = useMemo(() => changesOf(aspect), [aspect.recorded, aspect.live]);
  const [whole, setWhole] = useState(false);
  return (
    <tr>
      <th scope="row">
        {aspect.name}
        {changes.some(({ value }) => value.length > 3 * CONTEXT) && (
          <button type="button" class="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
            {whole ? 'Show less' : 'Show all'}
          </button>
        )}
      </th>
      <Side changes={changes} of="removed" whole={whole} />
      <Side changes={changes} of="added" whole={whole} />
    </tr>
  );
}

/** The recorded per-run values that were replaced, in the reply, by those of this run. */
export function Rebindings({ rebindings }: Pick<ExchangeDetail, 'rebindings'>): VNode | null {
  if (rebindings.length === 0) return null;
  return (
    <Section title="Rebound in the reply">
      <table>
        <tbody>
          {rebindings.map(({ kind, from, to }) => (
            <tr key={from}>
              <th scope="row">{kind}</th>
              <td class="text mono">{from}</td>
              <td class="text mono">→ {to}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}

/** A miss or a drift: the request beside the recording, and the fix. */
export function Difference({ diagnosis, detail }: { diagnosis: Diagnosis; detail: ExchangeDetail }): VNode {
  const { reasons, aspects, commands, yaml } = diagnosis;
  const missed = detail.row.source === 'miss';
  const changed = aspects.filter(({ recorded, live }) => recorded !== live);
  const same = aspects.filter(({ recorded, live }) => recorded === live);
  return (
    <>
      <div class={`callout tone-${missed ? 'miss' : 'drift'}`}>
        <b>{missed ? 'This request was not answered.' : 'It was answered, but has changed since it was recorded.'}</b>
        {reasons.map((reason) => (
          <div key={reason}>{reason}</div>
        ))}
      </div>
      {changed.length > 0 && (
        <table class="difference">
          <thead>
            <tr>
              <td />
              <th scope="col">{missed ? 'Nearest recording' : 'Recording'}</th>
              <th scope="col">This request</th>
            </tr>
          </thead>
          <tbody>
            {changed.map((aspect) => (
              <Changed key={aspect.name} aspect={aspect} />
            ))}
          </tbody>
        </table>
      )}
      {same.length > 0 && (
        <details>
          <summary>{counted(same.length, 'other part')} unchanged</summary>
          <table>
            <tbody>
              {same.map(({ name, live }) => (
                <tr key={name}>
                  <th scope="row">{name}</th>
                  <td>
                    <Folded text={live} most={360} mono />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </details>
      )}
      <Rebindings rebindings={detail.rebindings} />
      {WAYS_OUT.map(
        ([way, title]) =>
          commands[way] && (
            <Section key={way} title={title}>
              <Code what={`the --${way} command`} text={commands[way]} />
            </Section>
          ),
      )}
      {yaml && (
        <Section title="Or add this to a cassette">
          <Code what="the YAML" text={yaml.trimEnd()} />
        </Section>
      )}
    </>
  );
}
