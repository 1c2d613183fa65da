import { LRUCache } from 'lru-cache';
import { Refusal } from '../base/errors.js';
import { isObject, type Json, parseJson } from '../base/json.js';
import { MB } from '../base/limits.js';
import { oneLine } from '../base/text.js';
import type { BlockSpec, Step } from '../cassette/exchange.js';
import { type Message, REASONING_KEYS } from '../protocols/dialect.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';

/** Milliseconds before each delta of a slow stream. */
const SLOW_PACE = 50;
const SLOW_DELTAS = 40;

const DONE: Step = { text: 'The tools have answered, so here is the reply.' };
const LIST: Step = { tool: 'file_list', args: { path: '.' } };

/** An argument that is given but cannot be read. */
class Unreadable extends Error {}

const numbered = (count: number, word = 'word'): string[] =>
  Array.from({ length: count }, (_, index) => `${index ? ' ' : ''}${word}${index + 1}`);
const long = (count: number): Step => ({ text: numbered(count), pace: SLOW_PACE });

function numberIn(word: string | undefined, least: number, most: number, whole = true): number {
  const value = (whole ? /^\d+$/ : /^\d*\.?\d+(e-\d+)?$/).test(word ?? '') ? Number(word) : Number.NaN;
  if (value >= least && value <= most) return value;
  throw new Unreadable(
    `${word ? `"${oneLine(word, 40)}" is not` : 'it needs'} a ${whole ? 'whole ' : ''}number from ${least} to ${most}`,
  );
}

/** The number that some arguments start with. Whatever follows it is a label. */
function leadingNumber(rest: string, omitted: number, least: number, most: number): number {
  return rest ? numberIn(/\S+/.exec(rest)?.[0], least, most) : omitted;
}

function words(text: string): string {
  if (!text.trim()) throw new Unreadable('some words are missing');
  return text.trim();
}

function halves(rest: string): [string, string] {
  const at = rest.indexOf(';;');
  if (at < 0) throw new Unreadable('";;" is missing');
  return [words(rest.slice(0, at)), words(rest.slice(at + 2))];
}

function call(text: string): BlockSpec {
  const [, tool, args = '{}'] =
    /^([\w.:/-]+)(?:\s*(\{.*)|\s+(\S.*))?$/s.exec(text.trim())?.filter((part) => part !== undefined) ?? [];
  if (!tool) throw new Unreadable('the name of a tool is missing');
  if (!isObject(parseJson(args))) throw new Unreadable(`the arguments of ${tool} are not a JSON object`);
  return { tool, args };
}

/** Calls apart by `;;`, which may also occur inside a JSON string. */
function calls(rest: string): BlockSpec[] {
  const cuts = [...rest.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|;;/g)]
    .filter(([token]) => token === ';;')
    .map(({ index }) => index);
  return [-2, ...cuts].map((cut, index) => call(rest.slice(cut + 2, cuts[index])));
}

function reasoned(rest: string, as?: string): Step {
  const [reasoning, text] = halves(rest);
  return { reply: [{ reasoning, as }, { text }] };
}

function slowlyReasoned(rest: string): Step {
  if (rest.includes(';;')) return { ...reasoned(rest), pace: SLOW_PACE };
  return { reasoning: numbered(SLOW_DELTAS, 'thought'), text: 'That took some thought.', pace: SLOW_PACE };
}

function beforeCall(rest: string, field: 'text' | 'reasoning'): Step[] {
  const [said, called] = halves(rest);
  return [{ reply: [{ [field]: said }, call(called)] }, DONE];
}

function usage(rest: string): Step {
  const given = rest.split(/\s+/);
  const label = given.findIndex((word, index) => index > 1 && !/^[-+.]?\d/.test(word));
  const [input, output, cost, cached] = label < 0 ? given : given.slice(0, label);
  const count = (word?: string): number => numberIn(word, 0, 1e12);
  return {
    text: 'This reply reports its usage.',
    usage: {
      input: count(input),
      output: count(output),
      ...(cost && { cost: numberIn(cost, 0, 1e12, false) }),
      ...(cached && { cached: count(cached) }),
    },
  };
}

function drop(rest: string): Step {
  const deltas = leadingNumber(rest, 3, 0, 100_000);
  return { text: numbered(deltas + 1), fault: { drop: deltas } };
}

function slow(rest: string): Step {
  return { text: 'This reply was slow to start.', delay: leadingNumber(rest, 2000, 0, 3_600_000) };
}

