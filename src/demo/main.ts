// `npm start` serves the example cassettes. `npm run demo` records them into a temporary folder and replays them;
// `npm run demo -- <folder>` keeps them there. The build uses `ask`, which sends their requests to `MOCKLLM_URL`.
import { spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { shellQuote } from '../base/text.js';
import { EXAMPLE_REQUESTS } from '../protocols/examples.js';
import type { MockOptions } from '../server/options.js';
import { startMock } from '../server/start.js';
import { type Received, runExamples } from './examples.js';
import { startStandIn } from './stand-in.js';

const CREDIT = '# Recorded from the stand-in provider in src/demo, not from a real model.\n';

function serve(flags: string[]): void {
  const server = spawn(process.execPath, ['bin/mockllm.js', 'replay', 'cassettes', ...flags], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  server.stdout.pipe(process.stdout);
  server.stdout.once('data', (ready) => {
    const [{ path, body }] = EXAMPLE_REQUESTS;
    console.log(
      `\nTry:\n  curl -N ${/http:\S+/.exec(String(ready))?.[0]}${path} -d ${shellQuote(JSON.stringify(body))}\n`,
    );
  });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => server.kill(signal));
  server.on('exit', (code) => process.exit(code ?? 1));
}

async function ask(url: string): Promise<Received[]> {
  const all: Received[] = [];
  for await (const reply of runExamples(url)) {
    console.log(`  ${reply.cassette.padEnd(16)}${reply.ending.padEnd(10)}${reply.said}`);
    all.push(reply);
  }
  return all;
}

async function converse(options: MockOptions): Promise<Received[]> {
  const mock = await startMock(options);
  const all = await ask(mock.url);
  await mock.close();
  return all;
}

async function demo(kept?: string): Promise<void> {
  const cassettes = kept ?? mkdtempSync(join(tmpdir(), 'mockllm-demo-'));
  console.log('1. Recording from a stand-in provider');
  const provider = await startStandIn();
  const live = await converse({ record: true, upstream: provider.url, cassettes });
  await provider.close();

  for (const { cassette } of live) {
    const file = join(cassettes, `${cassette}.yaml`);
    writeFileSync(file, CREDIT + readFileSync(file, 'utf8').replace(CREDIT, ''));
  }
  console.log(
    `\n2. One of the cassettes\n${readFileSync(join(cassettes, 'text.yaml'), 'utf8').replace(/^(.{0,116})(.*)/gm, (_, start, rest) => `  ${start}${rest && '…'}`)}`,
  );

  console.log('3. Replaying, with the provider gone');
  const replayed = await converse({ cassettes });
  const same = replayed.filter(
    ({ bytes, ending }, index) => live[index]?.bytes.equals(bytes) && live[index].ending === ending,
  );
  console.log(`\n${same.length} of ${live.length} replies had the same bytes and the same ending.`);
  if (kept === undefined) rmSync(cassettes, { recursive: true });
  process.exitCode = same.length === live.length ? 0 : 1;
}

const [first, ...rest] = process.argv.slice(2);
if (first === 'serve') serve(rest);
else if (first === 'ask') await ask(`${process.env.MOCKLLM_URL}`);
else await demo(first);
