import { matchAt } from '../base/search.js';
import type { SecretSpan } from './escapes.js';
import { ESCAPE_BEFORE, isAlphanumeric, looksRandom } from './shapes.js';

// Secrets that are known by what they are called: `NAME=value`, JSON members, and passwords in URLs.

const PASSWORD_NAME = /pass(?:word|wd|phrase)$|_(?:pass|pwd)$/i;
const SECRET_NAME =
  /(?:api|secret|private|access|account|subscription)[-_]?key$|secret_key_base$|.secret$|authorization$|(?:access|api|auth|authorization|bearer|bot|refresh|security|session|(?<![a-z])id)[-_]?token$/i;
/** Names that are often used for harmless values too, so the value must also look like a secret. */
const AMBIGUOUS_NAME =
  /^(?:[Tt]oken|TOKEN|[Ss]ecret|SECRET|[Cc]redentials?|Pwd)$|_(?:KEY|TOKEN)$|(?:signing|encryption|master)(?:_k|K)ey$|(?:git[hl][ua]b|slack|npm|private|jwt)(?:_t|T)oken$/;
const PUBLIC_NAME = /PAGE|NEXT|CURSOR|CONTINUATION|CACHE|IDEMPOTENCY|PUBLI|PARTITION|PRIMARY|SORT|OBJECT|S3_KEY/;

