// What every start needs is one script with V8's compiled code beside it, since compiling is a third of a cold start.
// Another version of Node rejects that code by itself, and compiles the script as usual.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

/** The variable that has a loader save the code that V8 has compiled by the end of its process. */
const SAVES = 'MOCKLLM_BUILD_SAVES_CODE';

/** A CommonJS module that loads a script and its compiled code. */
const loaderOf = (name) => `const { readFileSync, writeFileSync } = require('node:fs');
const [filename, cache] = ['${name}.script.js', '${name}.v8'].map((file) => require('node:path').join(__dirname, file));
const script = new (require('node:vm').Script)(readFileSync(filename, 'latin1'), { filename, cachedData: readFileSync(cache) });
if (process.env.${SAVES}) process.on('exit', () => writeFileSync(cache, script.createCachedData()));
module.exports = script.runInThisContext()({}, require, require('node:url').pathToFileURL(__filename).href);
`;

/** Builds `dist/<name>.cjs`, and what it loads. */
export async function buildCached(options, name, entry) {
  const result = await build({
    ...options,
    entryPoints: { [`${name}.script`]: entry },
    format: 'cjs',
    minify: true,
    lineLimit: 200,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl' },
    banner: { js: "((module, require, moduleUrl) => { 'use strict';" },
    footer: { js: 'return module.exports; })' },
  });
  // Text that is all ASCII is read without decoding, and takes half the memory. esbuild leaves patterns and templates alone.
  const file = `dist/${name}.script.js`;
  const escaped = (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  writeFileSync(file, readFileSync(file, 'utf8').replace(/[^\0-\x7f]/g, escaped));
  writeFileSync(`dist/${name}.v8`, '');
  writeFileSync(`dist/${name}.cjs`, loaderOf(name));
  return result;
}

/**
 * Replays the example cassettes, to save the compiled code of just the functions that a replay calls. That loads in a
 * third of the time that all of them would. If it fails, as it does without a loopback interface, mockllm only starts slower.
 */
export function saveCompiledCode() {
  const run = ['../bin/mockllm.js', 'run', '--cassettes', '.', '--speed', '1000', '--'];
  const options = { cwd: 'cassettes', env: { [SAVES]: '1' }, stdio: 'ignore', timeout: 20_000 };
  spawnSync(process.execPath, [...run, process.execPath, '../dist/demo.js', 'ask'], options);
}
