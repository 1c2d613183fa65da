import { Command, CommanderError, Option } from 'commander';
import { MockllmError } from '../base/errors.js';
import { VERSION } from '../base/version.js';
import { repeated, withMatchingFlags, withRecordingFlags, withServerFlags } from './flags.js';
import { say } from './log.js';
import { DEFAULT_PORT, serve } from './serve.js';

const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

const UNFILTERED = 'vouch that every test ran, where the run looks filtered';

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

  withServerFlags(withRecordingFlags(root.command('run')), 0)
    .description('serve for one command; fail on a miss')
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the command and its arguments')
    .passThroughOptions()
    .addOption(repeated('--cassettes <path>', 'a folder or file to serve (default: cassettes)'))
    .option('--record', 'record, and keep the recordings if the command passes')
    .option('--accept', 'serve what you changed on purpose, and rewrite the recorded requests if the command passes')
    .option('--learn', 'serve what varies by itself, and mark it in the cassettes if the command passes')
    .option('--prune', 'if the command passes, remove the exchanges that it did not use')
    .option('--shard <i/n>', 'which shard this is, if the command does not show it')
    .option('--unfiltered', UNFILTERED)
    .addHelpText(
      'after',
      examples(
        'mockllm run -- npm test',
        'mockllm run --record -- npm test',
        'mockllm run --record --intercept api.tavily.com -- npm test',
        'mockllm run --speed max --strict --cassettes tests/cassettes -- pytest',
        'mockllm run --report shard-1.json -- npx playwright test --shard 1/3',
      ),
    )
    .action(async (words: string[], _, command) => exit(await (await import('./run.js')).run(command, words)));

  withMatchingFlags(root.command('mcp'))
    .description("stand in for an MCP server's command; in replay it is never started")
    .usage('<name> [options] -- <command...>')
    .argument('<name>', 'what the cassettes call this server')
    .argument('<command...>', "the server's command and its arguments")
    .addOption(repeated('--cassettes <path>', 'a folder or file to serve (default: cassettes)'))
    .option('--record', 'start the server, and record it')
    .option('--missing', 'serve what is recorded, and start the server for the rest')
    .option('--force', 'let an error replace a good recording')
    .option('--speed <factor>', 'how much faster than recorded to play, or max (default: 1)')
    .addHelpText(
      'after',
      `\nUnder "mockllm run" or a plugin, the run's mode, cassettes and options hold instead.\n${examples(
        'mockllm mcp files --record -- node files-server.js',
        'mockllm mcp files -- node files-server.js',
      )}`,
    )
    .action(async (name: string, words: string[], _, command) =>
      exit(await (await import('./mcp/command.js')).mcp(command, name, words)),
    );

  const upkeep = (name: keyof typeof import('./upkeep.js'), description: string, ...lines: string[]): Command =>
    withMatchingFlags(root.command(name))
      .description(description)
      .argument('[path...]', 'folders or files (default: cassettes)')
      .option('--json', 'print JSON')
      .addHelpText('after', examples(...lines))
      .action(async (paths: string[], _, command) => exit(await (await import('./upkeep.js'))[name](command, paths)));

  upkeep(
    'ls',
    'list cassettes with their turns, tokens, cost and age',
    'mockllm ls',
    'mockllm ls test/cassettes --json',
  );
  upkeep('show', 'print cassettes as transcripts', 'mockllm show cassettes/weather.yaml');
  upkeep(
    'check',
    'find broken cassettes, secrets, and ambiguous, old or unused exchanges',
    'mockllm check',
    'mockllm check --max-age 90d --redact "acct_\\w+"',
    'mockllm check --report shard-*.json',
  )
    .option('--max-age <age>', 'fail on recordings older than this: 36h, 90d, 8w, 1y')
    .option('--isolated', 'each cassette is selected by name, so two may answer one request')
    .addOption(repeated('--report <file>', 'fail on exchanges that none of these runs used'))
    .option('--unfiltered', UNFILTERED);
  upkeep(
    'prune',
    'remove the exchanges that a whole, passing run did not use',
    'mockllm run --report run.json -- npm test',
    'mockllm prune --report run.json --dry-run',
    'mockllm prune test/cassettes --report shard-*.json',
  )
    .addOption(repeated('--report <file>', 'the report of a run, or of each of its shards'))
    .option('--dry-run', 'list what would go, and change nothing')
    .option('--unfiltered', UNFILTERED);

  const review = (): Promise<typeof import('./review.js')> => import('./review.js');
  withMatchingFlags(root.command('diff'))
    .description('compare the cassettes with a git ref, by conversation')
    .argument('[ref]', 'a branch, tag or commit (default: HEAD)')
    .argument('[path...]', "folders or files (default: cassettes, and the tests' __cassettes__)")
    .addOption(new Option('--markdown', 'print Markdown, for a pull-request comment').conflicts(['html', 'json']))
    .addOption(new Option('--html', 'print a page for a browser').conflicts('json'))
    .option('--json', 'print JSON')
    .option('--exit-code', 'exit with 1 if any cassette differs')
    .addHelpText(
      'after',
      examples('mockllm diff', 'mockllm diff origin/main --markdown', 'mockllm diff --html --exit-code > changes.html'),
    )
    .action(async (_ref, _paths, _, command) => exit(await (await review()).diff(command, command.args)));
  root
    .command('init')
    .description('write mockllm.yaml, and set up git to diff and merge cassettes')
    .argument('[path...]', 'where the shared cassettes are (default: cassettes)')
    .addHelpText('after', examples('mockllm init', 'mockllm init test/cassettes'))
    .action(async (paths: string[], _, command) => exit((await review()).init(command, paths)));
  root
    .command('git-textconv <file>', { hidden: true })
    .action(async (file: string) => exit((await review()).gitTextconv(file)));
  root
    .command('git-merge <ours> <base> <theirs>', { hidden: true })
    .action(async (ours: string, base: string, theirs: string) => exit((await review()).gitMerge(ours, base, theirs)));

  withMatchingFlags(root.command('import'))
    .description('convert vcrpy, Ruby VCR, go-vcr, HAR and nock-back files')
    .argument('<file...>', 'each becomes one cassette')
    .option('--out <dir>', 'where cassettes go (default: cassettes)')
    .option('--force', 'replace cassettes that exist')
    .option('--all', "keep a HAR's page assets and calls to other sites too")
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples('mockllm import tests/vcr/*.yaml', 'mockllm import session.har --out test/cassettes'),
    )
    .action(async (files: string[], _, command) =>
      exit(await (await import('./import.js')).importFiles(command, files)),
    );

  return root;
}

/** Runs the CLI, and gives its exit code: 1 for a failed run, and 2 where it could not start. */
export async function main(argv: string[]): Promise<number> {
  let code = 0;
  // A reader that has gone, such as `head`, must not take the server with it.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  const root = program((given) => {
    code = given;
  });
  try {
    await root.parseAsync(argv);
    return code;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return 0;
    if (!(error instanceof CommanderError || error instanceof MockllmError)) throw error;
    const { matchRules } = await import('../request/rules.js');
    const cause = matchRules().secrets.redactor.text(error.message);
    // Commander has printed its own.
    if (error instanceof MockllmError) say(cause);
    await (await import('./reports.js')).reportFailedStart(root, cause);
    return 2;
  }
}
