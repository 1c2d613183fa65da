import type { Json, JsonObject } from '../base/json.js';
import type { Dialect } from '../dialects/dialect.js';
import { type Claim, readReply } from '../dialects/reading.js';
import type { Framing } from '../wire/framing.js';
import { type OpenFrame, openFrame, type Span, spansOf, ValueMap } from '../wire/json-spans.js';
import { REDACTED, type Redactor } from './redactor.js';

/** A string in an event. */
type Leaf = [holder: JsonObject, key: string];

/** Strings that a client would join: the pieces of one field, or else the values at one path in every frame. */
function gatherRuns(frames: OpenFrame[], claims: ValueMap<Claim>, opaque: readonly string[]): Map<string, Leaf[]> {
  const runs = new Map<string, Leaf[]>();
  const visit = (holder: JsonObject, path: string): void => {
    for (const key of Object.keys(holder)) {
      const value: Json = holder[key];
      const inner = Array.isArray(holder) ? path : `${path}.${key}`;
      if (typeof value === 'object' && value) visit(value as JsonObject, inner);
      if (typeof value !== 'string' || (opaque.includes(key) && !/\s/.test(value))) continue;
      const claim = claims.get(holder, key);
      const name =
        claim && 'block' in claim ? `${claim.block} ${claim.field} ${claim.role === 'piece' ? '' : inner}` : inner;
      if (!runs.get(name)?.push([holder, key])) runs.set(name, [[holder, key]]);
    }
  };
  for (const { json, event } of frames) if (json) visit(event?.data as JsonObject, '');
  return runs;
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
  for (const [name, leaves] of gatherRuns(frames, claims, dialect?.opaque ?? [])) {
    const texts = leaves.map(([holder, key]) => holder[key] as string);
    // The pieces of a field are one text. Other values may be pieces too, or each whole, so both are tried.
    const joined = redactRun(texts, redactor);
    const separate = name.endsWith(' ') || texts.length === 1 ? joined : texts.map(redactor.text);
    const clean =
      separate.some((text, index) => text !== texts[index]) && separate !== joined
        ? redactRun(separate, redactor)
        : joined;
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
  return frames.map((frame) => {
    const text = frame.json ? (changes.empty ? frame.text : rewrite(frame, changes)) : cleanOthers.next().value;
    if (text === frame.text) return frame;
    return openFrame(
      framing,
      frame.text === undefined ? Buffer.from(text ?? '', 'latin1') : framing.encode(text ?? ''),
    );
  });
}
