import { Command, CommanderError } from 'commander';
import { MockllmError } from '../base/errors.js';
import { printable } from '../base/text.js';
import { VERSION } from '../base/version.js';
import { withRecordingFlags, withServerFlags } from './flags.js';
import { DEFAULT_PORT, serve } from './serve.js';

const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

function program(exit: (code: number) => void): Command {
  const root = new Command('mockllm')
    .description('Record your calls to an LLM API once, and replay them byte for byte.')
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({
      outputError: (text, write) =>
        write(
          `mockllm: ${text
            .replace(/^error: /, '')
            .trim()
            .replaceAll('\n', ' ')}\n`,
        ),
    })
    .addHelpText(
      'after',
      examples('mockllm record --upstream openai', 'mockllm replay cassettes/ --speed max', 'mockllm run -- npm test'),
    );

  withServerFlags(withRecordingFlags(root.command('record')), DEFAULT_PORT)
    .description('forward to a provider, relay live, and write cassettes')
    .argument('[dir]', 'where cassettes go (default: cassettes)')
    .addHelpText(
      'after',
      examples(
        'mockllm record --upstream openai',
        'mockllm record --upstream openai --upstream anthropic test/cassettes',
        'mockllm record --missing --upstream http://localhost:8000/v1',
      ),
    )
    .action(async (dir: string | undefined, _, command) =>
      exit(await serve(command, dir ? [dir] : [], { record: true })),
    );

  withServerFlags(root.command('replay'), DEFAULT_PORT)
    .description('serve cassettes; never opens an outbound connection')
    .argument('[path...]', 'folders or files (default: cassettes)')
    .option('--watch', 'load cassettes again when they change')
    .addHelpText(
      'after',
      examples(
        'mockllm replay',
        'mockllm replay test/cassettes --speed max --port 0',
        'mockllm replay --watch --fallback "Hello"',
      ),
    )
    .action(async (paths: string[], _, command) =>
      exit(await serve(command, paths, { record: false, missing: false })),
    );

  return root;
}

/** Runs the CLI, and gives its exit code: 1 for a failed run, and 2 where it could not start. */
export async function main(argv: string[]): Promise<number> {
  let code = 0;
  // A reader that has gone, such as `head`, must not take the server with it.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  try {
    await program((given) => {
      code = given;
    }).parseAsync(argv);
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    if (!(error instanceof MockllmError)) throw error;
    process.stderr.write(`mockllm: ${printable(error.message)}\n`);
    return 2;
  }
}
