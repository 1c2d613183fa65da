import type { SecretPolicy } from './policy.js';

/** Caches a value computed from one redacted text, until the run learns a credential that occurs in that text. */
export class SecretMemo {
  readonly #policy: SecretPolicy;
  #version = -1;
  #places?: string;
  #value = '';

  constructor(policy: SecretPolicy) {
    this.#policy = policy;
  }

  get(text: string, compute: () => string): string {
    const { version, redactor } = this.#policy;
    if (version === this.#version) return this.#value;
    const places = redactor.findCredentials(text).join();
    if (places !== this.#places) this.#value = compute();
    this.#version = version;
    this.#places = places;
    return this.#value;
  }
}
