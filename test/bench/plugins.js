// What a plugin adds to a test. Each test makes one request, which a bare server answers with as many bytes where there is no plugin.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cassettesOf } from './contenders.js';
import { BIN, CHAT, here, median, newFolder, repeat } from './measure.js';
import { requests } from './traffic.js';

const TESTS = 500;

const BARE = `
  import { createServer } from 'node:http';
  const reply = Buffer.alloc(40_000);
  const server = createServer((request, response) => request.resume().on('end', () => response.end(reply)));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve).unref());
  process.env.MOCKLLM_URL = 'http://127.0.0.1:' + server.address().port;`;

const TEST = `
  for (let n = 0; n < ${TESTS}; n++)
    test(String(n), async () => {
      const response = await fetch(process.env.MOCKLLM_URL + '${CHAT}', { method: 'POST', body: ${JSON.stringify(requests()(0))} });
      if ((await response.text()) && !response.ok) throw new Error('not answered');
    });`;

/** Gives the function that times a Vitest run of a suite whose tests each have a copy of one cassette. */
function suiteOf(head, cassette) {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'a.test.js'), head + TEST);
  writeFileSync(join(cwd, 'mockllm.yaml'), 'speed: max\n');
  const cassettes = join(cwd, '__cassettes__/a.test.js');
  mkdirSync(cassettes, { recursive: true });
  for (let n = 0; n < TESTS; n++) copyFileSync(cassette, join(cassettes, `${n}.yaml`));
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(here('../..'), join(cwd, 'node_modules/mockllm'));
  symlinkSync(here('../../node_modules/vitest'), join(cwd, 'node_modules/vitest'));
  return (...before) => {
    const start = performance.now();
    execFileSync(process.execPath, [...before, here('../../node_modules/vitest/vitest.mjs'), 'run'], {
      cwd,
      stdio: 'ignore',
    });
    return performance.now() - start;
  };
}

/** Rows of a name and milliseconds. */
export async function pluginCosts() {
  const recorded = await cassettesOf(1);
  const cassette = join(recorded, readdirSync(recorded)[0]);
  const plain = suiteOf(`import { test } from 'vitest';${BARE}`, cassette);
  const plugin = suiteOf("import { test } from 'mockllm/vitest';", cassette);
  const added = async (...before) => median(await repeat(3, () => plugin(...before) - plain())) / TESTS;
  return [
    ['Added to a test by the Vitest plugin', await added()],
    ['The same under `run`', await added(BIN, 'run', '--quiet', '--', process.execPath)],
  ];
}
