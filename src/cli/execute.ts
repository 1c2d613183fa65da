import { constants } from 'node:os';
import { isatty } from 'node:tty';
import spawn from 'cross-spawn';
import { messageOf } from '../base/errors.js';
import { say } from './log.js';

/** How a command ended. */
export interface Execution {
  code: number;
  /** Whether it passed without being interrupted. */
  whole: boolean;
  /** Why it could not be run. */
  error?: string;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** How long a command has to end by itself on a signal that it may already have had from the terminal. */
const CLEAN_UP_MS = 1500;

/** Runs a command on this terminal, passing signals on. Its code is what a shell would report. */
export function execute([file = '', ...args]: string[], env: NodeJS.ProcessEnv): Promise<Execution> {
  const child = spawn(file, args, { stdio: 'inherit', env });
  // A terminal sends Ctrl-C to the command too, and test runners take a second one as an order to skip their clean-up.
  const fromKeyboard = [0, 1, 2].some((descriptor) => isatty(descriptor)) ? ['SIGINT', 'SIGQUIT'] : [];
  let interrupted = false;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      interrupted = true;
      setTimeout(() => child.kill(signal), fromKeyboard.includes(signal) ? CLEAN_UP_MS : 0).unref();
    });
  }
  return new Promise((resolve) => {
    child.on('error', (error: NodeJS.ErrnoException) => {
      const absent = error.code === 'ENOENT';
      const cause = `cannot run ${file}: ${absent ? 'command not found' : messageOf(error)}`;
      say(cause);
      resolve({ code: absent ? 127 : 126, whole: false, error: cause });
    });
    child.on('exit', (code, signal) =>
      resolve({ code: signal ? 128 + constants.signals[signal] : (code ?? 1), whole: code === 0 && !interrupted }),
    );
  });
}