/** Each directive's arguments, and the steps of its turn. The last step answers any later one. */
const DIRECTIVES = new Map<string, [usage: string, steps: (rest: string) => Step | Step[]]>([
  ['text', ['words', (rest) => ({ text: words(rest) })]],
  ['long', ['[n]', (rest) => long(leadingNumber(rest, SLOW_DELTAS, 0, 100_000))]],
  ['tool', ['name json', (rest) => [{ reply: [call(rest)] }, DONE]]],
  ['tools', ['a json ;; b json', (rest) => [{ reply: calls(rest) }, DONE]]],
  ['chain', ['name json', (rest) => [{ reply: [call(rest)] }, LIST, DONE]]],
  ['toolslow', ['', () => [LIST, long(SLOW_DELTAS)]]],
  ['narrate', ['words ;; name json', (rest) => beforeCall(rest, 'text')]],
  ['reason', ['thought ;; answer', reasoned]],
  ['reasonc', ['thought ;; answer', (rest) => reasoned(rest, REASONING_KEYS[1])]],
  ['reasonslow', ['', slowlyReasoned]],
  ['reasontool', ['thought ;; name json', (rest) => beforeCall(rest, 'reasoning')]],
  ['usage', ['in out [cost] [cached]', usage]],
  ['err', ['[status]', (rest) => ({ error: { status: leadingNumber(rest, 500, 400, 599) } })]],
  ['drop', ['[n]', drop]],
  ['slow', ['[ms]', slow]],
]);

/** Every directive with its arguments, as `/__mockllm/info` lists them. */
export const DIRECTIVE_USAGE: readonly string[] = [
  ...[...DIRECTIVES].map(([name, [args]]) => `@${name} ${args}`.trim()),
  '@look path',
];

/** A directive and the steps of its turn. */
export interface Directive {
  name: string;
  steps: Step[];
}

function parse(name: string, rest: string): Directive | undefined {
  const [args, steps] = DIRECTIVES.get(name) ?? [];
  try {
    return steps && { name, steps: [steps(rest)].flat() };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    throw new Refusal(400, `cannot read the directive @${name}: ${error.message}. Write: @${name} ${args}`);
  }
}

/** The path after `@look`, in a text or in the strings of some JSON. Punctuation that ends a sentence is no part of it. */
function lookPath(value: Json): string | undefined {
  if (typeof value !== 'string')
    return Object.values(value ?? {})
      .map(lookPath)
      .find(Boolean);
  const json = parseJson(value);
  if (json !== undefined) return lookPath(json);
  const [, quoted, bare] = /(?<![\w@])@look[ \t]+(?:"([^"\n]+)"|([^\s"`<]+))/.exec(value) ?? [];
  return quoted ?? bare?.replace(/(?<=\w)[.,;:!?')]{1,4}$/, '');
}

/** `@look path`, anywhere in the transcript, asks to read that image until a tool result has come back after it. */
function look(messages: Message[], resultsBefore: boolean): Directive | undefined {
  let path: string | undefined;
  let answered = resultsBefore;
  for (const { parts } of messages) {
    for (const part of parts) {
      if (part.kind === 'result') answered = true;
      const found =
        (part.kind === 'text' || part.kind === 'result') && part.text.includes('@look') && lookPath(part.text);
      if (!found || (found === path && part.kind === 'result')) continue;
      path = found;
      answered = resultsBefore;
    }
  }
  if (path === undefined) return undefined;
  return { name: 'look', steps: [answered ? DONE : { tool: 'file_read', args: { path, as: 'image' } }] };
}

/** Reads the directives in prompts. */
export class Directives {
  /** The same text gives the very same steps, so that their takes can be cached. */
  readonly #parsed = new LRUCache<string, Directive>({
    maxSize: 8 * MB,
    sizeCalculation: ({ steps }, text) => text.length + 500 + 20 * (steps[0]?.text?.length ?? 0),
  });

  /** The directive that a request gives, if any. An unknown word, such as `@alice`, is none. */
  of({ call: { reading }, position }: LiveRequest): Directive | undefined {
    if (!reading) return undefined;
    const prompt = promptOf(position);
    const text = /^[@[]/.test(prompt) ? prompt.replace(/^\[(image|attachment) \w{12}\]$/gm, '').trim() : '';
    if (text.startsWith('@')) {
      const [, name = '', rest = ''] = /^@(\w+)(?:\s+(.*))?$/s.exec(text) ?? [];
      // A marker at the end only tells conversations apart.
      const { marker } = position;
      const marked =
        marker &&
        name !== 'text' &&
        `\n${rest}`.endsWith(marker) &&
        /\s/.test(`\n${rest}`.at(-marker.length - 1) ?? '');
      const args = marked ? rest.slice(0, -marker.length).trim() : rest;
      const directive = this.#parsed.get(`${name} ${args}`) ?? parse(name, args);
      this.#parsed.set(`${name} ${args}`, directive);
      if (directive) return directive;
      if (name === 'look' && !rest)
        throw new Refusal(400, 'cannot read the directive @look: the path is missing. Write: @look path');
    }
    const continued = reading.conversation.previous !== undefined;
    const earlier: Message[] = continued
      ? [{ role: 'user', parts: position.words.map((text) => ({ kind: 'text', text })) }]
      : [];
    return look([...earlier, ...reading.conversation.messages], continued && position.step > 0);
  }
}
