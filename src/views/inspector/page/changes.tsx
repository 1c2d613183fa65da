import { diffArrays } from 'diff';
import type { ComponentChildren, VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { firstOf, lastOf } from '../../../base/graphemes.js';
import type { Aspect } from '../model.js';
import { directionOf } from './bidi.js';
import { laidOut } from './format.js';

/** How many characters of unchanged text are shown on each side of a change. */
const CONTEXT = 120;

/** A word, in a script that puts spaces between them; white space; or any other character, with all that joins it. */
const WORD =
  /(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}_]\p{M}*)+|\n|[^\S\n]+|\p{RI}{2}|.(?:[\p{M}\p{EMod}\u{e0020}-\u{e007f}]|\u200d.)*/gsu;
const LINE = /[^\n]*\n|[^\n]+/g;

/** Control characters, and those that reverse the text after them. */
const HIDDEN = /(?![\n\t]|\r\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** A text with those as their escapes, so that it reads as it is stored. */
const revealed = (text: string): string =>
  text.replace(HIDDEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

interface Change {
  value: string;
  added?: boolean;
  removed?: boolean;
}

/** Word by word where that is quick, else line by line, else as two wholly different texts. */
function changesOf(before: string, after: string): Change[] {
  for (const unit of [WORD, LINE]) {
    const changes = diffArrays(before.match(unit) ?? [], after.match(unit) ?? [], { maxEditLength: 400 });
    if (changes) return changes.map((change) => ({ ...change, value: change.value.join('') }));
  }
  return [
    { value: before, removed: true },
    { value: after, added: true },
  ];
}

const contextOf = ({ added, removed }: Change): number => (added || removed ? 5 * CONTEXT : CONTEXT);
const isLong = (change: Change): boolean => change.value.length > 3 * contextOf(change);

/** A long piece without its middle. Unchanged text at either end of the whole keeps only what is next to a change. */
function shortened(change: Change, changes: Change[]): ComponentChildren {
  const isSame = !change.added && !change.removed;
  return [
    isSame && change === changes[0] ? '' : firstOf(change.value, contextOf(change)),
    <span key="gap" class="gap">
      ⋯
    </span>,
    isSame && change === changes.at(-1) ? '' : lastOf(change.value, contextOf(change)),
  ];
}

interface SideProps {
  changes: Change[];
  of: 'added' | 'removed';
  whole: boolean;
  heading: string;
}

function Side({ changes, of, whole, heading }: SideProps): VNode {
  const Mark = of === 'added' ? 'ins' : 'del';
  const own = changes.filter((change) => change[of] || !(change.added || change.removed));
  const text = own.map(({ value }) => value).join('');
  return (
    <td class={text ? of : 'absent'} data-heading={heading}>
      <div class="text mono" dir={directionOf(text)}>
        {own.map((change, index) => {
          const shown = whole || !isLong(change) ? change.value : shortened(change, changes);
          if (!change[of]) return shown;
          // A line break alone has no width to mark.
          return <Mark key={index}>{/^\n+$/.test(change.value) ? change.value.replaceAll('\n', '⏎\n') : shown}</Mark>;
        })}
        {!text && <span class="dim">Nothing</span>}
      </div>
    </td>
  );
}

type Headings = [before: string, after: string];

function Changed({ aspect: { name, recorded, live, note }, headings }: { aspect: Aspect; headings: Headings }): VNode {
  const changes = useMemo(() => changesOf(revealed(laidOut(recorded)), revealed(laidOut(live))), [recorded, live]);
  const [whole, setWhole] = useState(false);
  return (
    <>
      <tr>
        <th scope="row">
          {name.charAt(0).toUpperCase() + name.slice(1)}
          {changes.some(isLong) && (
            <button type="button" class="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
              {whole ? 'Show less' : 'Show all'}
            </button>
          )}
        </th>
        <Side changes={changes} of="removed" whole={whole} heading={headings[0]} />
        <Side changes={changes} of="added" whole={whole} heading={headings[1]} />
      </tr>
      {note && (
        <tr>
          <td colSpan={3} class="facts">
            {note}
          </td>
        </tr>
      )}
    </>
  );
}

/** Texts as they were and as they are, with what changed marked: side by side or, with little room, one over the other. */
export function Changes({ aspects, headings }: { aspects: Aspect[]; headings: Headings }): VNode | null {
  if (aspects.length === 0) return null;
  return (
    <div class="changes">
      <table class="difference">
        <thead>
          <tr>
            <td />
            <th scope="col">{headings[0]}</th>
            <th scope="col">{headings[1]}</th>
          </tr>
        </thead>
        <tbody>
          {aspects.map((aspect, index) => (
            <Changed key={index} aspect={aspect} headings={headings} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
