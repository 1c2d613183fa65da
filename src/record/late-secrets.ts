import { existsSync, rmSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';
import { loadCassettes, slug } from '../cassette/load.js';
import { editCassette } from '../cassette/write.js';
import type { Location } from '../journal/entry.js';
import type { LiveRequest } from '../request/live-request.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { redactCassette } from './stored-secrets.js';

/** A file that this run has written to. */
interface Written {
  /** The version of the policy under which its first exchange was redacted. */
  version: number;
  /** The start of the message that it is named after, if this run named it. */
  opening?: string;
  /** What the journal says of it. */
  locations: Location[];
}

/** More of a message than its cassette's name is made of, by the length of a long credential. */
const OPENING_LENGTH = 4000;

const nameOf = (opening: string): string => slug(opening.replace(/‹\w+›|(\[|ek_)REDACTED\]?/g, ' '));

/** Removes from a run's recordings the credentials that it saw only after they were saved. */
export class LateSecrets {
  readonly #policy: SecretPolicy;
  /** The files that were there before the run, which keep their names. */
  readonly #earlier: Set<string>;
  readonly #written = new Map<string, Written>();

  constructor(policy: SecretPolicy, earlier: string[]) {
    this.#policy = policy;
    this.#earlier = new Set(earlier);
  }

  /** Notes that an exchange was saved, redacted under a version of the policy. */
  note(location: Location, version: number, live?: LiveRequest): void {
    const written = this.#written.get(location.file) ?? { version, locations: [] };
    this.#written.set(location.file, written);
    written.version = Math.min(written.version, version);
    written.locations.push(location);
    if (!live || live.call.cassette !== undefined || written.opening !== undefined) return;
    written.opening = Buffer.from(live.mask(live.position.words[0] ?? '').slice(0, OPENING_LENGTH)).toString();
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
    const renamed = nameOf(redactor.text(opening));
    const unnamed = redactor.findCredentials(name).length > 0 ? redactor.text(name) : name;
    const clean = renamed === nameOf(opening) ? unnamed : renamed;
    if (clean === name) return;
    const [cassette] = loadCassettes([{ name, file }]);
    if (!cassette || cassette.problem) return;
    const target = join(dirname(file), clean + extname(file));
    await editCassette(target, [{ add: cassette.entries.map((entry) => entry.exchange) }]);
    rmSync(file);
    // The log and the notes hold the old name, which spells the credential in its own way.
    this.#policy.learn([name.slice([...name].findIndex((char, at) => char !== clean[at]))]);
    for (const location of locations)
      Object.assign(location, { file: target, cassette: location.cassette.replace(name, () => clean) });
  }
}
