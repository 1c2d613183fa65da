import { constants } from 'node:os';
import type { Command } from 'commander';
import { MockllmError } from '../../base/errors.js';
import { shellQuote } from '../../base/text.js';
import { describeSummary } from '../../journal/describe.js';
import { verdictOf } from '../../journal/verdict.js';
import type { CommandFor } from '../../match/commands.js';
import { SERVER_NAME } from '../../protocols/mcp/envelope.js';
import { parseMessage } from '../../protocols/mcp/frames.js';
import { modeOf, serverOptions } from '../../server/config.js';
import { toSettings } from '../../server/options.js';
import { startSession } from '../../server/start.js';
import { announcedUrl } from '../../transport/announce.js';
import { optionsOf } from '../flags.js';
import { logExchanges } from '../log.js';
import { Bridge } from './bridge.js';
import { linesOf } from './lines.js';
import { RealServer } from './real-server.js';
import { secretsOf } from './secrets.js';

/** The mockllm server that answers. `close` gives false after a failure, unless the server is a run's, which reports it. */
interface Answerer {
  url: string;
  close(): Promise<boolean>;
}

/** Starts a server for a client that runs under no mockllm. */
async function ownServer({ flags, config, merged }: ReturnType<typeof optionsOf>, name: string): Promise<Answerer> {
  const { port: _port, host: _host, log: _log, ...options } = { ...merged, ...modeOf(flags, config), watch: false };
  const commandFor: CommandFor = (mode) =>
    mode === 'missing'
      ? `mockllm mcp ${shellQuote(name)} --missing -- <the server's command>`
      : `mockllm run --${mode} -- <your test command>`;
  const { mock } = await startSession(serverOptions(options), { commandFor, optionalCassettes: true });
  const flush = logExchanges(mock, true);
  return {
    url: mock.url,
    async close() {
      const summary = await mock.close();
      flush();
      const { failures } = verdictOf(summary, { partial: true });
      if (options.record || failures.length > 0)
        process.stderr.write(`${describeSummary({ ...summary, unused: [] })}\n`);
      return failures.length === 0;
    },
  };
}

/** Stands in for an MCP server's command until the client or the server ends. Gives the exit code. */
export async function mcp(command: Command, name: string, words: string[]): Promise<number> {
  if (!SERVER_NAME.test(name))
    throw new MockllmError("an MCP server's name has up to 100 letters, digits and any of _ - . / @");
  const options = optionsOf(command);
  const redact = toSettings({ redact: options.merged.redact }).redact?.map(({ source }) => source) ?? [];
  const signalled = new Promise<NodeJS.Signals>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, resolve);
  });
  const url = process.env.MOCKLLM_URL || (await announcedUrl());
  if (url && !(URL.canParse(url) && url.startsWith('http://'))) throw new MockllmError('MOCKLLM_URL is no http URL');
  const answerer = url ? { url, close: async () => true } : await ownServer(options, name);
  const toClient = (line: string): void => void process.stdout.write(`${line}\n`);
  const server = new RealServer(words, toClient);
  const envelope = { port: await server.listen(), key: server.key, secrets: secretsOf(process.env, words), redact };
  const bridge = new Bridge(answerer.url, name, envelope, toClient);

  async function untilInputEnds(): Promise<number> {
    for await (const line of linesOf(process.stdin, 'the client')) {
      const message = parseMessage(line) ?? {};
      await bridge.send(line, message);
      server.note(line, message);
    }
    await bridge.drained();
    await server.stop();
    return 0;
  }

  let code: number;
  try {
    code = await Promise.race([
      untilInputEnds(),
      bridge.serverExited.then(() => (server.hasExited ? server.exited : 1)),
      signalled.then((signal) => server.stop(signal).then(() => 128 + constants.signals[signal])),
    ]);
  } finally {
    await server.stop();
    process.stdin.destroy();
    bridge.close();
    server.close();
    if (!(await answerer.close())) code = 1;
    await new Promise((resolve) => process.stdout.write('', resolve));
  }
  return code;
}
