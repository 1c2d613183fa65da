import { lazy } from '../base/lazy.js';
import type { Authority } from '../transport/certificates.js';
import { createAuthority } from '../transport/decrypter.js';
import { HostList } from '../transport/host-list.js';
import { type Redirection, Redirector } from '../transport/redirect.js';

// A test's own process is not started by mockllm, so its connections are redirected from within. There is one network
// stack, so this is kept once for the process.

const redirector = lazy(() => new Redirector());
const authorities = new Map<string, Promise<Authority>>();

/** What holds while no test has the connections. */
let otherwise: Redirection | undefined;

/** The authority for some names. Making one takes longer than a short test, so tests with the same hosts share it. */
export function sharedAuthority(names: string[]): Promise<Authority> {
  const authority = authorities.get(names.join()) ?? createAuthority(names);
  authorities.set(names.join(), authority);
  return authority;
}

/** From now on, makes a call to a provider fail unless a test's server takes it. */
export function refuseStrayCalls(): void {
  const refusal =
    "no one test is running, so it has no cassette. In a concurrent test, give the client the test's mock.url";
  // Under `run`, such a call goes to the run's server.
  otherwise ??= process.env.MOCKLLM_REDIRECT ? undefined : { hosts: new HostList().pattern.source, refusal };
  redirector().set(otherwise);
}

/** Sends this process's calls to a test's server, and gives the function that ends that. */
export function redirectTo(redirection: Redirection): () => void {
  redirector().set(redirection);
  return () => redirector().set(otherwise);
}
