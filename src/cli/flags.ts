import { type Command, Option } from 'commander';
import { MockllmError } from '../base/errors.js';
import { InvalidValue, validate } from '../base/validate.js';
import { type Config, configSchema, layered, loadConfig } from '../server/config.js';

/** An option that may be given several times. */
export function repeated(flags: string, description: string): Option {
  return new Option(flags, description).argParser((value: string, before: string[] = []) => [...before, value]);
}

function group(command: Command, heading: string, options: Option[]): Command {
  for (const option of options) command.addOption(option.helpGroup(heading));
  return command;
}

/** Adds the flags that say how requests are read and what is secret. Every command has them. */
export function withMatchingFlags(command: Command): Command {
  return group(command, 'Matching:', [
    new Option('--config <file>', 'read options from this file (default: mockllm.yaml, if there is one)'),
    new Option('--marker <regex>', 'the pattern of a marker in a prompt (default: \\bU\\d+-[a-z0-9]+\\b)'),
    repeated('--var <name=value>', 'a per-run value to mask and rebind'),
    repeated('--mask <regex>', 'a pattern of per-run values to mask and rebind'),
    repeated('--context <tag>', 'a tag in which an agent injects context'),
    new Option('--results <text|digest>', 'store tool results as text, or only as digests (default: text)'),
    repeated('--redact <regex>', 'a pattern of secrets to remove'),
  ]);
}

/** Adds the flags of a command that serves. */
export function withServerFlags(command: Command, defaultPort: number): Command {
  group(command, 'Serving:', [
    new Option('--port <number>', `0 picks a free one (default: ${defaultPort})`),
    new Option('--host <address>', 'the address to bind (default: 127.0.0.1)'),
    new Option('--speed <factor>', 'how much faster than recorded to play, or max (default: 1)'),
    new Option('--strict', 'fail on drift, unused exchanges and request warnings'),
    repeated('--allow <kind>', 'treat changed results, history, quotes or instructions as drift'),
    repeated('--intercept <host[=url]>', 'catch calls to this host too; =url says where to forward them'),
    new Option('--offline', 'refuse hosts that are not intercepted, and fail the run'),
    new Option('--no-conformance', 'accept requests that the provider would refuse'),
    new Option('--fallback <text>', 'answer whatever nothing else does'),
    repeated('--model <name>', 'add a model to the model list'),
    repeated('--blind <model>', 'a model that refuses images'),
    repeated('--reject-key <key>', 'a key that gets a 401'),
    repeated('--cors <origin>', 'let pages on this origin call the provider routes'),
    new Option('--token <text>', 'what the control routes ask for'),
    new Option('--drop-delay <ms>', 'the wait between the last frame and a drop (default: 100)'),
    new Option('--abort-grace <ms>', 'how long a recorded abort waits for the client (default: 10000)'),
    new Option('--log <file>', 'append the journal as JSON Lines'),
    repeated('--report <file>', 'on exit, write a report: .json for prune and check, .html for people'),
    new Option('--quiet', 'log only misses, refusals and drift'),
  ]);
  return withMatchingFlags(command);
}

/** Adds the flags of a command that can record. */
export function withRecordingFlags(command: Command): Command {
  return group(command, 'Recording:', [
    repeated(
      '--upstream <name|url>',
      'a provider (openai, anthropic, …), a URL, or api=url (default: where the client aimed)',
    ),
    new Option('--missing', 'serve what is recorded without drift, and record the rest'),
    new Option('--force', 'write every new recording, even an error over a good one, or a reply that is the same'),
    repeated('--passthrough <path>', 'forward this path unrecorded, WebSockets included'),
  ]);
}

/** The flags given that are also config keys, checked; and the config with those flags laid over it. */
export function optionsOf(command: Command, paths: string[] = []): { flags: Config; config: Config; merged: Config } {
  const given = Object.entries(command.opts()).filter(
    ([key]) => key in configSchema.entries && command.getOptionValueSource(key) === 'cli',
  );
  let flags: Config;
  try {
    flags = validate(configSchema, { ...Object.fromEntries(given), ...(paths.length > 0 && { cassettes: paths }) });
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    throw new MockllmError(
      error.message.replace(/^(\w+)[\w.]*/, (_, key: string) => `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`),
    );
  }
  const config = loadConfig(command.opts().config);
  return { flags, config, merged: layered({ cassettes: ['cassettes'] }, config, flags) };
}
