import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'prettier';
import { describe, expect, test, vi } from 'vitest';
import { answering, ask, round, system, user } from '../support/chat.js';
import {
  cassettesIn,
  cli,
  editCassettes,
  exchangesIn,
  folder,
  provider,
  record,
  send,
  serve,
  serveCli,
} from '../support/harness.js';
import { LAYOUTS, recordRun } from '../support/layouts.js';

const asking =
  (...prompts) =>
  async (server) => {
    const said = [];
    for (const prompt of prompts) said.push((await ask(server, prompt, { cassette: 'c' })).said);
    return said;
  };
const replay = async (dir, ...prompts) => asking(...prompts)(await serve({ cassettes: dir }));
const answers = (dir) => exchangesIn(dir).map(({ prompt, reply }) => `${prompt} ${reply[0].text ?? reply}`);

describe('pruning', () => {
  test.each([
    ['indented', '---\n  prompt: Used\n  reply: Kept\n'],
    ['in flow style', '--- {prompt: Used, reply: Kept}\n'],
  ])('keeps a used document that is %s', async (_, used) => {
    const dir = folder({ 'c.yaml': `${used}---\nprompt: Unused\nreply: Gone\n` });
    const mock = await serve({ cassettes: dir });
    await ask(mock, 'Used');
    await mock.close({ passed: true, prune: true });
    expect(cassettesIn(dir)).toEqual({ 'c.yaml': used });
  });

  test('removes the unused one of two equal turns, and keeps the comment above the next document', async () => {
    const turn = (reply) => `---\nqueue: true\nreply: ${reply}\n`;
    const rest = '# About Hi\n---\nprompt: Hi\nreply: Hello\n';
    const dir = folder({ 'c.yaml': turn('A') + turn('B') + turn('A') + rest });
    const mock = await serve({ cassettes: dir });
    await asking('Hi', 'One', 'Two')(mock);
    await mock.close({ passed: true, prune: true });
    expect(cassettesIn(dir)['c.yaml']).toBe(turn('A') + turn('B') + rest);
  });

  test('takes a report of cassettes that have been formatted since', async () => {
    const { dir } = await record(answering('Old'), asking('A', 'B'));
    const report = join(folder(), 'run.json');
    const server = await serveCli(['replay', dir, '--report', report]);
    await asking('A')(server);
    await server.stop();
    editCassettes(dir, LAYOUTS.indented);
    expect(await cli(['prune', dir, '--report', report])).toMatchObject({ code: 0 });
    expect(answers(dir)).toEqual(['A Old']);
  });
});

describe('recording again', () => {
  test('replaces every answer in a file that has lost its final newline', async () => {
    const { dir } = await record(answering('Old'), asking('A', 'B'));
    editCassettes(dir, (text) => text.trimEnd());
    await record(answering('New'), asking('A', 'B'), { cassettes: dir });
    expect(answers(dir)).toEqual(['A New', 'B New']);
  });

  test.each(Object.keys(LAYOUTS))('finds a document after "%s", and keeps its system prompt', async (layout) => {
    const [a, b] = ['A', 'B'].map((prompt) => [system('You are the first edition of this agent.'), user(prompt)]);
    const { dir } = await record(answering('Old'), asking(a, b));
    const again = async (recorder) => {
      writeFileSync(join(dir, 'c.yaml'), await LAYOUTS[layout](cassettesIn(dir)['c.yaml']));
      await asking([system('You are the second edition of this agent.'), user('A')])(recorder);
    };
    expect((await record(answering('New'), again, { cassettes: dir })).summary.problems).toEqual([]);
    expect(answers(dir)).toEqual(['A New', 'B Old']);
    expect(exchangesIn(dir)[1].request.system).toBe(b[0].content);
  });

  test.each([
    ['as it goes', record],
    ['at the end of a run', recordRun],
  ])('%s fails if the old answer was edited meanwhile, and keeps both', async (_, recorder) => {
    const { dir } = await record(answering('Old'), asking('A', 'B'));
    const again = (server) => {
      editCassettes(dir, (text) => text.replace('text: Old', 'text: Mine'));
      return asking('A', 'B')(server);
    };
    const { summary } = await recorder(answering('New'), again, { cassettes: dir });
    expect(summary.problems).toEqual([expect.stringMatching(/c\.yaml was edited during the run/)]);
    expect(answers(dir)).toEqual(['A Mine', 'B New', 'A New']);
    expect(readdirSync(dir)).toEqual(['c.yaml']);
  });

  test('by two recorders at once keeps both new answers, the latest first', async () => {
    const { dir } = await record(answering('Old'), asking('A', 'B'));
    const both = async (second) => {
      await record(answering('First'), asking('A'), { cassettes: dir });
      await asking('A')(second);
    };
    expect((await record(answering('Second'), both, { cassettes: dir })).summary.problems).toEqual([]);
    expect(answers(dir)).toEqual(['A Second', 'A First', 'B Old']);
  });
});

