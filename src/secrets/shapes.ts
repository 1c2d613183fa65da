const BASE64 = '[A-Za-z0-9+/]';
const PEM_LINE = (word: string): string => `-----${word} [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----`;
const PEM_BREAK = String.raw`(?:[^A-Za-z+/]|\\[nr]|%0[AD]){0,20}`;
const PEM_HEADERS = String.raw`(?:${PEM_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,80}(?![^\n\\])){0,3}`;

/** Prose may name a private key's first line, so the key's own text must follow: at once, or as a full line soon after. */
const PEM_CONTENT = String.raw`${PEM_HEADERS}${PEM_BREAK}(?:(?:MI[IGH]|MC4C|b3Bl)${BASE64}{4}|${BASE64}{24})|[^\n]{0,4}\n.{0,100}?${BASE64}{64}`;

/** A PEM key, up to its END line or else the end of its base64. The search stops at the next key, to stay linear. */
const PRIVATE_KEY = new RegExp(
  String.raw`${PEM_LINE('BEGIN')}(?=${PEM_CONTENT})(?:(?:(?!-----BEGIN )[\s\S])*?${PEM_LINE('END')}|${PEM_HEADERS}(?:(?:\s|\\+[nr]){0,20}[A-Za-z0-9+/=]{16,})*(?:(?:\s|\\+[nr]){0,20}[A-Za-z0-9+/=]+(?=$|["…]))?)`,
);

const KEY_SHAPES = [
  /c?sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|(?=[\w-]{0,40}[A-Za-z0-9]{20})[\w-]{20,})/,
  /AIza[\w-]{35}(?![A-Za-z0-9])|ya29\.[\w.-]{30,}/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])|ABSK[A-Za-z0-9+/]{60,200}={0,2}(?=$|[^A-Za-z0-9+/])|bedrock-api-key-[\w+/=]{30,}/,
  /(?:gsk_|xai-|hf_|pplx-|r8_|npm_|gh[pousr]_)[A-Za-z0-9]{30,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}/,
  /(?:github_pat_|glpat-|nvapi-|xox[abprs]-)[\w-]{20,}/,
  /(?<![_-])(?:eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}|ek_(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{16,})/,
  // The start of a key, where a stream or an excerpt was cut.
  /(?:sk-(?:ant|proj|svcacct|admin|or)-|AIza|AKIA|gsk_)(?=[\w-]{0,40}\d)[\w-]{8,40}(?=$|…)/,
];

/** What ends in a letter or digit and yet is no part of the next word: an escape of JSON, C or a URL, or a colour code. */
export const ESCAPE_BEFORE = String.raw`\\[bfnrtv]|\\u[\dA-Fa-f]{4}|\\x[\dA-Fa-f]{2}|\\0\d\d|%(?:25)?[\dA-Fa-f]{2}|(?:\[|%5[Bb])(?:[\d;?]|%3[Bb]){0,30}[mGHJK]|\x1b\(B`;

const anyShape = KEY_SHAPES.map((shape) => shape.source).join('|');

/** Keys of well-known shapes. A key must start a word, since ciphertext can hold the same letters by chance. */
export const WELL_KNOWN = new RegExp(`(?<![A-Za-z0-9](?<!${ESCAPE_BEFORE}))(?:${anyShape})|${PRIVATE_KEY.source}`, 'g');

/** How every shape starts. Looking for this first is several times quicker, and most text has no key. */
const START =
  /sk[-_]|AIza|ya29|A[KS]IA|ABSK|key-|xai-|hf_|pplx-|r8_|npm_|gh[pousr]_|[er]k_|pat[-_]|nvapi-|xox|eyJ|-BEGIN/;

/** Whether a text holds a key of a well-known shape. */
export const hasKeyShape = (text: string): boolean => START.test(text) && text.search(WELL_KNOWN) >= 0;

/** A short word such as `test` or `dummy-key` is no secret, and removing it would damage the prose that has it. */
export function isReal(credential: string): boolean {
  return credential.length >= 16 || (credential.length >= 8 && isAlphanumeric(credential));
}

/** Whether a value has both a letter and a digit. */
export const isAlphanumeric = (value: string): boolean => /\d/.test(value) && /[a-z]/i.test(value);

/** Whether a value mixes letters, digits and cases as names and words do not. */
export function looksRandom(value: string): boolean {
  return value.length >= 16 && (value.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0) >= 5;
}
