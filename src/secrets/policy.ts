import { isObject, type Json, sameJson } from '../base/json.js';
import { MB } from '../base/limits.js';
import { memoize } from '../base/memoize.js';
import { CredentialIndex } from './credential-index.js';
import { type CredentialListener, credentialsIn } from './credentials.js';
import { findEscaped } from './escapes.js';
import { findNamed, isSecretMember, MAY_NAME_SECRET } from './named.js';
import { type Redactor, redactorOf } from './redactor.js';
import { isAlphanumeric, isReal } from './shapes.js';

/** Signed requests each bring a credential of their own, so past either limit the older half is forgotten. */
const MOST = { credentials: 20_000, characters: 4 * MB };

/** A longer value is not learned as a credential. It is still redacted where it appears under a secret's name. */
const LONGEST = 16_384;

/** How many characters of values without secrets are remembered. Past that, all are forgotten. */
const MOST_CLEAN = 4 * MB;

/** The lengths of the texts that are remembered. A shorter one is searched as quickly as it is looked up. */
const REMEMBERED = { from: 100, to: MB / 4 };

/** A credential, as data that can cross to a worker. `issued` says that a reply gave it out. */
export interface Credential {
  value: string;
  issued?: boolean;
}

/** What is secret in a run: the user's patterns, and every credential that the run has seen. */
export class SecretPolicy implements CredentialListener {
  /** From `--redact`. Each has the `g` flag. */
  readonly patterns: RegExp[];
  /** Removes every secret that is known when it is called. */
  readonly redactor: Redactor;
  /** Ignores the credentials that the run learns, so its results never change and can be cached. */
  readonly constant: Redactor;
  /** Grows with each credential learned. */
  version = 0;
  readonly #lasting: string[];
  readonly #index = new CredentialIndex();
  readonly #known = new Map<string, Credential>();
  #log: Credential[] = [];
  #characters = 0;
  /** The searches that each text has passed since the last credential was learned, and the size of those texts. */
  #clean = { searches: new Map<string, string[]>(), characters: 0, version: 0 };

  #names?: { version: number; redact(name: string): string };

  /** `lasting` credentials are never forgotten. */
  constructor(patterns: RegExp[], lasting: string[] = []) {
    this.patterns = patterns;
    this.redactor = redactorOf(patterns, this.#index);
    this.constant = redactorOf(patterns, new CredentialIndex());
    this.#lasting = lasting.filter(isReal);
    this.learn(this.#lasting);
  }

  /** Learns credentials, unless they are dummies. */
  learn(values: string[]): void {
    for (const value of values) if (isReal(value)) this.add({ value });
  }

  /** Learns a credential, even one that looks like a dummy. */
  add({ value, issued }: Credential): void {
    const known = this.#known.get(value);
    if ((known && (known.issued || !issued)) || value.length > LONGEST || value.includes('REDACTED')) return;
    if (this.#log.length >= MOST.credentials || this.#characters >= MOST.characters) this.#forget();
    // A slice would keep the whole request alive.
    this.#keep({ value: Buffer.from(value).toString(), issued });
    this.version++;
  }

  /** Learns the credentials in a request's settings. */
  learnSettings(settings: Json): void {
    this.learn(credentialsIn(settings));
  }

  /**
   * Learns the secrets that content gives by name, such as a tool's arguments or result. Only values that cannot be
   * ordinary words are learned, and so redacted everywhere. The others are redacted just where they are named.
   */
  learnContent(content: Json, issued = false, name = ''): void {
    if (Array.isArray(content)) for (const item of content) this.learnContent(item, issued);
    else if (isObject(content)) for (const key in content) this.learnContent(content[key], issued, key);
    else if (typeof content === 'string') {
      const values = isSecretMember(name, content) ? [content] : this.#namedIn(content);
      for (const value of values)
        if (isReal(value) && (isAlphanumeric(value) || value.length >= 20)) this.add({ value, issued });
    }
  }

  #namedIn(text: string): string[] {
    if (this.#isClean('named', text, () => !MAY_NAME_SECRET.test(text))) return [];
    const places = [...findNamed(text), ...findEscaped(text, namedInOrder)];
    return places.map(([start, end]) => text.slice(start, end));
  }

  /**
   * Redacts a value that many requests repeat, such as a list of tools or an earlier message, unless the same redaction
   * has already left it as it is. `how` names that redaction.
   */
  redactOnce<T extends Json>(how: string, value: T, redact: (value: T) => T): T {
    let redacted = value;
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    this.#isClean(`${how} ${typeof value}`, text, () => {
      redacted = redact(value);
      return sameJson(redacted, value);
    });
    return redacted;
  }

  /** Whether a text passes a search for secrets. That search is skipped if the text has passed it before. */
  #isClean(search: string, text: string, passes: () => boolean): boolean {
    if (text.length < REMEMBERED.from || text.length > REMEMBERED.to) return passes();
    if (this.#clean.version !== this.version || this.#clean.characters > MOST_CLEAN)
      this.#clean = { searches: new Map(), characters: 0, version: this.version };
    const clean = this.#clean;
    const passed = clean.searches.get(text);
    if (passed?.includes(search)) return true;
    if (!passes()) return false;
    if (passed) passed.push(search);
    else clean.searches.set(text, [search]);
    clean.characters += passed ? 0 : text.length;
    return true;
  }

  /** Redacts a short text that many requests have, such as a path or a model's name. */
  redactName(name: string): string {
    if (this.#names?.version !== this.version)
      this.#names = { version: this.version, redact: memoize(this.redactor.text) };
    return this.#names.redact(name);
  }

  wasIssued(value: string): boolean {
    return this.#known.get(value)?.issued === true;
  }

  /** What has been learned since an earlier version. */
  since(version: number): Credential[] {
    return this.#log.slice(Math.max(0, this.#log.length - (this.version - version)));
  }

  #keep(credential: Credential): void {
    if (!this.#known.has(credential.value)) this.#index.add(credential.value);
    this.#known.set(credential.value, credential);
    this.#log.push(credential);
    this.#characters += credential.value.length;
  }

  #forget(): void {
    const newer = this.#log.slice(Math.ceil(this.#log.length / 2));
    this.#index.clear();
    this.#known.clear();
    this.#log = [];
    this.#characters = 0;
    for (const credential of [...this.#lasting.map((value) => ({ value })), ...newer]) this.#keep(credential);
  }
}

const namedInOrder = (text: string): ReturnType<typeof findNamed> => findNamed(text).sort(([a], [b]) => a - b);
