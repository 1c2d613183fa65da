// `diff` and the merge driver, with 100 changed exchanges among a usual number and among ten times it.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { cassettesOf } from './contenders.js';
import { BIN, median, newFolder, repeat, table } from './measure.js';

const CHANGED = 100;

/** A cassette's text with a new reply, sealed, in each document that `picks`. */
const reworded = (text, picks) =>
  text.replace(/^---\n.*?# crc \w{8}\n/gms, (document) => {
    if (!picks()) return document;
    const body = document.replace(/(- text: (?:\|-?\n +|["'])?)/, '$1Anew ').replace(/# crc \w{8}\n$/, '');
    return `${body}# crc ${crc32(body).toString(16).padStart(8, '0')}\n`;
  });

/** Picks one in every `every` documents, starting at `first`. */
function everyNth(every, first = 0) {
  let seen = 0;
  return () => seen++ % every === first;
}

function timed(cwd, ...args) {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, [BIN, ...args], { cwd, maxBuffer: 2 ** 30 });
  if (status !== 0) throw new Error(`mockllm ${args[0]} failed: ${stderr}`);
  return { ms: performance.now() - start, stdout };
}

async function diffing(count, perFile) {
  const cwd = await cassettesOf(count, { perFile });
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=bench', '-c', 'user.email=bench@example.test', ...args], { cwd });
  git('init', '-q');
  git('add', '-A');
  git('-c', 'gc.auto=0', 'commit', '-qm', 'Record');
  const picks = everyNth(count / CHANGED);
  for (const name of readdirSync(cwd).filter((one) => one.endsWith('.yaml')))
    writeFileSync(join(cwd, name), reworded(readFileSync(join(cwd, name), 'utf8'), picks));
  const runs = await repeat(3, () => timed(cwd, 'diff', 'HEAD', '.', '--json'));
  const { changed } = JSON.parse(runs[0].stdout).totals;
  if (changed !== CHANGED) throw new Error(`diff found ${changed} changed exchanges`);
  return median(runs.map(({ ms }) => ms));
}

async function merging(count) {
  const [source, cwd] = [await cassettesOf(count, { perFile: count }), newFolder()];
  const base = readFileSync(join(source, readdirSync(source)[0]), 'utf8');
  const [ours, theirs] = [0, 1].map((first) => reworded(base, everyNth((2 * count) / CHANGED, first)));
  for (const [name, text] of Object.entries({ base, ours, theirs })) writeFileSync(join(cwd, name), text);
  return timed(cwd, 'git-merge', 'ours', 'base', 'theirs').ms;
}

export async function review() {
  const row = table('100 changed exchanges, ms', 'Among 1,000', 'Among 10,000', 'Growth');
  const both = async (name, measure) => {
    const [usual, tenfold] = [await measure(1000), await measure(10_000)];
    row(name, usual, tenfold, `${(tenfold / usual).toFixed(1)}x`);
  };
  await both('`diff`, one exchange to a file', (count) => diffing(count, 1));
  await both('`diff`, 100 to a file', (count) => diffing(count, 100));
  await both('`diff`, all in one file', (count) => diffing(count, count));
  await both('Merge of one file', merging);
}
