import { lazy } from '../base/lazy.js';
import { NameContext } from '../transport/propagation.js';
import { type Redirection, Redirector } from '../transport/redirect.js';

// A test's own process is not started by mockllm, so its connections are redirected from within. There is one network
// stack, so this is kept once for the process.

const redirector = lazy(() => new Redirector());

/** The latest has the connections. */
const redirections: Redirection[] = [];

/** The patterns of the hosts that may not be called while there is none. */
const refusedHosts = new Set<string>();

const REFUSAL =
  'no test is running, so it has no cassette. To replay such calls, put `mockllm run --` before the command';

/** The test for which code is running, where several run at once. */
export const testContext = new NameContext((url) => redirector().leadsToServer(url));

function update(): void {
  const otherwise = refusedHosts.size > 0 ? { hosts: [...refusedHosts].join('|'), refusal: REFUSAL } : undefined;
  redirector().set(redirections.at(-1) ?? otherwise);
}

/** Replaces what a Redirector replaces in this process, such as `process.env`, before anything holds on to it. */
export const prepareRedirection = (): void => void redirector();

/** From now on, makes a call to a host that a pattern matches fail unless a server takes it. */
export function refuseStrayCalls(hosts: string): void {
  refusedHosts.add(hosts);
  if (redirections.length === 0) update();
}

/** Sends this process's calls to a server, and gives the function that ends that. */
export function redirectTo(redirection: Redirection): () => void {
  redirections.push(redirection);
  update();
  return () => {
    if (redirections.includes(redirection)) redirections.splice(redirections.indexOf(redirection), 1);
    update();
  };
}
