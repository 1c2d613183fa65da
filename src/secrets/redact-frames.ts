import { type Json, type JsonObject, parseJson } from '../base/json.js';
import { pushTo } from '../base/lists.js';
import type { Dialect } from '../protocols/dialect.js';
import { type Claim, type ClaimListener, readReply } from '../protocols/reading.js';
import type { Framing } from '../wire/framing.js';
import { noiseIn, type OpenFrame, openFrame, type Span, spansOf, ValueMap, withoutRuns } from '../wire/json-spans.js';
import { cutBody, type Take } from '../wire/take.js';
import type { SecretSpan } from './escapes.js';
import { isSecretMember } from './named.js';
import { LONG_KEY, markFor, REDACTED, type Redactor } from './redactor.js';

/** A string in an event. `lane` lists the `index` fields around it, which tell interleaved choices or calls apart. */
type Leaf = [holder: JsonObject, key: string, lane?: string];

const laneOf = ({ index }: JsonObject, outer: string): string =>
  typeof index === 'number' ? `${outer} ${index}` : outer;

/** Strings that a client would join: the pieces of one field, or else the values at one path in every frame. */
interface JoinedText {
  leaves: Leaf[];
  /** Whether a dialect says that they are pieces of one text. */
  pieces: boolean;
}

/**
 * Sorts the values in some frames by how they are redacted: `runs` of strings that a client would join, keys long enough
 * to be a secret, the objects and arrays of tools' `args`, and the members that are `named` as secrets.
 */
function gatherRuns(
  frames: OpenFrame[],
  claims: ValueMap<Claim>,
  opaque: readonly string[],
): { runs: JoinedText[]; longKeys: Set<string>; args: Set<JsonObject>; named: Leaf[] } {
  const named: Leaf[] = [];
  const runs = new Map<string, JoinedText>();
  const longKeys = new Set<string>();
  const args = new Set<JsonObject>();
  const visit = (holder: JsonObject, path: string, outerLane: string): void => {
    const lane = laneOf(holder, outerLane);
    const inArgs = args.has(holder);
    for (const key of Object.keys(holder)) {
      const value: Json = holder[key];
      const claim = claims.get(holder, key);
      const inner = Array.isArray(holder) ? path : `${path}.${key}`;
      if (key.length >= LONG_KEY && !inArgs) longKeys.add(key);
      if (typeof value === 'object' && value) {
        if (inArgs || claim?.role === 'json') args.add(value as JsonObject);
        visit(value as JsonObject, inner, lane);
      }
      // In `client_secret: { value, expires_at }`, the key that names the secret is the outer one.
      const member = key === 'value' ? path.slice(path.lastIndexOf('.') + 1) : key;
      if (
        claim?.role !== 'piece' &&
        (typeof value === 'string' || typeof value === 'number') &&
        isSecretMember(member, `${value}`)
      ) {
        named.push([holder, key]);
        continue;
      }
      // In a tool's arguments, a key called `signature` is the model's own text.
      const isOpaque = opaque.includes(key) || (key === 'delta' && opaque.includes(holder.type as string));
      if (typeof value !== 'string' || (!inArgs && isOpaque && !/\s/.test(value))) continue;
      const pieces = claim?.role === 'piece';
      const name = claim && 'block' in claim ? `${claim.block} ${claim.field} ${pieces ? '' : inner}` : inner;
      const leaf: Leaf = [holder, key, lane];
      if (!runs.get(name)?.leaves.push(leaf)) runs.set(name, { leaves: [leaf], pieces });
    }
  };
  for (const frame of frames.filter(({ json }) => json)) {
    const data = frame.event?.data as JsonObject;
    visit(data, '', '');
    for (const noise of noiseIn(frame)) visit(noise, '', laneOf(data, ''));
    // Its numbers can be secrets only by their name. Any change has the run opened, and each frame redacted alone.
    for (const { kind, key, raws } of frame.run?.columns ?? [])
      if (kind === 'noise' && raws.some((raw) => isSecretMember(key, raw))) named.push([data, key]);
  }
  return { runs: [...runs.values()], longKeys, args, named };
}

const textsOf = (leaves: Leaf[]): string[] => leaves.map(([holder, key]) => holder[key] as string);