describe('the lock', () => {
  /** Makes a recorder stand still inside its lock, at its first call of a function, until the file `go` exists. */
  const standingStill = (call, signals) => `
    const fs = require('node:fs');
    const original = fs.${call};
    fs.${call} = (...args) => {
      fs.writeFileSync(${JSON.stringify(join(signals, 'held'))}, '');
      while (!fs.existsSync(${JSON.stringify(join(signals, 'go'))}))
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      return original(...args);
    };
    require('node:module').syncBuiltinESMExports();`;

  test('is taken from holders that stand still or were killed, and nothing is lost', async () => {
    const big = 'word '.repeat(60_000).match(/.{1,5000}/g);
    const { url } = await provider(answering(({ messages }) => (messages[0].content === 'Big' ? big : 'Said')));
    const contend = async (call, earlier, killed) => {
      const [dir, signals] = [folder(), folder()];
      writeFileSync(join(signals, 'preload.cjs'), standingStill(call, signals));
      const env = { NODE_OPTIONS: `--require ${JSON.stringify(join(signals, 'preload.cjs'))}` };
      const slow = await serveCli(['record', '--upstream', url, dir], { env });
      const slowly = asking(...earlier, 'Slow')(slow);
      await vi.waitUntil(() => existsSync(join(signals, 'held')), { timeout: 15_000 });
      if (killed) await slow.stop('SIGKILL');
      const { summary } = await record(url, asking('Quick'), { cassettes: dir });
      writeFileSync(join(signals, 'go'), '');
      await slowly;
      if (!killed) expect((await slow.stop()).code).toBe(0);
      expect([summary.problems, readdirSync(dir)]).toEqual([[], ['c.yaml']]);
      return exchangesIn(dir).map(({ prompt }) => prompt);
    };
    expect(
      await Promise.all([
        contend('renameSync', []),
        contend('ftruncateSync', ['Big']),
        contend('renameSync', [], true),
      ]),
    ).toEqual([['Quick', 'Slow'], ['Big', 'Quick', 'Slow'], ['Quick']]);
  }, 60_000);
});

describe('formatters and hooks', () => {
  const TEXTS = [
    'Ann  \nBob',
    ' one\ntwo',
    'a\t\nb',
    'a\n \nb',
    'a\n\n\n',
    '\n  a "b"\n',
    'say "a" \\ \nb',
    'a\u00a0\nb',
  ];

  test.each([
    ['a hook that trims lines', (text) => `${text.replace(/[^\S\n]+$/gm, '').trimEnd()}\n`],
    ['Prettier with tabWidth 4', (text) => format(text, { parser: 'yaml', tabWidth: 4 })],
    [
      'Prettier that wraps',
      (text) => format(text, { parser: 'yaml', tabWidth: 3, printWidth: 20, proseWrap: 'always', singleQuote: true }),
    ],
  ])('%s changes no text', async (_, change) => {
    const use = async (server) => {
      const bodies = [];
      for (const [n, text] of TEXTS.entries()) {
        bodies.push((await ask(server, [system(text), user(`${n}${text}.`)], { cassette: 'c' })).text);
        bodies.push((await send(`${server.url}/@c/text/${n}`, { method: 'GET' })).text);
      }
      return bodies;
    };
    const upstream = (request, response) =>
      request.body
        ? answering(request.body.messages[0].content)(request, response)
        : response.writeHead(200, { 'content-type': 'text/plain' }).end(TEXTS[request.url.at(-1)]);
    const { dir, result } = await record(upstream, use);
    const [before, text] = [exchangesIn(dir), cassettesIn(dir)['c.yaml']];
    writeFileSync(join(dir, 'c.yaml'), await change(text));
    expect(exchangesIn(dir)).toEqual(before);
    expect(await use(await serve({ cassettes: dir }))).toEqual(result);
    expect(text).toContain('say "a" \\ ');
  });
});

