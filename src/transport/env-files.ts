import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseEnv } from 'node:util';
import { childrenOf } from '../base/files.js';
import { URL_VARIABLES, urlIn } from '../protocols/environment.js';

// An app may load its base URL from a file. A loader leaves alone a variable that mockllm has set, so to know where the
// app meant its requests to go, mockllm must read those files too.

/** A file of variables. */
export interface EnvFile {
  file: string;
  env: NodeJS.ProcessEnv;
  /** Whether loaders read it without being told to, when tests run in the working folder. */
  isUsual: boolean;
}

/** The usual files, by precedence. */
const USUAL = ['.env.test.local', '.env.local', '.env.test', '.env'];

/** A monorepo keeps its apps this far below its root. */
const DEPTH = 2;

function filesIn(folder: string, depth: number): string[] {
  return childrenOf(folder).flatMap((child) => {
    const path = join(folder, child.name);
    if (!child.isDirectory())
      return /^\.env(\.|$)|\.env$/.test(child.name) && (child.isFile() || child.isSymbolicLink()) ? path : [];
    return depth > 0 && !/^(\.|node_modules$)/.test(child.name) ? filesIn(path, depth - 1) : [];
  });
}

/** The files of variables in the working folder and near it, the usual ones first. */
export function readEnvFiles(): EnvFile[] {
  const found = [...filesIn('.', DEPTH), ...filesIn('..', 0), ...filesIn('../..', 0)];
  return [...new Set([...USUAL.filter((file) => found.includes(file)), ...found])].flatMap((file) => {
    try {
      return { file, env: parseEnv(readFileSync(file, 'utf8')) as NodeJS.ProcessEnv, isUsual: USUAL.includes(file) };
    } catch {
      return [];
    }
  });
}

/** The base URLs in those files. An app that lets its file override the environment calls them, and not mockllm. */
export function gatewaysInEnvFiles(): URL[] {
  const loadable = readEnvFiles().filter(({ file }) => !/example|sample|template/i.test(basename(file)));
  return loadable.flatMap(({ env }) => Object.keys(URL_VARIABLES).flatMap((name) => urlIn(name, env) ?? []));
}
