import { existsSync, readFileSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import * as v from 'valibot';
import { isMap, isScalar } from 'yaml';
import { MockllmError, messageOf } from '../base/errors.js';
import { flag, InvalidValue, only, validate } from '../base/validate.js';
import { readYaml } from '../base/yaml.js';
import { normalize, splitDocuments } from '../cassette/documents.js';
import { CONFIG_FILE } from '../cassette/load.js';
import { type MockOptions, OPTION_ENTRIES } from './options.js';

/** What `mockllm.yaml` may hold: a server's options, and those of the commands. */
export interface Config extends MockOptions {
  quiet?: boolean;
  prune?: boolean;
  report?: string | string[];
  maxAge?: string | number;
}

/** The config file. The JSON Schema for editors is made from it. */
export const configSchema = only({
  ...OPTION_ENTRIES,
  quiet: v.optional(flag),
  prune: v.optional(flag),
  report: v.optional(v.union([v.string(), v.array(v.string())])),
  maxAge: v.optional(v.union([v.string(), v.number()])),
});

function readDocument(bytes: Buffer, file: string, line: number): Config {
  return readYaml(
    bytes,
    () => ({ file, line }),
    (document) => {
      for (const { key } of isMap(document.contents) ? document.contents.items : []) {
        // Keys may be spelled as the flags are.
        if (isScalar(key))
          key.value = String(key.value).replace(/-([a-z])/g, (_, letter: string) => letter.toUpperCase());
      }
      const value: unknown = document.toJS() ?? {};
      if (Array.isArray(value) || typeof value !== 'object')
        throw new InvalidValue([], 'expected options as "key: value" lines');
      const { noConformance, ...given } = Object.fromEntries(
        Object.entries(value as object).filter(([, inner]) => inner !== null),
      );
      return validate(
        configSchema,
        noConformance === undefined ? given : { conformance: !validate(flag, noConformance), ...given },
      );
    },
  );
}

/** Reads a config file: the one named, or else `mockllm.yaml` here if there is one. Its paths are relative to it. */
export function loadConfig(named?: string): Config {
  const file = named ?? CONFIG_FILE;
  if (named === undefined && !existsSync(file)) return {};
  let bytes: Buffer;
  try {
    bytes = normalize(readFileSync(file));
  } catch (error) {
    throw new MockllmError(`cannot read the config file ${file}: ${messageOf(error)}`);
  }
  let config: Config = {};
  let line = 1;
  for (const document of splitDocuments(bytes)) {
    const found = readDocument(document, file, line);
    if (Object.keys(found).length > 0 && Object.keys(config).length > 0)
      throw new MockllmError(`${file}:${line}: a second document; keep all the options in one`);
    config = { ...config, ...found };
    line += document.toString().split('\n').length - 1;
  }
  const near = (path: string): string => (isAbsolute(path) ? path : join(dirname(file), path));
  for (const key of ['cassettes', 'report'] as const) if (config[key]) config[key] = [config[key]].flat().map(near);
  if (config.log) config.log = near(config.log);
  return config;
}

/** What `MOCKLLM_MODE` may be. */
const MODES = ['replay', 'record', 'missing'];

/**
 * Whether `run` and the plugins record. What the caller asks for stands; else `MOCKLLM_MODE`, else the config.
 * With `CI` set, only the caller can ask.
 */
export function modeOf(
  asked: MockOptions,
  config: Config,
  env: NodeJS.ProcessEnv = process.env,
): { record: boolean; missing: boolean } {
  const { MOCKLLM_MODE: mode, CI: ci } = env;
  if (mode && !MODES.includes(mode))
    throw new MockllmError(`MOCKLLM_MODE is "${mode}"; use one of ${MODES.join(', ')}`);
  const inCi = Boolean(ci) && !/^(0|false)$/i.test(ci ?? '');
  const missing = asked.missing ?? (mode ? mode === 'missing' : config.missing === true);
  const record = asked.record ?? (asked.missing || (!inCi && (mode ? mode !== 'replay' : config.record === true)));
  return { record, missing: record && missing };
}

/** A config without the keys that only commands read. */
export function serverOptions({
  quiet: _quiet,
  prune: _prune,
  report: _report,
  maxAge: _maxAge,
  ...options
}: Config): MockOptions {
  return options;
}