/** A placeholder such as `<key>` or `$KEY`, or a value that is already masked. */
const TEMPLATE = /^(?:<.*>$|\$[{(]|\$[A-Za-z_]+$|\$\d$|\{|%[(s]|%\w+%$|\*+$|x{3,}$)|REDACTED|\.\.\.|…/i;
const FILLER =
  /^(?:(?:my|the|an?|some|new|old|api|access|refresh|auth|client|user|db|openai|key|token|secret|password|here|goes|value|test|dummy|fake|example|sample|placeholder|change|me|todo|str|string|text|none|null|nil|undefined|true|false|required|optional|hidden|masked|empty|bearer|sk)[-_ ]?){1,6}$|(?<![a-z])(?:your|enter|insert|replace)(?![a-z])|^your|x{4}|\*{3}/i;
/** Source code and not a value: a variable, a member, a call, a type, a path, or what follows a quote that closes a string. */
const CODE =
  /^[A-Z]+(?:_[A-Z]+\d?)+$|^[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)*[([]|^[a-z_]+(?:\??\.[A-Za-z_]\w*)+!?$|^[A-Z][a-z]+\d+[A-Z][a-z]+$|^[\s)\]}[(+,;.:=>|~/\\]/;

const isSureName = (name: string): boolean => PASSWORD_NAME.test(name) || SECRET_NAME.test(name);
const isSecretName = (name: string): boolean =>
  isSureName(name) || (AMBIGUOUS_NAME.test(name) && !PUBLIC_NAME.test(name));

/** `literal` says that the value is data for certain, as in quotes or a `.env` file, and so not the name of a variable. */
function isSecretValue(name: string, value: string, literal: boolean): boolean {
  const isPassword = PASSWORD_NAME.test(name);
  const isSure = isSureName(name);
  if (value.length < 4 || TEMPLATE.test(value)) return false;
  if (looksRandom(value) && isAlphanumeric(value) && !/[\s([]/.test(value)) return true;
  if (FILLER.test(value) || CODE.test(value)) return false;
  if (/\s/.test(value)) return isPassword && literal && /^[a-z\d]+(?: [a-z\d]+){3,}$/.test(value) && !PROSE.test(value);
  if (!isSure) return /[A-Z]$|secret/.test(name) && value.length >= 12 && isAlphanumeric(value);
  if (/^\d+$/.test(value)) return isPassword || value.length >= 12;
  if (literal) return /[!-~]/.test(value);
  return (
    value.length >= 6 && isAlphanumeric(value) && !/^[a-z]+\d?(?:_[a-z]+\d?)+$|^(?:pass(?:word)?|token)\d$/.test(value)
  );
}

const PROSE = /\b(?:password|must|is|be|the|to|not|too)\b/;
const SCHEME = /^(?:Bearer|Basic|Token) +/i;
const NAME_END = '(?:key(?:_base)?|token|secret|credentials?|pass(?:word|wd|phrase)?|pwd|authorization)';
/** Lists of variables give each as a `name` and then a `value`, in JSON or in YAML. */
const THEN_VALUE = String.raw`(?:(?:\\*["'])?(?:,|\r?\n|\\+n)(?:\s|\\+n){0,40}\\*["']?value)?`;
const ENDS_LIKE_NAME = new RegExp(`${NAME_END}$`, 'i');

/** Whether a member of a JSON object is a secret. */
export function isSecretMember(name: string, value: string): boolean {
  return ENDS_LIKE_NAME.test(name) && isSecretName(name) && isSecretValue(name, value.replace(SCHEME, ''), true);
}

/** A quick test: where it fails, `findNamed` finds nothing, even once the text's JSON escapes are decoded. */
export const MAY_NAME_SECRET = new RegExp(
  String.raw`${NAME_END}${THEN_VALUE}\\*["']?[ \t]{0,20}[:=]|:\\*/\\*/[^\s/@]{1,600}@`,
  'i',
);

const ASSIGNMENT = new RegExp(
  String.raw`(${NAME_END})${THEN_VALUE}(["']?)([ \t]{0,20}[:=][ \t]{0,20})(["'\x60]?)((?:Bearer|Basic|Token) +)?`,
  'gi',
);
const NAME_BEFORE = new RegExp(String.raw`(?<=^|[^\w-]|${ESCAPE_BEFORE})[\w-]*$`);
const QUOTED: Record<string, RegExp> = {
  '"': /(?:[^"\\\n]|\\.){1,4096}(?="|$)/y,
  "'": /[^'"\n]{1,4096}(?='|$)/y,
  '`': /[^`"\n]{1,4096}(?=`|$)/y,
};
/** A bare value is printable ASCII without quotes. It ends at a separator, or at an `=` that is not base64's padding. */
const BARE = /[!#$%(*+\--:>-[^_a-|~]{1,4096}=*/y;
/** A value on a line of its own, as in a `.env` file, may also hold separators. */
const REST_OF_LINE = /(?![^\n]{0,200}[&;]\w+=)[!#-&(-[\]-_a-~]{1,4096}(?<![,;])(?=[\r\n]|$)/y;

const URL_PASSWORD = /(?<=[a-z\d]):\/\/[^\s/?#:"<>\\]{0,200}:([^\s/?#"<>\\]{1,400})@(?=[\w[$<{…-]|$)/gi;

const nameEndingAt = (text: string, end: number): string =>
  NAME_BEFORE.exec(text.slice(Math.max(0, end - 80), end))?.[0] ?? '';

function assigned(
  text: string,
  { 0: lead, 1: ending = '', 2: closing = '', 3: sign = '', 4: quote = '', index }: RegExpExecArray,
): SecretSpan[] {
  const nameEnd = index + ending.length;
  const name = nameEndingAt(text, nameEnd);
  if (!isSecretName(name)) return [];
  const start = index + lead.length;
  const startsLine = sign === '=' && !quote && (text[nameEnd - name.length - 1] ?? '\n') === '\n';
  const line = startsLine ? matchAt(REST_OF_LINE, text, start) : '';
  const value = line || matchAt(QUOTED[quote] ?? BARE, text, start).replace(quote ? /^$/ : /[.:?]$/, '');
  const isSetting = line !== '' || (sign === '=' && name === name.toUpperCase());
  // In JSON, a bare value that is no number is `null` or the like, and in code a quoted name's is an expression.
  if (closing && !quote && !/^\d+$/.test(value)) return [];
  return isSecretValue(name, value, quote !== '' || isSetting) ? [[start, start + value.length]] : [];
}

const ANY_VALUE = new RegExp(
  String.raw`(${NAME_END})${THEN_VALUE}\\*["']?[ \t]{0,20}[:=][ \t]{0,20}\\*["']?(?:Bearer +)?(?!(?:null|undefined|None)\b)([^\s"'\\,;&{}[\]]+)`,
  'gi',
);

/** A text with `mark` for each value under a secret's name, even a dummy that would not be redacted. */
export function withNamedMarked(text: string, mark: string): string {
  let [marked, at] = ['', 0];
  for (const { 0: all, 1: ending = '', 2: value = '', index } of text.matchAll(ANY_VALUE)) {
    if (!isSecretName(nameEndingAt(text, index + ending.length))) continue;
    marked += text.slice(at, index + all.length - value.length) + mark;
    at = index + all.length;
  }
  return marked + text.slice(at);
}

/** Where a text gives a secret under a name that says so, or as the password in a URL. Code and placeholders stay. */
export function findNamed(text: string): SecretSpan[] {
  const places = [...text.matchAll(ASSIGNMENT)].flatMap((match) => assigned(text, match));
  for (const { 0: all, 1: password = '', index } of text.matchAll(URL_PASSWORD)) {
    const end = index + all.length - 1;
    if (!TEMPLATE.test(password)) places.push([end - password.length, end]);
  }
  return places;
}
