import { findNodeAtLocation, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { MockllmError } from '../../base/errors.js';
import { parseJson } from '../../base/json.js';
import { lazy } from '../../base/lazy.js';
import type { Source } from './field.js';

/** Parses a JSON file. Positions cost a second, slower parse, which is made only when a message needs one. */
export function jsonSource(content: string, file: string): Source {
  const errors: ParseError[] = [];
  const tree = lazy(() => {
    try {
      return parseTree(content, errors, { disallowComments: true });
    } catch {
      throw new MockllmError(`${file}: its JSON is nested too deeply`);
    }
  });
  const lineStarts = lazy(() => Array.from(content.matchAll(/\n/g), (match) => match.index + 1));
  const lineAt = (offset: number): number => lineStarts().findLastIndex((start) => start <= offset) + 2;

  const root = parseJson(content);
  if (root === undefined) {
    tree();
    const [first] = errors;
    const cause = first ? printParseErrorCode(first.error).replace(/\B[A-Z]/g, ' $&') : 'unexpected character';
    throw new MockllmError(`${file}:${lineAt(first?.offset ?? 0)}: not valid JSON: ${cause.toLowerCase()}`);
  }
  return {
    file,
    root,
    lineOf(path) {
      const top = tree();
      const node = top && findNodeAtLocation(top, path);
      return node && lineAt(node.offset);
    },
  };
}
