import { canonical, type Json, sameJson } from '../base/json.js';
import { oneLine } from '../base/text.js';
import { requiresFormat } from '../protocols/output-format.js';
import { mask } from '../request/masks.js';
import type { ModelInput } from '../request/model-input.js';
import { REDACTED, type Redactor } from '../secrets/redactor.js';
import { sizeOf } from './aligned.js';
import type { Aligner } from './aligner.js';
import { type Difference, firstDifference } from './differences.js';

// Compares what a request holds besides its messages: the system prompt, the tools, the model and the parameters.

/** The two requests, and what gathers their differences. */
export interface Sides {
  recorded: ModelInput;
  live: ModelInput;
  aligner: Aligner;
  redactor: Redactor;
}

function note({ aligner }: Sides, difference: Omit<Difference, 'recorded' | 'live'>): void {
  const [recorded = '', live = ''] = difference.whole ?? [];
  aligner.differences.push({ recorded, live, ...difference });
}

/** The names of the tools on offer now, redacted if the recording's were. */
export function liveTools({ recorded, live, redactor }: Sides): string[] {
  return recorded.tools.some((name) => name.includes(REDACTED)) ? live.tools.map(redactor.text) : live.tools;
}

/** Whether either offers tools, and none is offered by both. */
export function toolsAreDisjoint(sides: Sides): boolean {
  const offered = liveTools(sides);
  return (
    offered.length + sides.recorded.tools.length > 0 && !sides.recorded.tools.some((name) => offered.includes(name))
  );
}

/** Whether two system prompts have too little in common to be one caller's. */
function areUnrelated(one: string, other: string, isMarked: boolean): boolean {
  const [fewer = new Set(), more = new Set()] = [one, other]
    .map((text) => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu)))
    .sort((a, b) => a.size - b.size);
  // A few words say little either way. Without a marker the change fails the run, so it is safe to serve it.
  return fewer.size > (isMarked ? 0 : 4) && [...fewer].filter((word) => more.has(word)).length < fewer.size / 2;
}

/** Compares the system prompts, and `withNotes` the later system messages. Gives whether the prompts differ. */
export function compareSystem(sides: Sides, withNotes: boolean): boolean {
  const { recorded, live, aligner } = sides;
  const { system: was } = recorded;
  const { system: is = '' } = live;
  const isMarked = (): boolean => live.run.markers.length > 0;
  if (was === undefined) {
    const summary =
      'it cannot be compared, since the cassette has lost its text (the exchange that held it was removed)';
    note(sides, { kind: 'instructions', outcome: 'miss', part: 'system prompt', summary, foreign: true });
    return true;
  }
  const notesBefore = withNotes ? recorded.sorted.notes.join('\n') : '';
  const notes = withNotes ? live.sorted.notes.join('\n') : '';
  if (was === is && notesBefore === notes) return false;
  // Apps put data there, and an edit cannot be told from it. A marker says that position is enough.
  const part = {
    kind: 'instructions',
    outcome: isMarked() ? 'drift' : 'fails',
    part: 'system prompt',
    source: 'data',
  } as const;
  const before = aligner.differences.length;
  aligner.text(was, is, part);
  const change = aligner.differences.slice(before).find(({ kind }) => kind === 'instructions');
  aligner.text(notesBefore, notes, { ...part, part: 'system prompt, in a later message' });
  if (!change) return false;
  const disjoint = toolsAreDisjoint(sides);
  const hasNoTools = recorded.tools.length + live.tools.length === 0;
  if (disjoint || (hasNoTools && areUnrelated(mask(was, recorded.run), mask(is, live.run), isMarked()))) {
    const tools = disjoint
      ? ` and tools (recorded [${recorded.tools.join(', ')}], now [${liveTools(sides).join(', ')}])`
      : '';
    const summary = `the system prompt (${firstDifference(change.recorded, change.live)})${tools}`;
    Object.assign(change, { outcome: 'miss', part: 'it has another caller', summary, foreign: true });
  } else if (!is.trim())
    Object.assign(change, { outcome: 'miss', summary: `it is gone; ${firstDifference(change.recorded, '')}` });
  return true;
}

