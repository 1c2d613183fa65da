import { lazy } from '../base/lazy.js';
import type { Authority } from '../transport/certificates.js';
import { createAuthority } from '../transport/decrypter.js';
import type { HostList } from '../transport/host-list.js';
import { type Redirection, Redirector } from '../transport/redirect.js';
import { ownEnvironment } from './environment.js';

// A test's own process is not started by mockllm, so its connections are redirected from within. There is one network
// stack, so this is kept once for the process.

const redirector = lazy(() => new Redirector());
const authorities = new Map<string, Promise<Authority>>();

/** The servers of the tests that are running. The latest has the connections. */
const running: Redirection[] = [];

/** The patterns of the hosts that may not be called while no test has the connections. */
const refusedHosts = new Set<string>();

const REFUSAL =
  "no one test is running, so it has no cassette. In a concurrent test, give the client the test's mock.url";

function update(): void {
  const otherwise = refusedHosts.size > 0 ? { hosts: [...refusedHosts].join('|'), refusal: REFUSAL } : undefined;
  redirector().set(running.at(-1) ?? otherwise);
}

/** The authority for some names. Making one takes longer than a short test, so tests with the same hosts share it. */
export function sharedAuthority(names: string[]): Promise<Authority> {
  const authority = authorities.get(names.join()) ?? createAuthority(names);
  authorities.set(names.join(), authority);
  return authority;
}

/** From now on, makes a call to one of some hosts fail unless a test's server takes it. */
export function refuseStrayCalls({ pattern }: HostList): void {
  // Under `run`, such a call goes to the run's server.
  if (ownEnvironment().MOCKLLM_REDIRECT) return;
  refusedHosts.add(pattern.source);
  if (running.length === 0) update();
}

/** Sends this process's calls to a test's server, and gives the function that ends that. */
export function redirectTo(redirection: Redirection): () => void {
  running.push(redirection);
  update();
  return () => {
    if (running.includes(redirection)) running.splice(running.indexOf(redirection), 1);
    update();
  };
}
