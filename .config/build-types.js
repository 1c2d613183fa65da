import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { posix } from 'node:path';

const { basename, dirname, join, relative } = posix;
const SPECIFIER = /(?<=\b(?:from |import\()['"])[^'"\n]+/g;
const DECLARATION = /\.d\.(m?)ts$/;

/** Copies a library's declarations into dist/types, and gives the path that imports them. */
function vendor(name) {
  const { type = 'commonjs', types, exports } = JSON.parse(readFileSync(`node_modules/${name}/package.json`, 'utf8'));
  const entry = join('node_modules', name, types ?? exports['.'].types);
  const [from, to] = [dirname(entry), `dist/types/vendor/${name}`];
  for (const file of readdirSync(from, { recursive: true }))
    if (DECLARATION.test(file)) cpSync(join(from, file), join(to, file));
  // The library's module type decides how its own imports resolve.
  writeFileSync(join(to, 'package.json'), JSON.stringify({ type }));
  return join(to, basename(entry).replace(DECLARATION, '.$1js'));
}

/** Writes the declarations. Users do not install the bundled libraries, so any that the API's types import come along. */
export function buildTypes({ exports, devDependencies, peerDependencies }) {
  const typescript = createRequire(import.meta.url).resolve('typescript/package.json');
  execFileSync(process.execPath, [typescript.replace(/package\.json$/, 'bin/tsc')], { stdio: 'inherit' });

  const copies = {};
  const reached = new Set(Object.values(exports).flatMap(({ types }) => (types ? join(types) : [])));
  for (const file of reached) {
    const text = readFileSync(file, 'utf8').replace(SPECIFIER, (name) => {
      if (/^\..*\.js$/.test(name)) reached.add(join(dirname(file), name.replace(/js$/, 'd.ts')));
      if (!Object.hasOwn(devDependencies, name) || Object.hasOwn(peerDependencies, name)) return name;
      copies[name] ??= vendor(name);
      return `./${relative(dirname(file), copies[name])}`;
    });
    writeFileSync(file, text);
  }
}