/** Splits a truncated frame at its quotes. A part that continues a secret from earlier frames is added to their run. */
function joinCutFrame(text: string, runs: JoinedText[], redactor: Redactor): JsonObject[] {
  const parts: JsonObject[] = text.split(/(?<!\\)"/).map((part) => ({ part }));
  for (const { leaves } of runs) {
    const [, key, lane] = leaves.at(-1) as Leaf;
    const next = parts.find((_, at) => parts[at - 2]?.part === key && /^\s*:\s*$/.test(`${parts[at - 1]?.part}`));
    if (!next) continue;
    const before = textsOf(leaves).join('');
    if (redactor.find(before + next.part).some(([start, end]) => start < before.length && end > before.length))
      leaves.push([next, 'part', lane]);
  }
  return parts;
}

/** Redacts texts that are read as one. The mark goes where a secret began, and the rest of it is removed. */
function redactRun(texts: string[], find: (text: string) => SecretSpan[]): string[] {
  const whole = texts.join('');
  const secrets = find(whole);
  if (secrets.length === 0) return texts;
  let offset = 0;
  let next = 0;
  return texts.map((text) => {
    const from = offset;
    let clean = '';
    let at = 0;
    offset += text.length;
    for (let secret = secrets[next]; secret && secret[0] < offset; secret = secrets[++next]) {
      if (secret[0] >= from)
        clean += text.slice(at, secret[0] - from) + (secret[2] ?? markFor(whole.slice(secret[0], secret[1])));
      at = secret[1] - from;
      if (secret[1] > offset) break;
    }
    return clean + text.slice(at);
  });
}

/** Redacts values that may or may not be deltas: each alone, and then joined. Ids and type names are never joined. */
function redactValues(texts: string[], redactor: Redactor): string[] {
  if (texts.every((text) => text === texts[0])) return Array<string>(texts.length).fill(redactor.text(texts[0] ?? ''));
  const separate = texts.map(redactor.text);
  return texts.every((text) => /^[a-z][a-z_.-]*$/.test(text)) ? separate : redactRun(separate, redactor.find);
}

/** Redacts values at one path, joined for each lane and also all together, since an `index` may only number the frames. */
function redactLanes(leaves: Leaf[], redactor: Redactor): string[] {
  const texts = redactRun(textsOf(leaves), redactor.findCredentials);
  const lanes = new Map<string | undefined, number[]>();
  for (const [at, [, , lane]] of leaves.entries()) pushTo(lanes, lane, at);
  for (const lane of lanes.values()) {
    if (lane.length === 1 || lanes.size === 1) continue;
    const own = lane.map((at) => texts[at] as string);
    redactValues(redactRun(own, redactor.findCredentials), redactor).forEach((text, at) => {
      texts[lane[at] as number] = text;
    });
  }
  return redactValues(texts, redactor);
}

/** A frame's text with its strings changed, and without secrets in the keys and numbers of tools' arguments. */
function rewrite(frame: OpenFrame, changes: ValueMap<string>, args: Set<JsonObject>, redactor: Redactor): string {
  const { text = '' } = frame;
  let result = '';
  let at = 0;
  const put = ([start, end]: SecretSpan, value: string): void => {
    result += text.slice(at, start) + value;
    at = end;
  };
  const visit = ({ start, end, holder, key, keyStart, children }: Span): void => {
    const inArgs = args.has(holder);
    if (inArgs && !Array.isArray(holder) && redactor.text(key) !== key)
      put([keyStart, text.lastIndexOf('"', start - 1) + 1], JSON.stringify(redactor.text(key)));
    const isSecretNumber =
      inArgs && typeof holder[key] === 'number' && redactor.find(text.slice(start, end)).length > 0;
    const change = isSecretNumber ? JSON.stringify(REDACTED) : changes.get(holder, key);
    if (change === undefined) children?.forEach(visit);
    else put([start, end], change);
  };
  spansOf(frame).forEach(visit);
  return result + text.slice(at);
}

/** Bedrock sends a model's own events in base64. The framing decodes that only in a frame that is whole. */
const ENCODED_PAYLOAD = /(?<=\{"bytes": ?")[A-Za-z0-9+/]+=*/;

/** The text of a frame that is no JSON, and the way back from that text, once changed, to the frame's bytes. */
function readable(frame: OpenFrame, framing: Framing): { text: string; encode(text: string): Buffer } {
  if (frame.text !== undefined) return { text: frame.text, encode: framing.encode };
  const raw = frame.bytes.toString('latin1');
  const payload = ENCODED_PAYLOAD.exec(raw)?.[0];
  if (!payload) return { text: raw, encode: (text) => Buffer.from(text, 'latin1') };
  return {
    text: Buffer.from(payload, 'base64').toString('latin1'),
    encode: (text) => Buffer.from(raw.replace(ENCODED_PAYLOAD, btoa(text)), 'latin1'),
  };
}

/**
 * Frames without secrets, even one that is split across deltas or spelled out in logprobs. `learn` is first given all
 * their text, so that a secret that they give by name is also removed where they repeat it. `promptHasSecret` is
 * asked only if the reply spells the prompt out.
 */
export function redactFrames(
  frames: OpenFrame[],
  framing: Framing,
  redactor: Redactor,
  dialect?: Pick<Dialect, 'scan' | 'opaque'>,
  learn?: (content: Json) => void,
  promptHasSecret?: () => boolean,
): OpenFrame[] {
  const claims = new ValueMap<Claim>();
  const restated: Leaf[] = [];
  const events = frames.map((frame) => frame.event);
  const listen: ClaimListener = (claim, holder, key) =>
    claim.role === 'restates' ? restated.push([holder, key]) : claims.set(holder, key, claim);
  if (dialect) readReply(dialect, events, listen);
  const changes = new ValueMap<string>();
  const { runs, longKeys, args, named } = gatherRuns(frames, claims, dialect?.opaque ?? []);
  const unparsed = new Map(frames.filter((frame) => !frame.json).map((frame) => [frame, readable(frame, framing)]));
  const others = [...unparsed.values()].map(({ text }) => text);
  learn?.([
    named.map(([holder, key]) => ({ api_key: holder[key] })),
    runs.map(({ leaves, pieces }) => (pieces ? textsOf(leaves).join('') : textsOf(leaves))),
    others.join(''),
  ]);
  for (const [holder, key] of named) changes.set(holder, key, JSON.stringify(markFor(`${holder[key]}`)));
  const isCut = frames.length > 0 && !frames.at(-1)?.json && runs.length > 0;
  const cutParts = isCut ? joinCutFrame(others.at(-1) ?? '', runs, redactor) : undefined;
  for (const { leaves, pieces } of runs) {
    const texts = textsOf(leaves);
    const clean = pieces ? redactRun(texts, redactor.find) : redactLanes(leaves, redactor);
    leaves.forEach(([holder, key], index) => {
      if (clean[index] !== texts[index]) changes.set(holder, key, JSON.stringify(clean[index]));
    });
  }
  const spellsSecret = !changes.empty || (restated.some(([, key]) => key.startsWith('prompt_')) && promptHasSecret?.());
  if (spellsSecret)
    for (const [holder, key] of restated) changes.set(holder, key, Array.isArray(holder[key]) ? '[]' : 'null');
  if (cutParts) {
    const cleanPart = (holder: JsonObject): Json => parseJson(changes.get(holder, 'part') ?? 'null') ?? holder.part;
    others[others.length - 1] = cutParts.map(cleanPart).join('"');
  }
  const cleanOthers = redactRun(others, redactor.find).values();
  const secretKeys = [...longKeys].filter((key) => redactor.text(key) !== key);
  if ((!changes.empty || secretKeys.length > 0) && frames.some(({ run }) => run))
    return redactFrames(withoutRuns(framing, frames), framing, redactor, dialect, undefined, promptHasSecret);
  const cleanJson = (frame: OpenFrame): string =>
    secretKeys.reduce(
      (text, key) => text.replaceAll(JSON.stringify(key), () => JSON.stringify(redactor.text(key))),
      changes.empty && args.size === 0 ? (frame.text ?? '') : rewrite(frame, changes, args, redactor),
    );
  return frames.map((frame) => {
    const before = unparsed.get(frame);
    const text = before ? (cleanOthers.next().value ?? '') : cleanJson(frame);
    return text === (before ?? frame).text ? frame : openFrame(framing, (before ?? framing).encode(text));
  });
}

/** The frames of a take without secrets, and whether it had any. */
export function redactTake(
  { framing, body, ends }: Pick<Take, 'framing' | 'body' | 'ends'>,
  redactor: Redactor,
  dialect?: Dialect,
  promptHasSecret?: () => boolean,
): { frames: OpenFrame[]; changed: boolean } {
  const opened = cutBody(body, ends).map((bytes) => openFrame(framing, bytes));
  const frames = redactFrames(opened, framing, redactor, dialect, undefined, promptHasSecret);
  return { frames, changed: frames.some((frame, index) => !opened[index]?.bytes.equals(frame.bytes)) };
}
