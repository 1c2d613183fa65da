// The CLI is one script with V8's compiled code beside it, since compiling is a third of a cold start.
// Another version of Node rejects that code by itself, and compiles the script as usual.
import { readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';

const LOADER = `import { createRequire } from 'node:module';
const require = createRequire(import.meta.url);
const read = (name) => require('node:fs').readFileSync(new URL(name, import.meta.url));
const options = { filename: new URL('cli.script.js', import.meta.url).href, cachedData: read('cli.v8') };
const script = new (require('node:vm').Script)(read('cli.script.js').toString(), options);
export const { main } = script.runInThisContext()({}, require, import.meta.url);
`;

/** Builds dist/cli.js and what it loads. */
export async function buildCli(options) {
  const result = await build({
    ...options,
    entryPoints: { 'cli.script': 'src/cli/main.ts' },
    format: 'cjs',
    minify: true,
    lineLimit: 200,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl' },
    banner: { js: "((module, require, moduleUrl) => { 'use strict';" },
    footer: { js: 'return module.exports; })' },
  });
  // V8 compiles a function when it is first called, unless told not to be lazy.
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync('dist/cli.script.js', 'utf8'));
  setFlagsFromString('--lazy');
  writeFileSync('dist/cli.v8', script.createCachedData());
  writeFileSync('dist/cli.js', LOADER);
  return result;
}
