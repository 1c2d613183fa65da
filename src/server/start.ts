import { isLoopback } from '../base/loopback.js';
import { type Handlers, type Listener, listen } from '../transport/listener.js';
import { TrustFiles } from '../transport/trust.js';
import { intercept } from './environment.js';
import type { Mock } from './mock.js';
import { type MockOptions, toSettings } from './options.js';
import { type Place, type Service, serviceOf, urlOf } from './service.js';
import { type Harness, openSession } from './session.js';

/** The token of a server: the user's, or a new one if it listens beyond this machine. */
export const tokenFor = ({ token, host = '127.0.0.1' }: Pick<MockOptions, 'token' | 'host'>): string | undefined =>
  token ?? (isLoopback(host) ? undefined : crypto.randomUUID());

/** Starts a server, and gives the session behind it as well. `around` may send some of the port's requests elsewhere. */
export async function startSession(
  options: MockOptions,
  harness: Harness = {},
  around = (service: Service): Handlers => service,
): Promise<Service & Place> {
  const settings = toSettings(options);
  const { host = '127.0.0.1', port = 0 } = settings;
  const session = await openSession({ ...settings, ...harness, token: tokenFor(settings) });
  let files: TrustFiles | undefined;
  let listener: Listener | undefined;
  const place: Place = { url: '', port };
  const service = serviceOf(
    session,
    () => place,
    async () => {
      await listener?.close();
      files?.remove();
    },
  );
  try {
    if (harness.tunnels || settings.intercept)
      files = new TrustFiles((await session.interceptor.decrypter.authority()).certificate, session.env);
    // Nothing may be awaited once the port is open, since a request needs all that follows.
    listener = await listen(host, port, around(service));
  } catch (error) {
    await service.mock.close();
    throw error;
  }
  Object.assign(place, { url: urlOf(host, listener.port), port: listener.port });
  place.interception = files && intercept(session, place.url, files);
  return { ...service, ...place };
}

/** Starts a server, on a free port unless one is given. */
export async function startMock(options: MockOptions = {}): Promise<Mock> {
  return (await startSession(options)).mock;
}
