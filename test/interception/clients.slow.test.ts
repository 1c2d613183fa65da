import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import aws4 from 'aws4';
import { describe, expect, test } from 'vitest';
import { folder } from '../support/harness.js';
import { canIsolate } from '../support/namespace.js';
import { CHAT, curl, fixture, inTurn, node, outerProxy, SAID, world } from './fixtures/world.js';

// TEST_PROGRAMS may name folders that are searched first for Node 24, Python and Go. A client that is absent is skipped.
const PATH = [process.env.TEST_PROGRAMS, '/usr/bin', process.env.PATH].filter(Boolean).join(':');

/** The path that a program prints, if it is there and succeeds. */
const pathFrom = (program, ...args) => spawnSync(program, args, { env: { PATH }, encoding: 'utf8' }).stdout?.trim();

const NODE_24 = pathFrom('node', '-p', 'parseInt(process.versions.node) >= 24 ? process.execPath : ""');
const PYTHON = pathFrom('python3', '-c', 'import httpx, requests, sys; print(sys.executable)');
const GO = pathFrom('sh', '-c', 'command -v go');

const node24 = (...args) => [NODE_24, ...node(...args).slice(1)];
const python = (...args) => [PYTHON, fixture('client.py'), ...args];
function go(url = CHAT) {
  const program = join(folder(), 'client');
  execFileSync(GO, ['build', '-o', program, fixture('client.go')], { env: { ...process.env, CGO_ENABLED: '0' } });
  return [program, url];
}

const RECORD = ['--record', '--intercept', 'model.test'];
const AWS = { AWS_ACCESS_KEY_ID: 'AKIDEXAMPLE', AWS_SECRET_ACCESS_KEY: 'not-a-real-secret' };
const replies = ({ stdout }) => stdout.split(SAID).length - 1;

/** Records some clients, and replays them with no flags once the upstream has gone. Gives what the upstream saw. */
async function recordAndReplay(commands, env) {
  const { run, seen, stop } = await world();
  const recorded = await run(RECORD, inTurn(...commands), env);
  expect(recorded.stderr).toContain(`${commands.length} recorded`);
  expect([recorded.code, replies(recorded)]).toEqual([0, commands.length]);
  stop();
  const replayed = await run([], inTurn(...commands), env);
  expect(replayed, replayed.stderr).toMatchObject({ code: 0, stdout: recorded.stdout });
  return seen;
}

describe.skipIf(!canIsolate)('clients with a fixed https URL', () => {
  test('Node records and replays, also in a grandchild and a worker thread', () =>
    recordAndReplay(['fetch', 'request', 'http2', 'axios', 'grandchild', 'worker'].map((name) => node(name))));

  test('AI SDK providers that read no variable record and replay', () =>
    recordAndReplay([node('google'), node('xai')]));

  test('curl records and replays in both versions of HTTP', () =>
    recordAndReplay([curl(CHAT, '--http2'), curl(CHAT, '--http1.1')]));

  test.skipIf(!NODE_24).each([{}, { NODE_USE_ENV_PROXY: '1' }])('Node 24 records and replays with %o', (env) =>
    recordAndReplay(
      ['fetch', 'request', 'http2', 'worker'].map((name) => node24(name)),
      env,
    ),
  );

  test.skipIf(!PYTHON)('httpx and requests record and replay', () =>
    recordAndReplay([python('httpx'), python('requests')]),
  );

  test.skipIf(!GO)('Go records and replays', () => recordAndReplay([go()]));

  test('the AWS SDK records and replays in both versions of HTTP, with a valid signature', async () => {
    for (const { method, url, headers, body } of await recordAndReplay([node('aws'), node('awsHttp1')], AWS)) {
      const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(';');
      const signed = Object.fromEntries(names.map((name) => [name, headers[name]]));
      const signer = new aws4.RequestSigner(
        { method, path: url, body, headers: signed, service: 'bedrock', region: 'us-east-1', doNotModifyHeaders: true },
        { accessKeyId: AWS.AWS_ACCESS_KEY_ID, secretAccessKey: AWS.AWS_SECRET_ACCESS_KEY },
      );
      signer.datetime = headers['x-amz-date'];
      signer.extraHeadersToInclude = Object.fromEntries(names.map((name) => [name, true]));
      expect(headers.host).toBe('model.test');
      expect(headers.authorization).toBe(signer.authHeader());
    }
  });
});

describe.skipIf(!canIsolate)('no setting lets a call escape', () => {
  const PROXY = 'http://proxy.test:3128';

  test.each([CHAT, 'https://model.test:8443/v1/chat/completions', 'http://model.test/v1/chat/completions'])(
    "an app's own proxy does not, for %s",
    async (url) => {
      const network = await world();
      const uses = await outerProxy(network);
      await network.run(RECORD, curl(url));
      const names = ['ownProxyAgent', 'ownUndiciProxy', 'ownAxiosProxy', 'proxyVariable'];
      if (url === CHAT) names.push('ownRoots', 'ownLookup');
      const result = await network.run([], inTurn(...names.map((name) => node(name, url))));
      expect([result.code, replies(result), network.seen.length, uses()], result.stderr).toEqual([
        0,
        names.length,
        1,
        '',
      ]);
    },
  );

  test("the user's variables do not", async () => {
    const network = await world();
    const uses = await outerProxy(network);
    await network.run(RECORD, curl());
    const commands = [curl(), node('axios'), ...(PYTHON ? [python('httpx'), python('requests')] : [])];
    if (NODE_24) commands.push(node24('fetch'));
    for (const env of [
      { NO_PROXY: '*', https_proxy: PROXY, ALL_PROXY: PROXY, NODE_USE_ENV_PROXY: '1' },
      { no_proxy: 'MODEL.test,.test,del.test,model.test:443,https://model.test', npm_config_https_proxy: PROXY },
    ]) {
      const result = await network.run([], inTurn(...commands), env);
      expect([result.code, replies(result), network.seen.length, uses()], result.stderr).toEqual([
        0,
        commands.length,
        1,
        '',
      ]);
    }
  });
});

describe.skipIf(!canIsolate)('a client that does not trust the run', () => {
  const distrusting = [
    'env',
    ...['SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'REQUESTS_CA_BUNDLE', 'NODE_EXTRA_CA_CERTS', 'NODE_OPTIONS'].flatMap(
      (name) => ['-u', name],
    ),
  ];

  test.for([
    ['curl', true, 1, () => [...distrusting, ...curl()]],
    ['httpx', PYTHON, 1, () => [...distrusting, ...python('httpx')]],
    ['requests', PYTHON, 1, () => [...distrusting, ...python('requests')]],
    ['Go', GO, 1, () => [...distrusting, ...go()]],
    // Node sends no alert, so its refusal looks like any other disconnection.
    ['Node', true, 0, () => [...distrusting, ...node('proxyVariable')]],
    ['Node 24', NODE_24, 0, () => [...distrusting, ...node24('proxyVariable')]],
    ['Node with a pinned key', true, 0, () => node('pinned')],
  ])(
    '%s is told the host and the variable, at once and in the summary',
    async ([, isThere, code, command], { skip }) => {
      skip(!isThere);
      const { run } = await world();
      const swallowing = ['sh', '-c', '"$@" 2>/dev/null; sleep 0.2; echo ended >&2', 'sh', ...command()];
      const result = await run(['--intercept', 'model.test'], swallowing);
      const line = expect.stringMatching(/certificate for model\.test.*SSL_CERT_FILE.*NODE_EXTRA_CA_CERTS/);
      expect(result.stderr.split('ended\n')).toEqual([line, line]);
      expect(result.code).toBe(code);
    },
  );
});
