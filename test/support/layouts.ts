import { format } from 'prettier';
import { onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { startSession } from '../../src/server/start.js';
import { provider } from './harness.js';

const withLf = (text) => text.replaceAll('\r\n', '\n');
const commentsIn = (text) => (withLf(text).match(/# Note.*/g) ?? []).map((comment) => `${comment}\n`).join('');
const rewritten = (spell) => (text) =>
  commentsIn(text) +
  parseAllDocuments(text)
    .flatMap((document) => document.toJS() ?? [])
    .map(spell)
    .join('');

/** Ways in which people and their tools lay a cassette out again without changing what it says. */
export const LAYOUTS = {
  comments: (text) => withLf(text).replace(/^ *(?:step|prompt): /gm, (key) => `# Note\n${key}`),
  indented: (text) => withLf(text).replace(/^(?!---|#|$)/gm, '  '),
  'flow style': rewritten((exchange) => `--- ${JSON.stringify(exchange)}\n`),
  CRLF: (text) => withLf(text).replaceAll('\n', '\r\n'),
  'no final newline': (text) => text.trimEnd(),
  'no first marker': (text) => text.replace(/^---\r?\n/, ''),
  'trimmed lines': (text) => text.replace(/[ \t]+$/gm, ''),
  Prettier: (text) => format(text, { parser: 'yaml' }),
  'Prettier with options': (text) =>
    format(text, { parser: 'yaml', tabWidth: 4, printWidth: 40, proseWrap: 'always', singleQuote: true }),
};

/** Records as `mockllm run --record` does: the cassettes change only at the end. */
export async function recordRun(handler, use, options) {
  const { url } = await provider(handler);
  const { mock } = await startSession({ record: true, upstream: url, ...options }, { staged: true });
  onTestFinished(() => mock.close());
  const result = await use(mock);
  return { result, summary: await mock.close({ passed: true }) };
}
