// What every start needs is one script with V8's compiled code beside it, since compiling is a third of a cold start.
// Another version of Node rejects that code by itself, and compiles the script as usual.
import { readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';

/** An expression that gives a script's exports. It needs `require`, and the loader's own `url`. */
const loading = (name) => `(() => {
  const read = (file) => require('node:fs').readFileSync(new URL(file, url));
  const options = { filename: new URL('${name}.script.js', url).href, cachedData: read('${name}.v8') };
  const script = new (require('node:vm').Script)(read('${name}.script.js').toString(), options);
  return script.runInThisContext()({}, require, url);
})()`;

async function buildScript(options, name, entry) {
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
  // V8 compiles a function when it is first called, unless told not to be lazy.
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(`dist/${name}.script.js`, 'utf8'));
  setFlagsFromString('--lazy');
  writeFileSync(`dist/${name}.v8`, script.createCachedData());
  return result;
}

/** Builds dist/cli.js and what it loads. */
export async function buildCli(options) {
  const result = await buildScript(options, 'cli', 'src/cli/main.ts');
  const head =
    "import { createRequire } from 'node:module';\nconst { url } = import.meta;\nconst require = createRequire(url);";
  writeFileSync('dist/cli.js', `${head}\nexport const { main } = ${loading('cli')};\n`);
  return result;
}

/** Builds dist/certificates.cjs and what it loads. */
export async function buildCertificates(options) {
  const result = await buildScript(options, 'certificates', 'src/transport/certificates.ts');
  const head = "const url = require('node:url').pathToFileURL(__filename).href;";
  writeFileSync('dist/certificates.cjs', `${head}\nmodule.exports = ${loading('certificates')};\n`);
  return result;
}
