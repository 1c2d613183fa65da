import { existsSync, rmSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';
import { loadCassettes } from '../cassette/load.js';
import { editCassette } from '../cassette/write.js';
import type { Location } from '../journal/entry.js';
import type { LiveRequest } from '../request/live-request.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { nameFrom } from './naming.js';
import { redactCassette } from './stored-secrets.js';

/** A file that this run has written to. */
interface Written {
  /** The oldest version of the secret policy under which one of its exchanges was redacted. */
  version: number;
  /** The start of the message that it is named after, if this run named it. */
  opening?: string;
  /** The journal's references to it, which are updated if it is renamed. */
  locations: Location[];
}

/** How much of a message to keep: the part that a name is made of, and all of a long credential that starts there. */
const OPENING_LENGTH = 4000;

/** Removes from a run's recordings the credentials that it saw only after they were saved. */
export class LateSecrets {
  readonly #policy: SecretPolicy;
  /** The files that were there before the run, which keep their names. */
  readonly #earlier: Set<string>;
  readonly #written = new Map<string, Written>();

  constructor(policy: SecretPolicy, earlier: { file: string }[]) {
    this.#policy = policy;
    this.#earlier = new Set(earlier.map(({ file }) => file));
  }

  /** Notes that an exchange was saved, redacted under a version of the policy. */
  note(location: Location, version: number, live?: LiveRequest): void {
    const written = this.#written.get(location.file) ?? { version, locations: [] };
    this.#written.set(location.file, written);
    written.version = Math.min(written.version, version);
    written.locations.push(location);
    if (!live || live.call.cassette !== undefined || written.opening !== undefined) return;
    // A copy, since a slice would keep the whole request in memory.
    written.opening = Buffer.from(live.mask(live.words[0] ?? '').slice(0, OPENING_LENGTH)).toString();
  }

  /** Rewrites and renames the files that need it. */
  async remove(): Promise<void> {
    const { version } = this.#policy;
    const stale = [...this.#written].filter(([file, written]) => written.version < version && existsSync(file));
    for (const [file] of stale) await redactCassette(file, this.#policy);
    for (const [file, written] of stale) if (!this.#earlier.has(file)) await this.#rename(file, written);
  }

  async #rename(file: string, { opening = '', locations }: Written): Promise<void> {
    const { redactor } = this.#policy;
    const name = basename(file, extname(file));
    const renamed = nameFrom(redactor.text(opening));
    const redactedName = redactor.findCredentials(name).length > 0 ? redactor.text(name) : name;
    const clean = renamed === nameFrom(opening) ? redactedName : renamed;
    if (clean === name) return;
    const [cassette] = loadCassettes([{ name, file }]);
    if (!cassette || cassette.problem) return;
    const target = join(dirname(file), clean + extname(file));
    await editCassette(target, [{ add: cassette.entries.map((entry) => entry.exchange) }]);
    rmSync(file);
    // The log and the notes hold the old name, with the credential in lower case and dashes. Redact that spelling too.
    this.#policy.learn([name.slice([...name].findIndex((char, at) => char !== clean[at]))]);
    for (const location of locations)
      Object.assign(location, { file: target, cassette: location.cassette.replace(name, () => clean) });
  }
}
