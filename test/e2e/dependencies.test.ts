import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/harness.js';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const { dependencies, peerDependencies, devDependencies } = JSON.parse(read('package.json'));

/** The packages that a pattern finds in the code of a folder, without Node's own modules. */
function packagesIn(dir, pattern) {
  const files = readdirSync(join(ROOT, dir), { recursive: true }).filter((name) => /(?<!\.d)\.(tsx?|c?js)$/.test(name));
  const specifiers = files.flatMap((name) => Array.from(read(dir, name).matchAll(pattern), ([, found]) => found));
  return specifiers.flatMap((found) => (isBuiltin(found) ? [] : (/^(@[\w.-]+\/)?\w[\w.-]*/.exec(found)?.[0] ?? [])));
}

test('no package is both bundled and installed for users', () => {
  const bundled = read('dist/NOTICES.txt').match(/^\S+(?= \d+\.\d+\.\d+\S* \()/gm);
  expect(bundled).toContain('yaml');
  expect([...bundled, ...Object.keys(devDependencies)].filter((name) => name in dependencies)).toEqual([]);
});

test('the packages that are loaded at run time are exactly those that are declared', () => {
  const loaded = new Set([
    // The bundler cannot see these, so it neither bundles them nor complains.
    ...packagesIn('src', /\b(?:lazyRequire(?:<[^;]*?>)?|createRequire\([^)]*\))\(\s*'([^']+)'/g),
    ...packagesIn('dist', /(?:^(?:import .*|\}) from |\b(?:import|require)\()"([^"]+)"/gm),
  ]);
  expect([...loaded].sort()).toEqual(Object.keys({ ...dependencies, ...peerDependencies }).sort());
});

test('the build leaves compiled code that this version of Node accepts', () => {
  const check = `for (const name of ['cli', 'certificates']) {
    const read = (end) => require('node:fs').readFileSync('dist/' + name + end);
    const script = new (require('node:vm').Script)(read('.script.js').toString(), { cachedData: read('.v8') });
    console.log(name, script.cachedDataRejected);
  }`;
  expect(`${execFileSync(process.execPath, ['-e', check], { cwd: ROOT, env: {} })}`).toBe(
    'cli false\ncertificates false\n',
  );
});
