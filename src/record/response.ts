import { canonical, isObject, type Json, type JsonObject, parseJson } from '../base/json.js';
import { pushTo } from '../base/lists.js';
import { type Recording, renderRecording } from '../cassette/recording.js';
import { isVaryingKey } from '../cassette/take-line.js';
import { openInRuns } from '../protocols/delta-runs.js';
import type { Dialect } from '../protocols/dialect.js';
import { dialectNamed } from '../protocols/index.js';
import { readReply } from '../protocols/reading.js';
import { areGenerated, mayBeId } from '../request/ids.js';
import type { WireEvent } from '../wire/framing.js';
import { noiseIn, ValueMap } from '../wire/json-spans.js';
import { cutBody, eventsIn, type Take } from '../wire/take.js';
import { plain } from '../wire/text-framings.js';

/** What a response holds besides the model's own words, however it was cut and timed. A path is `choices[].delta.role`. */
export interface ResponseContent {
  /** The path of every field. */
  fields: Set<string>;
  /** What it says at each path: in a model's reply, such things as citations and images; in any other, all of it. */
  values: Map<string, string>;
  /** The ids at each path, which the provider draws anew for each response. */
  ids: Map<string, string[]>;
  /** Whether it is a model's reply. */
  isReply: boolean;
}

/** Below these keys is the app's own schema, which a provider echoes. */
const ECHOED_SCHEMA = /^(?:parameters|schema|input_schema)$/;

/** A value that is no prose, link or media: a type, a status, the name of a model. */
const isToken = (text: string): boolean => text.length < 200 && /^[\w.:+/=-]*$/.test(text) && !text.includes('://');

/** The keys of when a response was made, and of how long that took. Outside a model's reply, any other time may be the content. */
const TIMING_KEY =
  /^(?:timestamp|took|(?:created?|updated?|expires|expiration|completed|ended|in_progress|finalizing)_?(?:at|time)|(?:response|processing)_?(?:time|ms)|(?:total|load)_duration|audio_(?:start|end)_ms)$/i;

/** A small number under `created` is a count. */
const isTiming = (key: string, value: Json): boolean =>
  key === 'created' ? /^\d{4}[\d-]{2}/.test(`${value}`) : TIMING_KEY.test(key) && /^\d/.test(`${value}`);

const ID_KEY = /(?:^|_)id$|[a-z]Id$/;

/** The id of the response itself, or of the request that it answers. */
const OWN_ID = /^(?:(?:request|response)_?)?id$/i;

/** Gathers the fields and values of a response's events. */
class Reader {
  readonly fields = new Set<string>();
  readonly ids = new Map<string, string[]>();
  readonly #texts = new Map<string, string[]>();
  /** The values that are the model's words or their bookkeeping. Absent where the response is no model's reply. */
  readonly #claimed?: ValueMap<true>;

  constructor(claimed?: ValueMap<true>) {
    this.#claimed = claimed;
  }

