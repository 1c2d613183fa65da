// Builds dist/. What start-up needs is bundled, since resolving many small modules is most of a cold start.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { buildCli } from './build-cli.js';
import { buildInspector } from './build-inspector.js';
import { writeNotices } from './build-notices.js';
import { buildSchemas } from './build-schemas.js';

/** Loaded only when recording or running a command. */
const LOADED_LATE = ['undici', 'aws4'];
const RUNNERS = ['vitest', '@playwright/test'];

const common = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  logLevel: 'warning',
  outdir: 'dist',
  metafile: true,
};

rmSync('dist', { recursive: true, force: true });
const results = await Promise.all([
  buildInspector(),
  buildSchemas(),
  build({
    ...common,
    entryPoints: {
      index: 'src/index.ts',
      demo: 'src/demo/main.ts',
      vitest: 'src/plugins/vitest.ts',
      playwright: 'src/plugins/playwright.ts',
      'saving-thread': 'src/record/worker.ts',
    },
    format: 'esm',
    splitting: true,
    external: [...LOADED_LATE, ...RUNNERS],
    // Bundled CommonJS libraries require Node's own modules.
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
  }),
  buildCli({ ...common, external: LOADED_LATE }),
  build({
    ...common,
    entryPoints: { 'request-shapes': 'src/protocols/request-shapes/index.ts' },
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    minify: true,
  }),
]);

writeNotices(results.flatMap((result) => Object.keys(result?.metafile.inputs ?? {})));

if (!process.argv.includes('--no-types')) {
  const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
  execFileSync(process.execPath, [join(typescript, 'bin/tsc')], { stdio: 'inherit' });
}
