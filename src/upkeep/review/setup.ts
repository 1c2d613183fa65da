import { appendFileSync, existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { sep } from 'node:path';
import { TEST_CASSETTES } from '../../base/file-names.js';
import { shellQuote } from '../../base/text.js';
import { CONFIG_FILE } from '../../cassette/load.js';
import { git, tryGit } from './git.js';
import { gitPath } from './versions.js';

// `mockllm init`. Each step adds only what is missing, and gives a line that says what it did.

const ATTRIBUTES_FILE = '.gitattributes';

const DRIVER = 'mockllm';

/** Writes a config file that names some cassette paths, unless there is one. */
export function writeConfig(paths: string[]): string[] {
  if (existsSync(CONFIG_FILE)) return [];
  const named = paths.map((path) => (/^[a-z][\w./-]*$/i.test(path) ? path : JSON.stringify(path)));
  const lines = [
    '# Any flag can be set here. `mockllm run --help` lists them.',
    `cassettes: ${named.length === 1 ? named[0] : `[${named.join(', ')}]`}`,
    '# speed: max # Replay without the recorded pauses.',
    '# strict: true # Fail on drift, and on exchanges that no test uses.',
  ];
  writeFileSync(CONFIG_FILE, `${lines.join('\n')}\n`, { flag: 'wx' });
  return [`wrote ${CONFIG_FILE}`];
}

/** The patterns of the cassettes in a folder or file, each with the path of a file that it matches. */
function patternsFor(path: string): [pattern: string, example: string][] {
  const literal = path.replace(/[*?[\\!#]/g, '\\$&');
  if (/\.ya?ml$/i.test(path)) return [[`/${literal}`, path]];
  // A folder with the usual name holds cassettes wherever it is, as in the packages of a monorepo.
  const folder = path === '.' ? '' : `${path === 'cassettes' ? '**' : ''}/${literal}/`;
  return ['yaml', 'yml'].map((extension) => [`${folder}**/*.${extension}`, `${path}/x.${extension}`]);
}

/** Gives git the attributes of the cassettes in some paths, and of the tests' own. It keeps those that the user has set. */
export function writeAttributes(paths: string[]): string[] {
  const [inside = [], outside = []] = [false, true].map((isOutside) =>
    paths.map(gitPath).filter((path) => /^\.\.(?:\/|$)/.test(path) === isOutside),
  );
  const patterns = [
    ...inside.flatMap(patternsFor),
    [`**/${TEST_CASSETTES}/**/*.yaml`, `${TEST_CASSETTES}/x.js/x.yaml`],
  ];
  const notes = outside.map((path) => `left ${path} alone, which is outside this folder; run init there too`);
  const lines = patterns.flatMap(([pattern = '', example = '']) => {
    const lacking = ['diff', 'merge'].filter((name) => {
      const value = git(['check-attr', '-z', name, '--', example]).toString().split('\0')[2];
      if (value !== 'unspecified' && value !== DRIVER) notes.push(`kept your own ${name} attribute for ${pattern}`);
      return value === 'unspecified';
    });
    const quoted = /[\s"]/.test(pattern) ? JSON.stringify(pattern) : pattern;
    return lacking.length > 0 ? `${quoted} ${lacking.map((name) => `${name}=${DRIVER}`).join(' ')}` : [];
  });
  const before = existsSync(ATTRIBUTES_FILE) ? readFileSync(ATTRIBUTES_FILE, 'utf8') : '';
  const fresh = lines.filter((line) => !before.split(/\r?\n/).includes(line));
  if (fresh.length === 0) return notes;
  const newline = before.includes('\r\n') ? '\r\n' : '\n';
  const added = [
    ...(/[^\n]$/.test(before) ? [''] : []),
    '# Run `mockllm init` once in each clone, for these to work.',
    ...fresh,
  ];
  appendFileSync(ATTRIBUTES_FILE, added.join(newline) + newline);
  return [`${before ? 'added to' : 'wrote'} ${ATTRIBUTES_FILE}`, ...notes];
}

/** How the commands that `init` writes begin, by which it tells them from the user's. */
const OWN_COMMAND = 'mockllm_driver() {';

/** A shell command that runs this installation, or `otherwise` once that has been moved or deleted. */
function driverCommand(command: string, otherwise: string): string {
  const [node, program] = [process.execPath, realpathSync(process.argv[1] ?? '')].map((path) =>
    shellQuote(path.split(sep).join('/')),
  );
  return `${OWN_COMMAND} if [ -x ${node} ] && [ -f ${program} ]; then ${node} ${program} ${command} -- "$@"; else ${otherwise}; fi; }; mockllm_driver`;
}

/** Tells this clone's git how to run the drivers. A command that the user has set stays. */
export function registerDrivers(): string[] {
  const settings = {
    [`diff.${DRIVER}.textconv`]: driverCommand('git-textconv', 'cat "$1"'),
    [`merge.${DRIVER}.driver`]: `${driverCommand('git-merge', 'git merge-file -L ours -L base -L theirs "$1" "$2" "$3"')} %A %O %B`,
  };
  return Object.entries(settings).flatMap(([key, command]) => {
    const present = tryGit(['config', '--get', key])?.toString().trimEnd();
    if (present === command) return [];
    if (present !== undefined && !present.startsWith(OWN_COMMAND)) return `kept your own ${key} in git's config`;
    git(['config', '--local', key, command]);
    return `set ${key} in this clone's git config`;
  });
}
