import type { SecretPolicy } from './policy.js';

/** Keeps what is worked out from the redacted form of one text, until the run learns a credential that is in that text. */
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
