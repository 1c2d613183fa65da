import type { Json } from '../base/json.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange, Wire } from '../cassette/exchange.js';
import { loadCassettes } from '../cassette/load.js';
import { compileFrames, openRecording, renderRecording } from '../cassette/recording.js';
import { editCassette } from '../cassette/write.js';
import { dialectNamed } from '../protocols/index.js';
import { isMcpLine } from '../protocols/mcp/detect.js';
import { credentialsOf } from '../secrets/credentials.js';
import { isSecretMember } from '../secrets/named.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { redactTake } from '../secrets/redact-frames.js';
import { markFor } from '../secrets/redactor.js';
import { type Field, isWithin, type WalkRules, walk, walkInside } from '../secrets/walk.js';
import { encodeResponse } from './capture.js';
import { encodeMcpResponse } from './mcp-response.js';
import { wireTexts } from './wire-texts.js';

/** Fields that hold ciphertext, digests or the format's own words, which can look like a key only by chance. */
const OPAQUE =
  /^(end|ref|continues|reply\.\d+\.(signature|encrypted)|request\.(api|digests|reasoning|signatures|\w+Id)|wire\.(?!headers|origin|upstream|via|socket)\w+)$/;

/** The digests that stand in a text for a long message, a parameter or an attachment. */
const DIGEST =
  /(\[lines by \d+: [\da-f.; ]*\]|\[(?:\d+ characters: (?:\w{12} ){1,2}|\d+ bytes |image |attachment )?[0-9a-f]{12}\])/;

/** Fields that hold the user's JSON or words, where a key or a number may be a secret too. */
const USERS_JSON = ['args', 'raw', 'body', 'params', 'definitions', 'systemChanges'];

/** Fields in which a list is one text, cut into deltas. */
const CHUNKED = /^(reply\.\d+\.)?(text|reasoning|refusal|args)$/;

/** A field that holds the end of a longer text. */
const EXCERPT = /^request\.values\.\d+\.after$/;

/** Fields that most exchanges share with others. */
const REPEATED = /^request\.(definitions|params|tools)$/;

const pathOf = ({ name, parent }: Field): string => (parent?.parent ? `${pathOf(parent)}.${name}` : `${name}`);

/** A copy of an exchange without secrets in its fields, and the path of each field that had one. */
function redactFields(stored: Exchange, policy: SecretPolicy): { exchange: Exchange; fields: string[] } {
  const { redactor } = policy;
  const fields: string[] = [];
  const noted = <T>(path: string, before: T, after: T): T => {
    if (after !== before) fields.push(path);
    return after;
  };
  const aroundDigests = (text: string): string =>
    text.includes('[') && DIGEST.test(text)
      ? text
          .split(DIGEST)
          .map((part, at) => (at % 2 ? part : redactor.text(part)))
          .join('')
      : policy.redactOnce('text', text, redactor.text);
  const rules: WalkRules = {
    key: (key, field) => (isWithin(field, USERS_JSON) ? noted(pathOf(field), key, redactor.text(key)) : key),
    value(value, field) {
      const path = pathOf(field);
      if (OPAQUE.test(path)) return value;
      if (REPEATED.test(path) && typeof value === 'object')
        return policy.redactOnce<Json>(path, value, () => walkInside(value, rules, field));
      if (EXCERPT.test(path)) return noted('request.values', `…${value}`, aroundDigests(`…${value}`)).slice(1);
      if (typeof value === 'number' && isWithin(field, USERS_JSON)) return noted(path, value, redactor.number(value));
      const text = Array.isArray(value) && CHUNKED.test(path) ? value.join('') : value;
      if (typeof text !== 'string') return undefined;
      const isNamed = isWithin(field.parent, USERS_JSON) && isSecretMember(field.key, text);
      const clean = noted(path, text, isNamed ? markFor(text) : aroundDigests(text));
      return clean === text ? value : clean;
    },
  };
  return { exchange: walk(stored as Json, rules) as Exchange, fields };
}

