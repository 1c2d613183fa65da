import { diffArrays } from 'diff';
import { count, oneLine, printable } from '../../base/text.js';
import type { CassetteChange, ExchangeChange, PartChange, Review, TokenChange } from '../../views/review.js';

// A review as text, for a terminal or for a comment in Markdown.

/** The unchanged lines that are shown on each side of a change, and in a long line the unchanged characters. */
const CONTEXT = { lines: 1, characters: 60 };

/** The most that is shown of one part. `--json` and `--html` have all of it. */
const MOST = { lines: 60, characters: 1000 };

/** Past this many differing lines, two texts are shown one after the other. */
const MOST_EDITS = 1000;

const clipped = (line: string): string =>
  line.length > MOST.characters ? `${line.slice(0, MOST.characters).toWellFormed()}…` : line;

/** Two versions of a line, without the far ends that they share. */
function aroundChange(was: string, is: string): string[] {
  let [start, end] = [0, 0];
  while (start < was.length && was[start] === is[start]) start++;
  while (end < Math.min(was.length, is.length) - start && was.at(-1 - end) === is.at(-1 - end)) end++;
  const [from, to] = [start, end].map((same) => (same > 2 * CONTEXT.characters ? same - CONTEXT.characters : 0));
  return [was, is].map(
    (line) => `${from ? '…' : ''}${line.slice(from, line.length - (to ?? 0)).toWellFormed()}${to ? '…' : ''}`,
  );
}

/** The lines in which a part has changed, each after `-`, `+` or a space. */
function linesOf({ before, after }: PartChange): string[] {
  // A last line break is left out, unless only one of two texts has it.
  const showsBreak = before && after && before.endsWith('\n') !== after.endsWith('\n');
  const [was = [], is = []] = [before, after].map((text) =>
    text ? text.replace(/\n$/, showsBreak ? '⏎' : '').split('\n') : [],
  );
  const whole = [
    { value: was, removed: true, added: false },
    { value: is, removed: false, added: true },
  ];
  const runs = (was.length > 0 && is.length > 0 && diffArrays(was, is, { maxEditLength: MOST_EDITS })) || whole;
  for (const [at, run] of runs.entries()) {
    const next = runs[at + 1];
    if (!run.removed || !next?.added || next.value.length !== run.value.length) continue;
    for (const [nth, line] of run.value.entries())
      [run.value[nth] = '', next.value[nth] = ''] = aroundChange(line, next.value[nth] ?? '');
  }
  const lines = runs.flatMap(({ value, added, removed }, at) => {
    if (added || removed) return value.map((line) => `${added ? '+' : '-'} ${clipped(line)}`);
    const [head, tail] = [at > 0 ? CONTEXT.lines : 0, at < runs.length - 1 ? CONTEXT.lines : 0];
    const kept = value.length > head + tail + 1 ? value.toSpliced(head, value.length - head - tail, '…') : value;
    return kept.map((line) => `  ${oneLine(line, 2 * CONTEXT.characters)}`);
  });
  const shown =
    lines.length > MOST.lines ? [...lines.slice(0, MOST.lines), `  … ${lines.length - MOST.lines} more lines`] : lines;
  return shown.map((line) => printable(line.replace(/[\u2028\u2029]/g, ' ')));
}

function describeTokens({ before, after }: TokenChange): string[] {
  const side = (key: 'input' | 'output'): string =>
    [...new Set([before?.[key], after?.[key]])].filter((n) => n !== undefined).join(' → ');
  return before || after ? [`tokens: ${side('input')} in, ${side('output')} out`] : [];
}

/** An exchange as lines. Those of users' text start with `-`, `+` or a space, and the others with a letter. */
function describeExchange({ status, position, line, changes, tokens, fields }: ExchangeChange): string[] {
  const listed = (verb: string, paths: string[]): string[] =>
    paths.length > 0 ? [oneLine(`the provider ${verb}: ${paths.join(', ')}`, MOST.characters)] : [];
  return [
    [`${position}, ${status} (line ${line})`, ...describeTokens(tokens)].join(' · '),
    ...changes.flatMap((change) => [`${oneLine(change.part, 200)}:`, ...linesOf(change)]),
    ...listed('added', fields.added),
    ...listed('dropped', fields.dropped),
  ];
}

function describeTotals({ ref, cassettes, totals }: Review, quote = (text: string): string => text): string {
  const since = quote(oneLine(ref, 200));
  if (cassettes.length === 0) return `No cassette has changed since ${since}.`;
  const counts = (['changed', 'added', 'removed'] as const).map((status) => `${totals[status]} ${status}`);
  const exchanges = `${count(cassettes.length, 'cassette differs', 'cassettes differ')} from ${since}; exchanges: ${counts.join(', ')}`;
  return [exchanges, ...describeTokens(totals.tokens)].join('; ');
}

const statusOf = ({ status, from }: CassetteChange, quote = (text: string): string => text): string =>
  from === undefined ? status : `renamed from ${quote(oneLine(from, 300))}`;

/** Gives some text a style, where the terminal has them. */
export type Paint = (style: 'bold' | 'red' | 'green' | 'cyan', text: string) => string;

/** A review for a terminal. */
export function describeReview(review: Review, paint: Paint): string {
  const painted = (line: string, at: number): string => {
    if (at === 0) return `    ${paint('cyan', line)}`;
    return `      ${line.startsWith('+ ') ? paint('green', line) : line.startsWith('- ') ? paint('red', line) : line}`;
  };
  const sections = review.cassettes.map((cassette) =>
    [
      paint('bold', `${oneLine(cassette.file, 300)}: ${statusOf(cassette)}`),
      ...(cassette.problem ? [`  cannot be compared: ${oneLine(cassette.problem, 600)}`] : []),
      ...cassette.conversations.flatMap(({ title, exchanges }) => [
        `  ${paint('bold', title)}`,
        ...exchanges.flatMap((exchange) => describeExchange(exchange).map(painted)),
      ]),
    ].join('\n'),
  );
  return [...sections, describeTotals(review)].join('\n\n');
}

/** A run of backticks that nothing in a text can close. */
const ticksFor = (text: string, least: number): string =>
  '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));

const code = (text: string): string =>
  text.includes('`') ? `${ticksFor(text, 1)} ${text} ${ticksFor(text, 1)}` : `\`${text}\``;

/** GitHub refuses a comment of more than 65,536 characters. */
const LONGEST_COMMENT = 60_000;

/** A review in Markdown. All of the users' text is in code, so none of it becomes a link, a mention or HTML. */
export function markdownOf(review: Review): string {
  const blocks = review.cassettes.flatMap((cassette) => [
    `### ${code(oneLine(cassette.file, 300))}: ${statusOf(cassette, code)}`,
    ...(cassette.problem ? [`It cannot be compared: ${code(oneLine(cassette.problem, 600))}`] : []),
    ...cassette.conversations.flatMap(({ title, exchanges }) =>
      exchanges.map((exchange, at) => {
        const text = describeExchange(exchange).join('\n');
        return `${at === 0 ? `${code(title)}\n\n` : ''}${ticksFor(text, 3)}diff\n${text}\n${ticksFor(text, 3)}`;
      }),
    ),
  ]);
  let length = 0;
  const fitting = blocks.filter((block) => {
    length += block.length + 2;
    return length <= LONGEST_COMMENT;
  });
  const rest =
    fitting.length < blocks.length ? ['The rest is too long for a comment. `mockllm diff --html` has all of it.'] : [];
  return ['## Cassettes', describeTotals(review, code), ...fitting, ...rest].join('\n\n');
}
