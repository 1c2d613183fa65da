// Builds dist/. What start-up needs is bundled, since resolving many small modules is most of a cold start.
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';
import { buildCached, saveCompiledCode } from './build-cached.js';
import { buildInspector } from './build-inspector.js';
import { writeNotices } from './build-notices.js';
import { buildSchemas } from './build-schemas.js';
import { buildTypes } from './build-types.js';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

const common = {
  bundle: true,
  // What users install is loaded at run time. Any other library that the source imports is bundled.
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }),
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
      'playwright-reporter': 'src/plugins/playwright-reporter.ts',
      jest: 'src/plugins/jest.ts',
      'node-test': 'src/plugins/node-test.ts',
      'node-test-awaited': 'src/plugins/node-test-awaited.ts',
      'saving-thread': 'src/record/worker.ts',
    },
    format: 'esm',
    splitting: true,
    // Bundled CommonJS libraries require Node's own modules.
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
  }),
  buildCached(common, 'cli', 'src/cli/main.ts'),
  buildCached(common, 'certificates', 'src/transport/certificates.ts'),
  build({
    ...common,
    entryPoints: {
      'request-shapes': 'src/protocols/request-shapes/index.ts',
      'blocking-thread': 'src/plugins/blocking-thread.ts',
      preload: 'src/transport/preload.ts',
    },
    format: 'cjs',
    define: { 'import.meta.url': '__filename' },
    outExtension: { '.js': '.cjs' },
    minify: true,
  }),
]);

cpSync('src/plugins/mockllm.py', 'dist/python/mockllm.py');
saveCompiledCode();
writeNotices(results.flatMap((result) => Object.keys(result?.metafile.inputs ?? {})));

if (!process.argv.includes('--no-types')) buildTypes(manifest);
