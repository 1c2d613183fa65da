import type { Json, JsonObject } from '../base/json.js';
import type { Dialect } from '../dialects/dialect.js';
import { type Claim, readReply } from '../dialects/reading.js';
import type { Framing } from '../wire/framing.js';
import { type OpenFrame, openFrame, type Span, spansOf, ValueMap } from '../wire/json-spans.js';
import { LONG_KEY, REDACTED, type Redactor } from './redactor.js';

/** A string in an event. */
type Leaf = [holder: JsonObject, key: string];

/** Strings that a client would join: the pieces of one field, or else the values at one path in every frame. */
interface Run {
  leaves: Leaf[];
  /** Whether a dialect says that they are pieces of one text. */
  pieces: boolean;
}

function gatherRuns(
  frames: OpenFrame[],
  claims: ValueMap<Claim>,
  opaque: readonly string[],
): { runs: Run[]; longKeys: Set<string> } {
  const runs = new Map<string, Run>();
  const longKeys = new Set<string>();
  const visit = (holder: JsonObject, path: string, spared: readonly string[]): void => {
    for (const key of Object.keys(holder)) {
      const value: Json = holder[key];
      const claim = claims.get(holder, key);
      const inner = Array.isArray(holder) ? path : `${path}.${key}`;
      if (key.length >= LONG_KEY) longKeys.add(key);
      // In a tool's arguments, a key called `signature` is the model's own text.
      if (typeof value === 'object' && value) visit(value as JsonObject, inner, claim?.role === 'json' ? [] : spared);
      if (typeof value !== 'string' || (spared.includes(key) && !/\s/.test(value))) continue;
      const pieces = claim?.role === 'piece';
      const name = claim && 'block' in claim ? `${claim.block} ${claim.field} ${pieces ? '' : inner}` : inner;
      if (!runs.get(name)?.leaves.push([holder, key])) runs.set(name, { leaves: [[holder, key]], pieces });
    }
  };
  for (const { json, event } of frames) if (json) visit(event?.data as JsonObject, '', opaque);
  return { runs: [...runs.values()], longKeys };
}

/** Redacts texts that are read as one. The mark goes where a secret began, and the rest of it is removed. */
function redactRun(texts: string[], redactor: Redactor): string[] {
  const secrets = redactor.find(texts.join(''));
  let offset = 0;
  let next = 0;
  return texts.map((text) => {
    const from = offset;
    let clean = '';
    let at = 0;
    offset += text.length;
    for (let secret = secrets[next]; secret && secret[0] < offset; secret = secrets[++next]) {
      if (secret[0] >= from) clean += text.slice(at, secret[0] - from) + REDACTED;
      at = secret[1] - from;
      if (secret[1] > offset) break;
    }
    return clean + text.slice(at);
  });
}

/** Values that no dialect calls pieces may each be whole, or be pieces too, unless they are ids or names of types. */
function redactValues(texts: string[], redactor: Redactor): string[] {
  if (texts.every((text) => text === texts[0])) return Array<string>(texts.length).fill(redactor.text(texts[0] ?? ''));
  const separate = texts.map(redactor.text);
  return texts.every((text) => /^[a-z][a-z_.-]*$/.test(text)) ? separate : redactRun(separate, redactor);
}

function rewrite(frame: OpenFrame, changes: ValueMap<string>): string {
  const { text = '' } = frame;
  let result = '';
  let at = 0;
  const visit = ({ start, end, holder, key, children }: Span): void => {
    const change = changes.get(holder, key);
    if (change === undefined) children?.forEach(visit);
    else {
      result += text.slice(at, start) + change;
      at = end;
    }
  };
  spansOf(frame).forEach(visit);
  return result + text.slice(at);
}

/** Frames without secrets, even one that is split across deltas or spelled out in logprobs. */
export function redactFrames(
  frames: OpenFrame[],
  framing: Framing,
  redactor: Redactor,
  dialect?: Dialect,
): OpenFrame[] {
  const claims = new ValueMap<Claim>();
  const restated: Leaf[] = [];
  if (dialect) {
    readReply(
      dialect,
      frames.map((frame) => frame.event),
      (claim, holder, key) =>
        claim.role === 'restates' ? restated.push([holder, key]) : claims.set(holder, key, claim),
    );
  }
  const changes = new ValueMap<string>();
  const { runs, longKeys } = gatherRuns(frames, claims, dialect?.opaque ?? []);
  for (const { leaves, pieces } of runs) {
    const texts = leaves.map(([holder, key]) => holder[key] as string);
    const clean = (pieces ? redactRun : redactValues)(texts, redactor);
    leaves.forEach(([holder, key], index) => {
      if (clean[index] !== texts[index]) changes.set(holder, key, JSON.stringify(clean[index]));
    });
  }
  if (!changes.empty)
    for (const [holder, key] of restated) changes.set(holder, key, Array.isArray(holder[key]) ? '[]' : 'null');
  const others = frames.filter((frame) => !frame.json);
  const cleanOthers = redactRun(
    others.map((frame) => frame.text ?? frame.bytes.toString('latin1')),
    redactor,
  ).values();
  const secretKeys = [...longKeys].filter((key) => redactor.text(key) !== key);
  const cleanJson = (frame: OpenFrame): string =>
    secretKeys.reduce(
      (text, key) => text.replaceAll(JSON.stringify(key), () => JSON.stringify(redactor.text(key))),
      changes.empty ? (frame.text ?? '') : rewrite(frame, changes),
    );
  return frames.map((frame) => {
    const text = frame.json ? cleanJson(frame) : cleanOthers.next().value;
    if (text === frame.text) return frame;
    return openFrame(
      framing,
      frame.text === undefined ? Buffer.from(text ?? '', 'latin1') : framing.encode(text ?? ''),
    );
  });
}
