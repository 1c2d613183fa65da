import { isUtf8 } from 'node:buffer';
import { type CollectionTag, isNode, LineCounter, parseDocument, type ScalarTag } from 'yaml';
import { MockllmError, messageOf } from '../../base/errors.js';
import { checkNesting } from '../../base/yaml.js';
import { isEncoded, type Source } from './field.js';

const STANDARD = 'tag:yaml.org,2002:';

function plain(name: string, test: RegExp, resolve: (source: string) => unknown): ScalarTag {
  return { tag: STANDARD + name, default: true, test, resolve };
}

/** Bytes that are UTF-8 become a string, so that they can be a key. They encode back to the same bytes. */
function binary(tag: string): ScalarTag {
  return {
    tag,
    resolve(source, onError) {
      if (!isEncoded(source, 'base64')) onError('A binary value is not base64');
      const value = Buffer.from(source, 'base64');
      return isUtf8(value) ? value.toString() : value;
    },
  };
}

/** aiohttp's header names are instances of a string subclass, which PyYAML writes as a list of one. */
function headerName(form: string): CollectionTag {
  return {
    tag: `${STANDARD}python/object/${form}:multidict._multidict.istr`,
    collection: 'seq',
    resolve: (node) => node.items[0],
  };
}

/**
 * Only the spellings that PyYAML, Psych and go-yaml write for null, booleans and numbers. Neither standard schema fits:
 * PyYAML leaves the strings `n` and `y` unquoted, which YAML 1.1 reads as booleans, and also `1e3` and `089`, which
 * YAML 1.2 reads as numbers. A value with any other tag, such as `!!python/unicode`, is read as if it had none.
 */
const TAGS = [
  plain('null', /^(?:null|~|)$/, () => null),
  plain('bool', /^(?:true|false)$/, (source) => source === 'true'),
  plain('int', /^-?(?:0|[1-9]\d*)$/, (source) => (Number.isSafeInteger(+source) ? +source : BigInt(source))),
  plain('float', /^-?\d+\.\d+(?:e[-+]\d+)?$/, Number),
  binary(`${STANDARD}binary`),
  binary('!binary'),
  headerName('new'),
  headerName('apply'),
];

/** libyaml before 0.2 closes a quoted string that ends in a newline at the left margin, where YAML 1.2 forbids it. */
function indentClosingQuotes(content: string): string {
  return content.replace(/\n'(?=\n|$)/g, `\n${' '.repeat(80)}'`);
}

/** Parses a YAML file as the recorders' own libraries would, without constructing anything that a tag names. */
export function yamlSource(content: string, file: string): Source {
  try {
    checkNesting(content);
  } catch (cause) {
    throw new MockllmError(`${file}: not a valid YAML cassette: ${messageOf(cause)}`);
  }
  const lineCounter = new LineCounter();
  const document = parseDocument(indentClosingQuotes(content), {
    schema: 'failsafe',
    customTags: TAGS,
    lineCounter,
    logLevel: 'error',
    prettyErrors: false,
    uniqueKeys: false,
  });
  const [error] = document.errors;
  if (error) {
    const cause = error.code === 'MULTIPLE_DOCS' ? 'it holds more than one document' : error.message.split(/: |\n/)[0];
    throw new MockllmError(`${file}:${lineCounter.linePos(error.pos[0]).line}: not a valid YAML cassette: ${cause}`);
  }
  try {
    return {
      file,
      root: document.toJS(),
      lineOf(path) {
        const node = document.getIn(path, true);
        return isNode(node) && node.range ? lineCounter.linePos(node.range[0]).line : undefined;
      },
    };
  } catch (cause) {
    throw new MockllmError(`${file}: not a valid YAML cassette: ${messageOf(cause)}`);
  }
}
