import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, posix, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const TYPES = 'dist/types';

/** Writes the declarations into dist/types. */
export function buildTypes() {
  const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
  execFileSync(process.execPath, [join(typescript, 'bin/tsc')], { stdio: 'inherit' });

  // The options' types are inferred from Valibot schemas. Users do not install Valibot, so its declarations come along.
  const declarations = readdirSync(TYPES, { recursive: true }).filter((name) => name.endsWith('.d.ts'));
  copyFileSync(fileURLToPath(new URL('index.d.mts', import.meta.resolve('valibot'))), join(TYPES, 'valibot.d.ts'));
  for (const name of declarations) {
    const file = join(TYPES, name);
    const copy = `./${posix.relative(dirname(name).replaceAll(sep, '/'), 'valibot.js')}`;
    writeFileSync(file, readFileSync(file, 'utf8').replace(/(['"])valibot\1/g, `'${copy}'`));
  }
}