  read(value: Json, path = '', key = ''): void {
    if (Array.isArray(value) && (this.#claimed || value.some(isObject)))
      for (const item of value) this.read(item, `${path}[]`, key);
    else if (isObject(value) && !ECHOED_SCHEMA.test(key)) this.#readMembers(value, path);
    else if (this.#claimed) this.#readInReply(value, path, key);
    else if (typeof value === 'string' && ID_KEY.test(key)) pushTo(this.ids, path, value);
    else if (!isTiming(key, value)) pushTo(this.#texts, path, typeof value === 'string' ? value : canonical(value));
  }

  #readMembers(holder: JsonObject, path: string): void {
    for (const [key, value] of Object.entries(holder)) {
      const inner = path ? `${path}.${key}` : key;
      this.fields.add(inner);
      const isPerRun = key === 'progressToken' || key === 'rate_limits' || (key === 'id' && 'jsonrpc' in holder);
      if (!isPerRun && !this.#claimed?.get(holder, key)) this.read(value, inner, key);
    }
  }

  /** Around a model's words, a number is an index, a count or a time. */
  #readInReply(value: Json, path: string, key: string): void {
    if (typeof value !== 'string') return;
    if (!isVaryingKey(key)) pushTo(this.#texts, path, value);
    else if (ID_KEY.test(key) || value.length > 60) pushTo(this.ids, path, value);
  }

  get values(): Map<string, string> {
    const joined = Array.from(this.#texts, ([path, texts]): [string, string] => {
      if (!this.#claimed) return [path, texts.join('\n')];
      // Frames either repeat a value, or each carry a piece of it.
      const isContent = !texts.every(isToken);
      return [path, !isContent ? '' : new Set(texts).size === 1 ? (texts[0] as string) : texts.join('')];
    });
    return new Map(joined.filter(([, text]) => text !== '' || !this.#claimed));
  }
}

/** The values of some events that their dialect reads as the reply. */
function claimsIn(dialect: Dialect | undefined, events: (WireEvent | undefined)[]): ValueMap<true> | undefined {
  const claimed = new ValueMap<true>();
  if (dialect) readReply(dialect, events, (_, holder, key) => claimed.set(holder, key, true));
  return claimed.empty ? undefined : claimed;
}

/** The values of a body that is a file of JSON Lines, such as a batch's results. */
function jsonLinesIn({ framing, body }: Take): Json[] | undefined {
  if (framing !== plain || body[0] !== 0x7b || !body.includes('}\n{')) return undefined;
  const values = body.toString().trimEnd().split('\n').map(parseJson);
  return values.every(isObject) ? values : undefined;
}

/** A body that is not JSON: as text, or if it is binary, in base64. */
function wholeBodyOf({ body }: Take): string {
  const text = body.toString();
  return text.includes('\uFFFD') ? body.toString('base64') : text;
}

/** Reads a recording's response. Gives nothing if an edit has made its reply unfit for its frames. */
export function contentOf(recording: Recording): ResponseContent | undefined {
  const take = renderRecording(recording);
  if (!take) return undefined;
  const dialect = dialectNamed(recording.exchange.request?.api);
  const frames =
    dialect && take.framing !== plain ? openInRuns(take.framing, take.body, take.ends, dialect) : undefined;
  const events = frames?.map(({ event }) => event) ?? eventsIn(take.framing, cutBody(take.body, take.ends));
  const claimed = claimsIn(dialect, events);
  const reader = new Reader(claimed);
  const data =
    jsonLinesIn(take) ?? events.flatMap((event, at) => (event ? [event.data, ...noiseIn(frames?.[at])] : []));
  const isJson = data.some((one) => typeof one === 'object');
  if (isJson) for (const one of data) reader.read(claimed && typeof one === 'string' ? undefined : one);
  const { fields, ids, values } = reader;
  if (!isJson && take.body.length > 0) values.set('', wholeBodyOf(take));
  if (take.headers.location !== undefined) values.set('location', take.headers.location);
  if (claimed) for (const [path, all] of ids) ids.set(path, [...new Set(all)]);
  return { fields, values, ids, isReply: claimed !== undefined };
}

/** The paths at which two responses say something else. An id counts only where it names something, as `gpt-4o` does. */
export function changedPaths(one: ResponseContent, other: ResponseContent): string[] {
  const pathsOf = (key: 'values' | 'ids'): string[] => [...new Set([...one[key].keys(), ...other[key].keys()])];
  const namesOthers = (path: string): boolean => {
    const [these = [], those = []] = [one.ids.get(path), other.ids.get(path)];
    const areAlike = (id: string, other = ''): boolean =>
      id === other || areGenerated(id, other) || (OWN_ID.test(path) && mayBeId(id) && mayBeId(other));
    return these.length !== those.length || !these.every((id, at) => areAlike(id, those[at]));
  };
  return [
    ...pathsOf('values').filter((path) => one.values.get(path) !== other.values.get(path)),
    ...(one.isReply && other.isReply ? [] : pathsOf('ids').filter(namesOthers)),
  ];
}
