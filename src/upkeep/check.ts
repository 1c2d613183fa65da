import { sep } from 'node:path';
import { requestNamedBy } from '../answer/hand-written.js';
import { digest } from '../base/digest.js';
import { TEST_CASSETTES } from '../base/file-names.js';
import { canonical } from '../base/json.js';
import { groupBy, pushTo } from '../base/lists.js';
import { count } from '../base/text.js';
import { type Cassette, lacksFile } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange } from '../cassette/exchange.js';
import { groupTakes } from '../match/candidates.js';
import { agreedAnswer } from '../match/match.js';
import { type StoredRequest, StoredRequests } from '../match/stored-request.js';
import { socketProtocolAt } from '../protocols/sockets.js';
import { withoutSecrets } from '../record/stored-secrets.js';
import { maskedDigestOf } from '../request/masked-digest.js';
import { findValues, isClock, mask, type RunValues } from '../request/masks.js';
import { textsOf } from '../request/model-input.js';
import type { MatchRules } from '../request/rules.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { ageOf } from './read.js';

/** Something wrong with a cassette. The message never quotes a secret. */
export interface Finding {
  kind: 'broken' | 'secret' | 'ambiguous' | 'old' | 'unused';
  file: string;
  line: number;
  message: string;
}

/** A finding about an entry. */
export function findingAt({ cassette, line }: Entry, kind: Finding['kind'], message: string): Finding {
  return { kind, file: cassette.file, line, message };
}

/** Why a cassette cannot be served, if it cannot. */
export function brokenIn({ file, fault, entries, links }: Cassette): Finding[] {
  if (fault === undefined)
    return entries.flatMap((entry) => {
      if (lacksFile(entry)) return findingAt(entry, 'broken', `file: ${entry.exchange.file} does not exist`);
      const broken = links.wrongLinkOf(entry) ?? links.lossOf(entry);
      return broken ? findingAt(entry, 'broken', broken) : [];
    });
  const [, line = 1, message = fault] = /^(?::(\d+))?: (.*)/s.exec(fault.slice(file.length)) ?? [];
  return [{ kind: 'broken', file, line: Number(line), message }];
}

const REVOKE = 'revoke it, then remove it or record again';

/** The secrets in a cassette's name, exchanges and comments. A broken cassette is searched as plain text. */
export function secretsIn(cassette: Cassette, policy: SecretPolicy): Finding[] {
  const { file, name, bytes, entries, fault } = cassette;
  const { redactor } = policy;
  const findings: Finding[] = [];
  const note = (line: number, where: string): void =>
    void findings.push({ kind: 'secret', file, line, message: `a secret in ${where}; ${REVOKE}` });
  if (redactor.find(name).length > 0) note(1, "the file's name");
  for (const entry of entries) {
    const { fields } = withoutSecrets(entry.document, policy);
    if (fields.length > 0) note(entry.line, [...new Set(fields)].join(', '));
  }
  if (findings.length > 0) return findings;
  const text = bytes.toString();
  for (const { 0: part, index } of text.matchAll(fault ? /.+/g : /(?<!\S)#(?! crc \w{8}$).+/gm)) {
    if (redactor.find(part).length > 0) note(text.slice(0, index).split('\n').length, 'this line');
  }
  return findings;
}

/** A cassette's recordings that are more than some days old, as one finding. */
export function oldIn({ entries }: Cassette, maxAge: number): Finding[] {
  const age = (entry: Entry): number => ageOf(entry.exchange.wire?.at) ?? 0;
  const old = entries.filter((entry) => age(entry) > maxAge).sort((a, b) => age(b) - age(a));
  if (!old[0]) return [];
  const oldest = count(Math.floor(age(old[0])), 'day');
  return [
    findingAt(
      old[0],
      'old',
      `${count(old.length, 'recording')} past --max-age, by now ${oldest} old; record again with --force`,
    ),
  ];
}

const withoutClock = (text: string, run: RunValues): string =>
  mask(
    text,
    run,
    findValues(text, run).filter(({ kind }) => isClock(kind)),
  );

/** Where a recording stands. Few share that, so it spares most the reading of their whole conversation. */
function positionKeyOf({ api, model, stream, turn, step, previous, words, run }: StoredRequest): string {
  return JSON.stringify([api, model, stream, turn, step, previous, withoutClock(words.at(-1) ?? '', run)]);
}

/** Equal for recordings at one position that no request could tell apart. One may have read the clock later than another. */
function contentKeyOf(stored: StoredRequest): string {
  const { tools, params, definitions, run, entry } = stored;
  const words = stored.words.map((text) => withoutClock(text, run));
  const settings = stored.mask(
    canonical([tools, params, definitions, entry.exchange.request?.digests, entry.exchange.request?.audio]),
  );
  const replies = stored.sorted.rounds.map(({ text, calls }) => [text, calls.map(({ tool, args }) => [tool, args])]);
  return digest(JSON.stringify([words, settings, replies, maskedDigestOf(textsOf(stored), run)]));
}

/** Every session of a voice API opens alike. Where recordings of that disagree, mockllm greets and acknowledges by itself. */
const isAnsweredAnyway = ({ http = '', wire }: Exchange): boolean =>
  wire?.socket !== undefined &&
  !wire.socket.after?.includes('+') &&
  socketProtocolAt(http.split(/[ ?]/)[1] ?? '') !== undefined;

/** Exchanges that replay could not choose between: one request with different answers in several cassettes. */
export function ambiguousIn(cassettes: Cassette[], rules: MatchRules): Finding[] {
  const stored = new StoredRequests(rules);
  const requests = new Map<string, Entry[]>();
  // A plugin loads each of its cassettes alone.
  for (const { entries } of cassettes.filter((cassette) => !cassette.file.split(sep).includes(TEST_CASSETTES))) {
    for (const entry of entries) {
      const { wire, marker, prompt, http, step = 0 } = entry.exchange;
      if (isAnsweredAnyway(entry.exchange)) continue;
      if (wire) pushTo(requests, positionKeyOf(stored.of(entry)), entry);
      else if ((marker ?? prompt ?? http) !== undefined)
        pushTo(requests, `${marker} ${step} ${requestNamedBy(entry.exchange)}`, entry);
    }
  }
  const keyOf = (entry: Entry): string => (entry.exchange.wire ? contentKeyOf(stored.of(entry)) : '');
  const contested = [...requests.values()].filter((all) => all.some(({ cassette }) => cassette !== all[0]?.cassette));
  const alike = contested.flatMap((entries) => [...groupBy(entries, keyOf).values()]);
  return alike.flatMap((entries) => {
    const outcome = agreedAnswer(
      groupTakes(entries, () => ''),
      stored,
    );
    const [first, ...others] = ('takes' in outcome ? [] : (outcome.ambiguous ?? [])).map(([entry]) => entry);
    if (!first) return [];
    const places = others.slice(0, 3).map(({ place }) => place);
    const remedy = 'remove one, or pass --isolated if tests select cassettes by name';
    return findingAt(first, 'ambiguous', `the same request has another answer in ${places.join(', ')}; ${remedy}`);
  });
}
