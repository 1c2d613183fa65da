import { dummyCredentials } from '../protocols/environment.js';
import { configAbove, modeOf, serverOptions } from '../server/config.js';
import { interceptedHosts } from '../server/environment.js';
import { toSettings } from '../server/options.js';
import { prepareRedirection, refuseStrayCalls } from './connections.js';
import { borrowEnvironment } from './environment.js';
import { isUnderRun } from './link.js';

/**
 * Guards the time between a plugin's import and the opening of its port. In replay, a client that is made then gets a
 * dummy key, and a call to a provider fails. A run has seen to both already.
 */
export function withholdKeys(): void {
  if (isUnderRun()) return;
  const config = configAbove(process.cwd());
  if (modeOf({}, config).record) return;
  prepareRedirection();
  refuseStrayCalls(interceptedHosts({ settings: toSettings(serverOptions(config)), env: process.env }).pattern.source);
  borrowEnvironment(dummyCredentials(process.env));
}
