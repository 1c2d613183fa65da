// What every start needs is one script with V8's compiled code beside it, since compiling is a third of a cold start.
// Another version of Node rejects that code by itself, and compiles the script as usual.
import { readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';

/** A CommonJS module that loads a script and its compiled code. */
const loaderOf = (name) => `const { readFileSync } = require('node:fs');
const filename = require('node:path').join(__dirname, '${name}.script.js');
const cachedData = readFileSync(filename.replace(/script\\.js$/, 'v8'));
const script = new (require('node:vm').Script)(readFileSync(filename, 'latin1'), { filename, cachedData });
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
  // V8 compiles a function when it is first called, unless told not to be lazy.
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(file, 'latin1'));
  setFlagsFromString('--lazy');
  writeFileSync(`dist/${name}.v8`, script.createCachedData());
  writeFileSync(`dist/${name}.cjs`, loaderOf(name));
  return result;
}
