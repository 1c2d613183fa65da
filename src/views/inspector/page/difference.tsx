import type { VNode } from 'preact';
import type { Diagnosis, ExchangeDetail } from '../model.js';
import { withQuotations } from './bidi.js';
import { Changes } from './changes.js';
import { counted } from './format.js';
import { Code, Folded, Section } from './parts.js';

const WAYS_OUT = [
  ['accept', 'If you changed this on purpose, accept it'],
  ['learn', 'If it varies by itself, learn it'],
  ['missing', 'If it needs a new answer, record it'],
] as const;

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
          <div key={reason}>{withQuotations(reason)}</div>
        ))}
      </div>
      <Changes aspects={changed} headings={[missed ? 'Nearest recording' : 'Recording', 'This request']} />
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
