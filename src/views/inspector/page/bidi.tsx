import type { ComponentChildren } from 'preact';

// Text in Arabic or Hebrew is laid out by the direction of what surrounds it, and the page runs from left to right. So
// each line, and each quotation in a line, is given the direction of most of its own words.

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
const QUOTED = /"(?:[^"\\\n]|\\.)*"/g;

/** The direction of most of a text's words, leaving out what it quotes. */
export function directionOf(text: string): 'ltr' | 'rtl' {
  if (!RIGHT_TO_LEFT.test(text)) return 'ltr';
  const words =
    text
      .slice(0, 2000)
      .replace(QUOTED, '')
      .match(/[\p{L}\p{M}]+/gu) ?? [];
  const lead = 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length - words.length;
  return lead > 0 || (lead === 0 && RIGHT_TO_LEFT.test(words[0] ?? '')) ? 'rtl' : 'ltr';
}

/** A line whose quotations each keep their own direction. */
export function withQuotations(line: string): ComponentChildren {
  if (!RIGHT_TO_LEFT.test(line)) return line;
  return line.split(new RegExp(`(${QUOTED.source})`)).map((piece, index) =>
    index % 2 === 0 ? (
      piece
    ) : (
      <>
        "<bdi dir={directionOf(piece.slice(1, -1))}>{piece.slice(1, -1)}</bdi>"
      </>
    ),
  );
}

/** Users' text of any length, with each line in its own direction. */
export function directed(text: string): ComponentChildren {
  if (!RIGHT_TO_LEFT.test(text)) return text;
  return text.split(/(?<=\n)/).map((line, index) => (
    <bdi key={index} class="paragraph" dir={directionOf(line)}>
      {withQuotations(line)}
    </bdi>
  ));
}