/**
 * A recording encoded afresh if the frames that it sends hold a secret, as logprobs or an unknown API's deltas can. Where
 * its other fields `hadSecret`, so may a list of the prompt's tokens.
 */
function redactWire(exchange: Exchange, wire: Wire, policy: SecretPolicy, hadSecret: boolean): Exchange | undefined {
  const { redactor } = policy;
  const dialect = dialectNamed(exchange.request?.api);
  // The quick search reads frames as JSON, which those of an unknown API may not be.
  const texts = dialect && !hadSecret ? wireTexts(compileFrames(wire)) : undefined;
  const take = texts?.every((text) => redactor.find(text).length === 0)
    ? undefined
    : renderRecording(openRecording(exchange, wire));
  const promptHasSecret = (): boolean => hadSecret;
  if (!take || !redactTake(take, redactor, dialect, promptHasSecret).changed) return undefined;
  const { framing, body, ends, status, headers, stop, recorded } = take;
  let at = 0;
  const chunks = ends.map((end, index) => {
    at += recorded?.gaps[index] ?? 0;
    return { end, at };
  });
  const timing = { headersAt: wire.wait ?? 0, chunks, stoppedAt: at + (wire.tail ?? 0) };
  const capture = { status, headers, body, stop: stop === 'stall' ? 'end' : stop, ...timing };
  const fresh = isMcpLine(exchange.http)
    ? encodeMcpResponse(capture, policy)
    : encodeResponse(capture, { dialect, expected: wire.framing ? framing : undefined, policy, promptHasSecret });
  return {
    ...exchange,
    reply: fresh.reply,
    id: fresh.id,
    wire: {
      at: wire.at,
      clock: wire.clock,
      digest: wire.digest,
      origin: wire.origin,
      upstream: wire.upstream,
      via: wire.via,
      ...fresh.wire,
      headers: wire.headers,
      socket: wire.socket,
    },
  };
}

/** A stored exchange without secrets, and the fields that held any. The policy learns the credentials in it. */
export function withoutSecrets(stored: Exchange, policy: SecretPolicy): { exchange: Exchange; fields: string[] } {
  const { headers, wire, http = '', request } = stored;
  policy.learn(credentialsOf({ ...wire?.headers, ...headers }, /\?(\S*)/.exec(http)?.[1] ?? '', request?.params));
  const { exchange, fields } = redactFields(stored, policy);
  const encoded = exchange.wire && redactWire(exchange, exchange.wire, policy, fields.length > 0);
  return encoded ? { exchange: encoded, fields: [...fields, 'wire'] } : { exchange, fields };
}

/**
 * Rewrites the documents of a cassette that hold secrets, and gives how many there were. Those that are still as they
 * were `loaded` are not parsed again.
 */
export async function redactCassette(file: string, policy: SecretPolicy, loaded: Entry[] = []): Promise<number> {
  // A recording ends with its checksum.
  const keyOf = ({ bytes }: Entry): string => bytes.toString('latin1', Math.max(0, bytes.length - 16));
  const parsed = new Map(loaded.map((entry) => [keyOf(entry), entry]));
  const entries = loadCassettes([{ name: '', file }]).flatMap((cassette) => cassette.entries);
  const tainted = new Set<Entry | undefined>();
  const edits = entries.flatMap((entry) => {
    const known = parsed.get(keyOf(entry));
    const { document } = known?.bytes.equals(entry.bytes) ? known : entry;
    // What a document takes from another is searched there, but all of it is written again.
    const isTainted =
      tainted.has(entry.cassette.links.parentOf(entry)) ||
      withoutSecrets(entry.cassette.links.withShared(document), policy).fields.length > 0;
    if (isTainted) tainted.add(entry);
    return isTainted ? { add: [withoutSecrets(entry.exchange, policy).exchange], remove: [entry.id] } : [];
  });
  if (edits.length > 0) await editCassette(file, edits);
  return edits.length;
}