describe('cassette names', () => {
  const NAMES = [
    ...[
      'is it warm?',
      'is it warm*',
      'is it warm_',
      'is it warm%3F',
      'Case',
      'case',
      'CASE',
      'caf\u00e9',
      'cafe\u0301',
    ],
    ...['con', 'NUL.txt', 'aux/a', 'dot./a', 'space /a', 'Suite/a', 'suite/a', 'suite/b', 'Mockllm', '?'.repeat(200)],
  ];
  const use = (names) => async (server) => {
    const said = [];
    for (const name of names) said.push((await ask(server, 'Hi', { cassette: encodeURIComponent(name) })).said);
    return said;
  };
  const counting = (word) => answering((_, { index }) => `${word} ${index}`);

  test('each get a file of their own that every system can hold, and replay', async () => {
    const { dir } = await record(counting('Old'), use(NAMES));
    const files = Object.keys(cassettesIn(dir));
    const { result } = await recordRun(counting('New'), use(NAMES.toReversed()), { cassettes: dir });
    expect(await use(NAMES.toReversed())(await serve({ cassettes: dir }))).toEqual(result);
    expect(Object.keys(cassettesIn(dir))).toEqual(files);
    const paths = readdirSync(dir, { recursive: true });
    expect(new Set(paths.map((path) => path.normalize().toLowerCase())).size).toBe(paths.length);
    expect(files).toHaveLength(NAMES.length);
    expect(files.join('\n')).not.toMatch(/[*?"<>|]|[. ]\/|^(con|nul|aux|mockllm)[./]/im);
  });

  test('find the files of 0.1.0, which recording under another name leaves alone', async () => {
    const files = { 'is it warm_.yaml': 'prompt: Hi\nreply: Warm\n', 'cafe\u0301.yaml': 'prompt: Hi\nreply: Open\n' };
    const dir = folder(files);
    expect(await use(['is it warm?', 'caf\u00e9'])(await serve({ cassettes: dir }))).toEqual(['Warm', 'Open']);
    await record(answering('New'), use(['is it warm*']), { cassettes: dir });
    expect(cassettesIn(dir)).toMatchObject(files);
    expect(await use(['is it warm*', 'is it warm_'])(await serve({ cassettes: dir }))).toEqual(['New', 'Warm']);
  });

  test('that hold a secret stay apart and replay, with no secret in a file name', async () => {
    const [names, redact] = [['for acct_111', 'for acct_222'], 'acct_\\d+'];
    const { dir, result } = await record(counting('Said'), use(names), { redact });
    expect(readdirSync(dir).join()).not.toContain('acct_');
    expect(await use(names)(await serve({ cassettes: dir, redact }))).toEqual(result);
  });

  test('are not made of a secret that is cut in two', async () => {
    const prompt = `${'!'.repeat(300)}secret hunter2 ${'x '.repeat(1000)}end`;
    const { dir } = await record(answering('Said'), (server) => ask(server, prompt), { redact: 'secret .* end' });
    expect(readdirSync(dir)).toEqual(['conversation-1.yaml']);
  });

  test('do not change the file that was asked for', async () => {
    const dir = folder();
    await record(answering('Said'), (server) => ask(server, 'Hi'), {
      cassettes: join(dir, 'ab1.yaml'),
      redact: 'b\\d',
    });
    expect(readdirSync(dir)).toEqual(['ab1.yaml']);
  });
});

describe('a broken cassette', () => {
  const conflict = (ours, theirs) => `<<<<<<< HEAD\n${ours}=======\n${theirs}>>>>>>> topic\n`;
  const written = (prompt) => `---\nprompt: ${prompt}\nreply: [{text: Mine}]\n`;

  test.each([
    ['run --record', recordRun],
    ['record', record],
  ])('with merge conflicts is recorded afresh by %s', async (_, recorder) => {
    const theirs = cassettesIn((await record(answering('Theirs'), asking('C'))).dir)['c.yaml'];
    const { dir } = await record(answering('Old'), asking('A', 'B'));
    editCassettes(
      dir,
      (text) =>
        text.replace(/ {2}- text: Old\n/, (line) => conflict(line, line.replace('Old', 'Other'))) +
        conflict(written('X'), `${theirs}${written('Y')}---\nprompt: Half\n`),
    );
    const { summary } = await recorder(answering('New'), asking('A'), { cassettes: dir });
    expect(summary).toMatchObject({ problems: [], notes: [expect.stringContaining('resolved the merge conflicts')] });
    expect(answers(dir)).toEqual(['A New', 'B Old', 'X Mine', 'C Theirs', 'Y Mine']);
    expect(cassettesIn(dir)['c.yaml']).toContain('# prompt: Half');
    expect(await replay(dir, 'A', 'Y')).toEqual(['New', 'Mine']);
  });

  test('that Git has merged keeps a system prompt whose holder was on the other side', async () => {
    const edition = (nth, prompt) => [system(`You are the ${nth} edition of this agent.`), user(prompt)];
    const side = async (said, ...requests) => join((await record(answering(said), asking(...requests))).dir, 'c.yaml');
    const ours = await side('Ours', edition('second', 'A'));
    const base = await side('Base', edition('first', 'A'));
    const theirs = await side('Theirs', edition('third', 'A'), edition('third', 'B'));
    const dir = folder({ 'c.yaml': spawnSync('git', ['merge-file', '-p', '--diff3', ours, base, theirs]).stdout });
    const { summary } = await recordRun(answering('New'), asking(edition('second', 'A')), { cassettes: dir });
    expect(summary.problems).toEqual([]);
    expect(answers(dir)).toEqual(['A New', 'B Theirs']);
    expect(exchangesIn(dir)[1].request.system).toContain('third');
  });

  test('that Git has merged keeps both steps where each side was shown another result', async () => {
    const shown = (result) => [user('A'), ...round('look', result)];
    const side = async (said, ...requests) => join((await record(answering(said), asking(...requests))).dir, 'c.yaml');
    const sides = [await side('Ours', shown('sun')), await side('Base', 'B'), await side('Theirs', shown('rain'))];
    const dir = folder({ 'c.yaml': spawnSync('git', ['merge-file', '-p', ...sides]).stdout });
    await record(answering('New'), asking('C'), { cassettes: dir });
    expect(await replay(dir, shown('sun'), shown('rain'))).toEqual(['Ours', 'Theirs']);
  });

  test('of any other kind fails a run, which still saves what it recorded', async () => {
    const { dir } = await record(answering('Old'), asking('A'));
    const broken = '---\nprompt: [oops\n';
    editCassettes(dir, (text) => text + broken);
    const { summary } = await recordRun(answering('New'), asking('A', 'B'), { cassettes: dir });
    expect(summary.problems).toEqual([expect.stringContaining('c.yaml:')]);
    editCassettes(dir, (text) => text.replace(broken, ''));
    expect(answers(dir)).toEqual(['A New', 'B New']);
  });

  test('after 200 edited ones, or with a missing reply file, is reported by the run and by check alike', async () => {
    const { dir } = await record(answering('Old'), asking([user('A'), ...round('look', 'seen')]));
    const text = cassettesIn(dir)['c.yaml'];
    rmSync(join(dir, 'c.yaml'));
    mkdirSync(join(dir, 'many'));
    for (let n = 0; n < 201; n++)
      writeFileSync(join(dir, `many/${n}.yaml`), text.replace('prompt: A', `prompt: Q${n}`));
    writeFileSync(join(dir, 'y.yaml'), text.replace(/"order": "[^"]*"/, '"order": "0 17"'));
    writeFileSync(join(dir, 'z.yaml'), 'prompt: Hi\nfile: nope.txt\n');
    const { problems } = JSON.parse((await cli(['check', dir, '--json'])).stdout);
    expect(problems).toHaveLength(2);
    const mock = await serve({ cassettes: dir });
    expect(mock.failures()).toEqual(problems.map(({ file, line, message }) => `${file}:${line}: ${message}`));
  });
});
