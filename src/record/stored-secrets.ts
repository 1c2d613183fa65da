import type { Exchange, Wire } from '../cassette/exchange.js';
import { loadCassettes } from '../cassette/load.js';
import { openRecording, renderRecording } from '../cassette/recording.js';
import { editCassette } from '../cassette/write.js';
import { dialectNamed } from '../protocols/index.js';
import { credentialsOf } from '../secrets/credentials.js';
import { isSecretMember } from '../secrets/named.js';
import { SecretPolicy } from '../secrets/policy.js';
import { redactFrames } from '../secrets/redact-frames.js';
import { markFor, REDACTED, type Redactor } from '../secrets/redactor.js';
import { openFrame } from '../wire/json-spans.js';
import { cutBody } from '../wire/take.js';
import { encodeResponse } from './capture.js';
import { wireTexts } from './wire-texts.js';

/** Fields that hold ciphertext, digests or the format's own words, in which a secret's shape is chance. */
const OPAQUE = /^(end|reply\.\d+\.(signature|encrypted)|request\.(api|digests|proof|systemId)|wire\.(?!headers)\w+)$/;

/** The digest that stands in a text for a long message, a parameter or an attachment. */
const STAND_IN = /(\[(?:\d+ characters: (?:\w{12} ){1,2}|\d+ bytes |image |attachment )?[0-9a-f]{12}\])/;

/** Fields whose keys are the user's. */
const FREE = /(^|\.)(args|raw|body|params)(\.|$)/;

/** Fields in which a list is one text, cut into deltas. */
const CHUNKED = /^(reply\.\d+\.)?(text|reasoning|refusal|args)$/;

/** A field that holds the end of a longer text. */
const EXCERPT = /^request\.values\.\d+\.after$/;

/** A copy of a value without secrets. The path of each field that had one is added to `found`. */
function redactFields(value: unknown, path: string, redactor: Redactor, found: string[]): unknown {
  if (OPAQUE.test(path)) return value;
  if (EXCERPT.test(path)) return (redactFields(`…${value}`, 'request.values', redactor, found) as string).slice(1);
  const text = Array.isArray(value) && CHUNKED.test(path) ? value.join('') : value;
  if (typeof text === 'string') {
    const clean = text
      .split(STAND_IN)
      .map((part, at) => (at % 2 ? part : redactor.text(part)))
      .join('');
    if (clean === text) return value;
    found.push(path);
    return clean;
  }
  if (typeof value === 'number' && FREE.test(path) && redactor.number(value) !== value) {
    found.push(path);
    return REDACTED;
  }
  if (typeof value !== 'object' || value === null) return value;
  const inner = Object.entries(value).map(([key, item]) => {
    const name = FREE.test(path) ? redactor.text(key) : key;
    if (name !== key) found.push(path);
    if (FREE.test(path) && typeof item === 'string' && isSecretMember(key, item)) {
      found.push(`${path}.${name}`);
      return [name, markFor(item)];
    }
    return [name, redactFields(item, path ? `${path}.${name}` : name, redactor, found)];
  });
  return Array.isArray(value) ? inner.map(([, item]) => item) : Object.fromEntries(inner);
}

/** A recording encoded afresh if the frames that it sends hold a secret, as logprobs or an unknown API's deltas can. */
function redactWire(exchange: Exchange, wire: Wire, policy: SecretPolicy): Exchange | undefined {
  const recording = openRecording(exchange, wire);
  const { redactor } = policy;
  const dialect = dialectNamed(exchange.request?.api);
  // Where the API is unknown, the frames need not even be JSON.
  const texts = dialect && wireTexts(recording.shapes);
  const take = texts?.every((text) => redactor.find(text).length === 0) ? undefined : renderRecording(recording);
  if (!take) return undefined;
  const { framing, body, ends, status, headers, stop, recorded } = take;
  const frames = cutBody(body, ends).map((bytes) => openFrame(framing, bytes));
  const clean = redactFrames(frames, framing, redactor, dialect);
  if (clean.every((frame, index) => frame.bytes.equals(frames[index]?.bytes as Buffer))) return undefined;
  let at = 0;
  const chunks = ends.map((end, index) => {
    at += recorded?.gaps[index] ?? 0;
    return { end, at };
  });
  const timing = { headersAt: wire.wait ?? 0, chunks, stoppedAt: at + (wire.tail ?? 0) };
  const capture = { status, headers, body, stop: stop === 'stall' ? 'end' : stop, ...timing };
  const fresh = encodeResponse(capture, { dialect, expected: wire.framing ? framing : undefined, policy });
  return {
    ...exchange,
    reply: fresh.reply,
    id: fresh.id,
    wire: { at: wire.at, clock: wire.clock, digest: wire.digest, ...fresh.wire, headers: wire.headers },
  };
}

const policyOf = (secrets: SecretPolicy | RegExp[]): SecretPolicy =>
  Array.isArray(secrets) ? new SecretPolicy(secrets) : secrets;

/** A stored exchange without secrets, by a run's policy or by patterns alone, and the fields that held any. */
export function withoutSecrets(
  stored: Exchange,
  secrets: SecretPolicy | RegExp[],
): { exchange: Exchange; fields: string[] } {
  const { headers, wire, http = '', request } = stored;
  const policy = policyOf(secrets);
  policy.learn(credentialsOf({ ...wire?.headers, ...headers }, /\?(\S*)/.exec(http)?.[1] ?? '', request?.params));
  const fields: string[] = [];
  const exchange = redactFields(stored, '', policy.redactor, fields) as Exchange;
  const encoded = exchange.wire && redactWire(exchange, exchange.wire, policy);
  return encoded ? { exchange: encoded, fields: [...fields, 'wire'] } : { exchange, fields };
}

/** Rewrites the documents of a cassette that hold secrets, and gives how many there were. */
export async function redactCassette(file: string, secrets: SecretPolicy | RegExp[]): Promise<number> {
  const policy = policyOf(secrets);
  const entries = loadCassettes([{ name: '', file }]).flatMap((cassette) => cassette.entries);
  const edits = entries.flatMap((entry) => {
    const { exchange, fields } = withoutSecrets(entry.exchange, policy);
    return fields.length > 0 ? { add: [exchange], remove: [entry.id] } : [];
  });
  if (edits.length > 0) await editCassette(file, edits);
  return edits.length;
}