/** Compares the names of the tools on offer. Gives whether they are the same. `called` are those that the reply calls. */
export function compareToolNames(sides: Sides, called: () => string[]): boolean {
  const { tools: was } = sides.recorded;
  if (sameJson(was, sides.live.tools)) return true;
  const is = liveTools(sides);
  const [added, withdrawn] = [is.filter((name) => !was.includes(name)), was.filter((name) => !is.includes(name))];
  const whole = [was, is].map((names) => names.toSorted().join('\n')) as [string, string];
  const needed = called().find((name) => withdrawn.includes(name));
  const summary = [...added.map((name) => `+${name}`), ...withdrawn.map((name) => `-${name}`)].join(', ');
  if (needed)
    note(sides, {
      kind: 'tools',
      outcome: 'miss',
      part: 'tools',
      whole,
      foreign: true,
      summary: `its reply calls ${needed}, which this request does not offer`,
    });
  else if (is.length === 0)
    note(sides, { kind: 'instructions', outcome: 'miss', part: 'tools', whole, summary: `they are gone (${summary})` });
  else if (summary) note(sides, { kind: 'tools', outcome: 'drift', part: 'tools', whole, summary });
  return !summary;
}

/** Compares the tools' definitions, in any order. Only those of the same names are `reported`; all give their pairs. */
export function compareDefinitions(sides: Sides, reported: boolean): void {
  const { recorded, live, aligner } = sides;
  if (sameJson(recorded.definitions, live.definitions)) return;
  const { changes } = aligner.alignJson(recorded.definitions, live.definitions);
  for (const change of changes) aligner.changes.push(change);
  if (!reported || !changes[0]) return;
  const whole = [recorded, live].map(({ definitions }) => JSON.stringify(definitions, null, 1)) as [string, string];
  const summary = `a definition changed: ${firstDifference(changes[0].recorded, changes[0].live)}`;
  note(sides, { kind: 'tools', outcome: 'drift', part: 'tools', summary, whole, size: sizeOf(changes) });
}

export function compareModel(sides: Sides): void {
  const [was, is = ''] = [sides.recorded.model, sides.live.model];
  if (was === undefined || was === is || sides.aligner.align(was, is, { source: 'words' }).changes.length === 0) return;
  note(sides, { kind: 'model', outcome: 'drift', part: 'model', summary: `${was} → ${is}`, whole: [was, is] });
}

/** Compares the parameters. `isSame` may vouch for one that was stored as a digest. */
export function compareParams(sides: Sides, isSame?: (name: string) => boolean): void {
  const {
    recorded: { params: was },
    live: { params: is },
    aligner,
    redactor,
  } = sides;
  if (sameJson(was, is)) return;
  const show = (value: Json): string => oneLine(redactor.text(canonical(value ?? undefined)) || 'unset', 40);
  const changed = [...new Set([...Object.keys(was), ...Object.keys(is)])].filter((name) => {
    if (sameJson(was[name], is[name]) || isSame?.(name)) return false;
    const { changes } = aligner.alignJson({ [name]: was[name] }, { [name]: is[name] });
    // A reply may quote a document that is passed as a parameter, but it has a setting's number or word only by chance.
    for (const { recorded, live } of changes) if (recorded.includes(' ')) aligner.changes.push({ recorded, live });
    return changes.length > 0;
  });
  if (changed.length === 0) return;
  const summary = changed.map((name) => `${name} ${show(was[name])} → ${show(is[name])}`).join(', ');
  const whole = [was, is].map((params) => changed.map((name) => `${name}: ${canonical(params[name])}`).join('\n')) as [
    string,
    string,
  ];
  const isGone = requiresFormat(was) && !requiresFormat(is);
  if (isGone)
    note(sides, { kind: 'instructions', outcome: 'miss', part: 'the required output format is gone', summary, whole });
  // Cohere takes retrieved pages there, which apps of other APIs put in the system prompt.
  else if (changed.includes('documents') && sides.live.run.markers.length === 0)
    note(sides, { kind: 'instructions', outcome: 'fails', part: 'documents', summary, whole });
  else note(sides, { kind: 'parameters', outcome: 'drift', part: 'parameters', summary, whole, size: changed.length });
}
