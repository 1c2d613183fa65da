import { count, oneLine, printable } from '../base/text.js';
import { partsOfExplanation } from '../match/miss.js';
import type { Outline, Source, Summary } from './entry.js';

/** Where an exchange stands: its position, or its request line if it is no conversation. Either has an intercepted host. */
export function describePlace({ api, marker, turn, step, method, origin = '', path, mcp, aside }: Outline): string {
  const line = mcp ?? aside;
  if (line) return oneLine(line, 160);
  if (!api) return oneLine(`${method} ${origin}${path}`, 160);
  const host = origin && ` at ${origin.replace(/^\w+:\/\//, '')}`;
  return oneLine(`${marker ? `${marker} ` : ''}turn ${turn} step ${step}${host}`, 160);
}

/** A part of a line, with the gap before it. */
const column = (text: string | undefined): string => (text ? `  ${text}` : '');

/** An exchange on one line: what answered, the cassette, the position, the status and the time. */
export function describeOutline(outline: Outline): string {
  const { source = 'reading', recording, cassette, status, state, latency, converted, faults } = outline;
  const where =
    recording && source !== 'miss' ? `${recording.file}${recording.line ? `:${recording.line}` : ''}` : cassette;
  return (
    (source === 'recording' ? 'replayed' : source).padEnd(9) +
    column(where && oneLine(where, 200)) +
    column(describePlace(outline)) +
    column(`${status ?? '-'}`) +
    column(latency === undefined ? '' : `${Math.round(latency)} ms`) +
    column(state === 'finished' ? '' : state) +
    column(converted && `converted ${converted}`) +
    faults.reduce((text, fault) => text + column(`fault ${fault}`), '')
  );
}

/** Indents a message, but not the YAML that may end it, which is pasted from the log as it stands. */
const indent = (text: string): string =>
  printable(text).replace(/^.*?(?=\n---\n|$)/s, (prose) => prose.replace(/^/gm, '    '));

/** An exchange as the log shows it: its line, then any drift or explanation. */
export function describeExchange(outline: Outline): string {
  const { drift, message } = outline;
  const drifts = drift.reduce((text, one) => `${text}\n${indent(`drift: ${one}`)}`, '');
  return describeOutline(outline) + drifts + (message ? `\n${indent(message)}` : '');
}

const COUNTED: [Source[], one: string, many?: string][] = [
  [['recording'], 'replayed', 'replayed'],
  [['script', 'directive', 'rule', 'queue', 'fallback', 'built-in'], 'scripted', 'scripted'],
  [['recorded'], 'recorded', 'recorded'],
  [['passthrough'], 'passed through', 'passed through'],
  [['miss'], 'miss', 'misses'],
  [['refused'], 'refused', 'refused'],
];

function section(title: string, lines: string[], most = 20): string[] {
  if (lines.length === 0) return [];
  const more = lines.length > most ? [`  and ${lines.length - most} more`] : [];
  return [`${title}:`, ...lines.slice(0, most).map((line) => printable(line).replace(/^/gm, '  ')), ...more];
}

/** A section of explanations. The ways out are much the same for all, so each is given once, at the end. */
function explained(title: string, messages: string[]): string[] {
  const parts = messages.map(partsOfExplanation);
  const reasons = parts.map(({ why }) => why.join('\n  ').replace(/^mockllm: /, ''));
  const commands = new Set(parts.flatMap(({ waysOut }) => waysOut));
  return [...section(title, reasons), ...Array.from(commands, (line) => `  ${printable(line)}`)];
}

/** A run's summary as text. Unused exchanges are listed only where they fail the run. */
export function describeSummary(
  { counts, misses, refusals, drift, failingDrift, warnings, notes, problems, unused, tunnelled }: Summary,
  strict = false,
): string {
  const totals = COUNTED.flatMap(([sources, one, many]) => {
    const total = sources.reduce((sum, source) => sum + (counts[source] ?? 0), 0);
    return total > 0 ? count(total, one, many) : [];
  });
  const idle = unused.length > 0 && !counts.recorded ? `; ${count(unused.length, 'exchange')} unused` : '';
  return [
    `mockllm: ${totals.join(', ') || 'no requests'}${idle}`,
    ...explained('Misses', misses),
    ...section('Refused', refusals),
    ...section('Drift', drift),
    ...explained('Drift that fails the run', failingDrift),
    ...section('Warnings', warnings),
    ...section('Unused', strict ? unused : []),
    ...section('Reached without mockllm (--intercept records a host, --offline refuses it)', tunnelled),
    ...section('Notes', notes),
    ...section('Problems', problems),
  ].join('\n');
}
