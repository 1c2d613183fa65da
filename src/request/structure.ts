import { parseExact } from '../base/exact-json.js';
import type { Json, JsonObject } from '../base/json.js';
import { isMeasured } from './elapsed.js';
import { namesId } from './labels.js';

// Finds the data in a text whose values have keys: JSON, and tables whose header names an id or a timing.

/** A text as data and the prose around it. There is prose, perhaps empty, before each piece of data and after the last. */
export interface Structure {
  prose: string[];
  data: Json[];
}

/** Where the bracket at `start` is closed, or the length of the text if it never is. */
function endOfBrackets(text: string, start: number): number {
  let depth = 0;
  let isInString = false;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === '"') isInString = !isInString;
    else if (isInString) at += Number(char === '\\');
    else if (char === '{' || char === '[') depth++;
    else if ((char === '}' || char === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

function splitJson(text: string): Structure {
  const found: Structure = { prose: [], data: [] };
  // A lone number in brackets is a footnote or a label's value, unless it is all there is.
  const opening = /\{\s*["}]|\[\s*(?:[[{"\]]|true|false|null|-?[\d.]+\s*,)|^\[/g;
  let end = 0;
  // Brackets that turn out to hold no JSON are read again from within, but only so often that the search stays linear.
  let spare = 4 * text.length;
  for (let open = opening.exec(text); open && spare > 0; open = opening.exec(text)) {
    const close = endOfBrackets(text, open.index);
    const json = parseExact(text.slice(open.index, close));
    if (json === undefined) spare -= close - open.index + 100;
    else {
      found.prose.push(text.slice(end, open.index).trim());
      found.data.push(json);
      end = opening.lastIndex = close;
    }
  }
  found.prose.push(text.slice(end).trim());
  return found;
}

/** What may part the cells of a row: bars, tabs, commas or semicolons outside quotes, padding, or any space. */
const CELLS = [
  /[^|│]+|(?<=\|)(?=\|)/g,
  /(?<=^|\t)[^\t]*/g,
  /(?<=^|[,;])(?:"(?:[^"]|"")*"|[^,;]*)/g,
  /\S+(?: \S+)*/g,
  /\S+/g,
];
const RULE = /^[\s|+:=\u2500-\u257f-]+$/;

/** Space before the first bar or after the last is no cell, but a tab there parts an empty one. */
const cellsOf = (line: string, cell: RegExp): string[] =>
  ((line.includes('\t') ? line : line.trim()).match(cell) ?? []).map((text) => text.trim());

/** How to read the rows below a line, if it is the header of a table with a per-run column. */
function headerOf(line: string): { cell: RegExp; keys: string[] } | undefined {
  if (line.length > 500 || /\d/.test(line.slice(0, 3)) || !/id|pk|ms|time|elapsed|took|latency|duration/i.test(line))
    return undefined;
  // Single spaces part the words of a sentence too, so they count only between capitals, as `ps` prints them.
  for (const cell of /[a-z]/.test(line) ? CELLS.slice(0, -1) : CELLS.toSpliced(-2, 1)) {
    const names = cellsOf(line, cell).map((name) => name.replace(/^"|"$/g, ''));
    const areNames =
      (names.length > 1 || /^\s*\w+\s*$/.test(line)) &&
      names.every((name) => /^[\p{L}_%#(][\p{L}\w %().-]{0,40}$/u.test(name));
    if (areNames && names.some((name) => namesId(name) || isMeasured('1', name)))
      return { cell, keys: names.map((name, at) => (names.indexOf(name) < at ? `${name} ${at}` : name)) };
  }
  return undefined;
}

/** A line as a row of a table. Where any space parts cells, the last takes the rest of the line. */
function rowOf(line: string, cell: RegExp, keys: string[]): JsonObject | undefined {
  const cells = cellsOf(line, cell);
  if (cell === CELLS.at(-1) && cells.length > keys.length) cells.push(cells.splice(keys.length - 1).join(' '));
  return cells.length === keys.length ? Object.fromEntries(keys.map((key, at) => [key, cells[at]])) : undefined;
}

function splitTables(text: string): Structure {
  const found: Structure = { prose: [], data: [] };
  const lines = text.split('\n').filter((line) => !RULE.test(line));
  let end = 0;
  for (let at = 0; at < lines.length; at++) {
    const header = headerOf(lines[at] ?? '');
    if (!header) continue;
    const rows: JsonObject[] = [];
    const next = (): JsonObject | undefined => rowOf(lines[at + 1 + rows.length] ?? '', header.cell, header.keys);
    for (let row = next(); row; row = next()) rows.push(row);
    if (rows.length === 0) continue;
    found.prose.push(lines.slice(end, at).join('\n'));
    found.data.push(rows);
    at += rows.length;
    end = at + 1;
  }
  found.prose.push(end === 0 ? text : lines.slice(end).join('\n'));
  return found;
}

/** The tables in a text, or else the JSON in it. */
export function structureOf(text: string): Structure {
  const tables = text.includes('\n') && !/^\s*[[{]/.test(text) ? splitTables(text) : undefined;
  return tables?.data.length ? tables : splitJson(text);
}

/** A value with each `{ columns, rows }` that database drivers give as rows with keys. Any other value is unchanged. */
export function withKeyedRows(value: JsonObject): JsonObject {
  const { columns, rows } = value;
  if (!Array.isArray(columns) || !Array.isArray(rows) || new Set(columns).size < columns.length) return value;
  const fits = (row: Json): row is Json[] => Array.isArray(row) && row.length === columns.length;
  if (!columns.every((name) => typeof name === 'string') || !rows.every(fits)) return value;
  return { ...value, rows: rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]]))) };
}

/** Whether a member says no more than its absence would. */
export function isEmpty(value: Json): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length === 0 : (value ?? '') === '';
}
