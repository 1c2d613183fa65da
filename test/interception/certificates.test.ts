import { createServer } from 'node:https';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createAuthority } from '../../src/transport/decrypter.js';
import { HostList } from '../../src/transport/host-list.js';
import { folder, serve } from '../support/harness.js';
import { canIsolate, namespace } from '../support/namespace.js';
import { curl, node } from './fixtures/world.js';

test.skipIf(!canIsolate).each([
  [['model.test'], { 'model.test': true, 'notmodel.test': false, '127.0.0.1': false }],
  [['[::1]:1'], { '[::1]': true, '127.0.0.1': false }],
  [['127.0.0.2:1'], { '127.0.0.2': true, '127.0.0.1': false, 'model.test': false }],
])('real clients take the word of the authority for %s only', async (hosts, trusted) => {
  const network = await namespace(['model.test', 'notmodel.test']);
  const authority = await createAuthority(new HostList(hosts).names({}));
  const file = join(folder({ 'ca.pem': authority.certificate }), 'ca.pem');
  const env = { NODE_EXTRA_CA_CERTS: file, CURL_CA_BUNDLE: file };
  for (const [at, [host, isTrusted]] of Object.entries(trusted).entries()) {
    const server = createServer(await authority.issue([host.replace(/[[\]]/g, '')]), (_request, response) =>
      response.end('vouched for'),
    );
    await network.listen(server, 9000 + at, '::');
    const url = `https://${host}:${9000 + at}`;
    for (const { stdout, stderr } of await Promise.all(
      [curl(url), node('request', url)].map((words) => network.run(words, { env })),
    ))
      expect(stdout + stderr).toMatch(isTrusted ? 'vouched for' : /subtree violation/);
  }
});

describe('--intercept', () => {
  test.each([
    '',
    'a b',
    'a.test/path',
    'a..test',
    'a.test,b.test',
    '*',
    'a.*.test',
    '*.192.0.2.1',
    'a.test:99999',
    'ftp://a.test',
  ])('says that "%s" is no host', (value) => expect(serve({ intercept: [value] })).rejects.toThrow(/intercept/));

  test('says what else a value lacks', async () => {
    await expect(serve({ intercept: ['localhost'] })).rejects.toThrow('with its port');
    await expect(serve({ intercept: ['a.test=b.test'] })).rejects.toThrow('an http(s) URL');
  });

  test('forwards by the narrowest host that matches', () => {
    const hosts = new HostList(['*.a.test=http://wide.test', 'b.a.test=http://narrow.test']);
    expect(hosts.forwardOf(new URL('https://b.a.test')).host).toBe('narrow.test');
    expect(hosts.forwardOf(new URL('https://c.a.test')).host).toBe('wide.test');
  });
});
