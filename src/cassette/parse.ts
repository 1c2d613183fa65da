import { type Document, isMap, isScalar, isSeq, visit } from 'yaml';
import { exactInteger } from '../base/exact-json.js';
import { type FileLine, readYaml } from '../base/yaml.js';
import { type Exchange, FORMAT_VERSION } from './exchange.js';
import { quickRead } from './quick-read.js';
import { checkWire } from './recording.js';
import { toExchange } from './schema.js';
import { unfolded } from './take-line.js';

const TEXT_KEYS = new Set(
  'ref continues marker earlier prompt later assistant result of reference context again after value paramsId definitionsId body label reply reasoning text refusal tool id finish requestId message model system systemId transcript at digest ms order noise'.split(
    ' ',
  ),
);
const TEXT_MAPS = new Set(['headers', 'cuts', 'digests', 'vars', 'systemChanges']);
/** These hold the user's own JSON, where a number is a number. */
const FREE_KEYS = new Set(['args', 'raw', 'params', 'definitions', 'fault']);

/** Where the format wants text, `42`, `1e3`, `true` and `null` mean what was typed. */
function keepAsTyped(node: unknown, isText: boolean, parentKey = ''): void {
  if (isScalar(node)) {
    if (isText && typeof node.value !== 'string') node.value = node.source ?? '';
  } else if (isSeq(node)) for (const item of node.items) keepAsTyped(item, isText);
  else if (isMap(node)) {
    for (const { key, value } of node.items) {
      const name = String(key);
      if (FREE_KEYS.has(name) || (name === 'body' && parentKey === 'error')) continue;
      keepAsTyped(value, TEXT_KEYS.has(name) || TEXT_MAPS.has(parentKey), name);
    }
  }
}

function readDocument(document: Document): unknown {
  keepAsTyped(document.contents, false);
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'number' && /^-?\d{16,}$/.test(scalar.source ?? ''))
        scalar.value = exactInteger(scalar.source ?? '');
    },
  });
  return document.toJS();
}

/** Parses and checks one document of a cassette. An empty document gives `undefined`. */
export function parseExchange(bytes: Buffer, place: () => FileLine, sealed: boolean): Exchange | undefined {
  const checked = (value: unknown): Exchange => {
    const exchange = toExchange(unfolded(value));
    if (!sealed) checkWire(exchange);
    return exchange;
  };
  try {
    const regular = quickRead(bytes.toString(), sealed);
    // Checking costs as much as reading, and what mockllm wrote in today's format needs none.
    if (regular)
      return sealed && regular.mockllm === FORMAT_VERSION ? (unfolded(regular) as Exchange) : checked(regular);
  } catch {
    // Only the parser knows on which line the fault is, or that a number was meant as text.
  }
  return readYaml(bytes, place, (document) => {
    const value = readDocument(document);
    return value === null ? undefined : checked(value);
  });
}
