import { existsSync, readFileSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import * as v from 'valibot';
import { isMap, isScalar, visit } from 'yaml';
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
  /** In days. */
  maxAge?: number;
  isolated?: boolean;
  out?: string;
}

const DAYS_IN: Record<string, number> = { h: 1 / 24, d: 1, w: 7, y: 365 };
const AGE = 'expected an age such as 36h, 90d, 8w or 1y';

const age = v.pipe(
  v.union([v.pipe(v.number(), v.minValue(0, AGE)), v.pipe(v.string(), v.regex(/^\d+(\.\d+)? ?[hdwy]?$/, AGE))], AGE),
  v.transform((value) => Number.parseFloat(`${value}`) * (DAYS_IN[`${value}`.slice(-1)] ?? 1)),
);

/** The config file. The JSON Schema for editors is made from it. */
export const configSchema = only({
  ...OPTION_ENTRIES,
  quiet: v.optional(flag),
  prune: v.optional(flag),
  report: v.optional(v.union([v.string(), v.array(v.string())])),
  maxAge: v.optional(age),
  isolated: v.optional(flag),
  out: v.optional(v.string()),
});

function readDocument(bytes: Buffer, file: string, line: number): Config {
  return readYaml(
    bytes,
    () => ({ file, line }),
    (document) => {
      const seen = new Set<unknown>();
      for (const { key } of isMap(document.contents) ? document.contents.items : []) {
        if (!isScalar(key)) continue;
        // Keys may be spelled as the flags are.
        const name = String(key.value).replace(/[-_]([a-z])/g, (_, letter: string) => letter.toUpperCase());
        key.value = name;
        if (seen.has(name)) throw new InvalidValue([name], 'is given twice');
        seen.add(name);
      }
      // Every option accepts text, and as text `0123` and `1.10` stay what was typed.
      visit(document, {
        Scalar(place, scalar) {
          if (place !== 'key' && scalar.value !== null) scalar.value = scalar.source ?? scalar.value;
        },
      });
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
  for (const key of ['log', 'out'] as const) if (config[key]) config[key] = near(config[key]);
  return config;
}

/** The config nearest above a folder, or else the working folder's. */
export function configAbove(folder: string): Config {
  const [file, parent] = [join(folder, CONFIG_FILE), dirname(folder)];
  return existsSync(file) ? loadConfig(file) : parent === folder ? loadConfig() : configAbove(parent);
}

/** Lists that a later layer of options adds to. Any other value of its own replaces the earlier one. */
const ADDED = [
  'allow',
  'intercept',
  'mask',
  'redact',
  'context',
  'model',
  'blind',
  'rejectKey',
  'cors',
  'passthrough',
] as const;

/** Options laid over each other, such as flags over a config. */
export function layered(...layers: Config[]): Config {
  const lists = ADDED.map((key) => {
    const all = layers.flatMap((layer): unknown => layer[key] ?? []);
    return all.length > 0 ? { [key]: [...new Map(all.map((one) => [`${one}`, one])).values()] } : {};
  });
  return Object.assign({}, ...layers, ...lists, { var: Object.assign({}, ...layers.map((layer) => layer.var)) });
}

/** What `MOCKLLM_MODE` may be. */
const MODES = ['replay', 'record', 'missing', 'accept', 'learn'];

/** The options that say what a run may do to its cassettes. */
export type Mode = Pick<MockOptions, 'record' | 'missing' | 'accept' | 'learn' | 'upstream'>;

/**
 * Whether `run` and the plugins change cassettes, and where they record from. Flags stand; else `MOCKLLM_MODE` and
 * `MOCKLLM_UPSTREAM`; else the config. With `CI` set, only a flag can ask for a change.
 */
export function modeOf(asked: Mode, config: Config, env: NodeJS.ProcessEnv = process.env): Mode {
  const { MOCKLLM_MODE: mode, MOCKLLM_UPSTREAM: upstreams, CI: ci } = env;
  if (mode && !MODES.includes(mode))
    throw new MockllmError(`MOCKLLM_MODE is "${mode}"; use one of ${MODES.join(', ')}`);
  const inCi = Boolean(ci) && !/^(0|false)$/i.test(ci ?? '');
  const given: Mode = mode ? { record: mode === 'record' || mode === 'missing', [mode]: true } : config;
  const isAsked = (asked.record ?? asked.missing ?? asked.accept ?? asked.learn) !== undefined;
  const { record = asked.missing, accept, learn } = isAsked || inCi ? asked : given;
  const missing = asked.missing ?? (asked.record ? config : given).missing;
  return {
    record: record === true,
    missing: Boolean(record && missing),
    accept,
    learn,
    upstream: asked.upstream ?? upstreams?.match(/[^\s,]+/g) ?? config.upstream,
  };
}

/** A config without the keys that only commands read. */
export function serverOptions({
  quiet: _quiet,
  prune: _prune,
  report: _report,
  maxAge: _maxAge,
  isolated: _isolated,
  out: _out,
  ...options
}: Config): MockOptions {
  return options;
}
