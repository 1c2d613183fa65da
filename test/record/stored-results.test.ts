import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadCassettes } from '../../src/cassette/load.js';
import { SecretPolicy } from '../../src/secrets/policy.js';
import { secretsIn } from '../../src/upkeep/check.js';
import { answering, ask, assistant, frames, round, system, user } from '../support/chat.js';
import { cassettesIn, cli, folder, record, serve } from '../support/harness.js';
import { recordRun } from '../support/layouts.js';

const textIn = (dir) => Object.values(cassettesIn(dir)).join('');
const shown = (result) => [user('Look'), ...round('look', result)];
const [SECRET, OTHER] = ['q7Lm2Xc9Vb4Nz8Kd', 'Zr5Tw1Hy6Jp3Gs0F'];

const SPELLINGS = [
  (secret) => `HOST=db\nDB_PASSWORD=${secret}\nPORT=5432`,
  (secret) => `export STRIPE_SECRET_KEY="${secret}"`,
  (secret) => `AWS_SECRET_ACCESS_KEY=${secret}`,
  (secret) => `SECRET_KEY_BASE=${secret}`,
  (secret) => `GITHUB_TOKEN=${secret}\r\nCI=1`,
  (secret) => `PGPASSWORD=${secret} psql`,
  (secret) => `     1\tAPI_KEY=${secret}\n     2\tDEBUG=1`,
  (secret) => `db:\n  password: ${secret}\n`,
  (secret) => JSON.stringify({ user: 'ann', password: secret }),
  (secret) => JSON.stringify({ auth: { clientSecret: secret, token: secret } }, null, 2),
  (secret) => JSON.stringify({ credentials: secret }),
  (secret) => JSON.stringify({ password_hash: 'x', secret }),
  (secret) => JSON.stringify({ stdout: JSON.stringify({ api_key: secret }) }),
  (secret) => JSON.stringify({ stdout: `A=1\nDB_PASSWORD=${secret}\nB=2` }),
  (secret) => JSON.stringify([{ name: 'DB_PASSWORD', value: secret }]),
  (secret) => `env:\n  - name: API_TOKEN\n    value: ${secret}\n`,
  (secret) => JSON.stringify({ github_token: secret, signingKey: secret }),
  (secret) => `{'password': '${secret}'}`,
  (secret) => `postgres://ann:${secret}@db:5432/shop`,
  (secret) => JSON.stringify({ url: `redis://:${secret}@cache` }),
  (secret) => `Server=db;User Id=ann;Password=${secret};`,
  (secret) => `Server=db;Uid=ann;Pwd=${secret};`,
];

describe.each(['text', 'digest'])('a secret in a result that is stored as %s', (results) => {
  test.each(SPELLINGS.map((spell) => [spell('…'), spell]))(
    'is left out, and any other replays: %j',
    async (_, spell) => {
      const { dir } = await record(answering('Seen'), (server) => ask(server, shown(spell(SECRET))), { results });
      expect(textIn(dir)).not.toContain(SECRET);
      for (const secret of [OTHER, 'test']) {
        const { said, error } = await ask(await serve({ cassettes: dir }), shown(spell(secret)));
        expect(error ?? said).toBe('Seen');
      }
    },
  );
});

/** A conversation that has a text in every field that a cassette keeps of a request. */
const everywhere = (text) => async (server) => {
  const options = {
    tools: [{ type: 'function', function: { name: 'look', description: `Uses ${text} always`, parameters: {} } }],
    stop: [`until ${text} comes`],
  };
  const messages = [
    system(`Use ${text} always`),
    user(`<system-reminder>It is ${text} now</system-reminder>Hi`),
    assistant(`I have ${text} here`),
    system(`Still ${text} today`),
    user('Look'),
    ...round('look', `It was ${text} then`, 'call_1', { with: text }),
  ];
  const first = await ask(server, messages, options);
  const second = await ask(server, [...messages, assistant('Seen'), user('Thanks')], options);
  return [first, second].map(({ error, said }) => error ?? said);
};

test.each([
  ['as it goes', record],
  ['at the end', recordRun],
])('a credential that is first used later leaves every field, when recording %s', async (_, recorder) => {
  const cassettes = folder();
  const use = async (server) => {
    await everywhere(SECRET)(server);
    await ask(server, 'Other', { headers: { authorization: `Bearer ${SECRET}` } });
  };
  await recorder(answering('Seen'), use, { cassettes });
  expect(textIn(cassettes)).not.toContain(SECRET);
  expect(textIn(cassettes)).toContain('continues:');
  for (const secret of [SECRET, OTHER, 'test']) {
    const mock = await serve({ cassettes });
    expect([await everywhere(secret)(mock), mock.failures()]).toEqual([['Seen', 'Seen'], []]);
  }
});

test('check finds a secret in each field of a request', async () => {
  const { dir } = await record(answering('Seen'), everywhere('PLACE'));
  const text = textIn(dir)
    .replace('turn: 2\n', '$&varies: [{after: PLACE, value: PLACE, shape: code}]\n')
    .replace(/ {2}systemId: \w+\n(?! {2}system:)/, '$&  systemChanges: {"always": "PLACE", "PLACE": "a"}\n')
    .replace('id: call_1', 'id: PLACE');
  const places = [...text.matchAll(/PLACE/g)];
  expect(places).toHaveLength(14);
  const missed = places.filter(({ index }) => {
    const planted = `${text.slice(0, index)}sk-proj-${SECRET}${OTHER}${text.slice(index + 'PLACE'.length)}`;
    const [cassette] = loadCassettes([{ name: 'c', file: join(folder({ 'c.yaml': planted }), 'c.yaml') }]);
    return cassette.problem || secretsIn(cassette, new SecretPolicy([])).length !== 1;
  });
  expect(missed.map(({ index }) => text.slice(index - 30, index + 5))).toEqual([]);
});

describe('results: digest', () => {
  const ticket = (id, title) => `Ticket created\nid: ${id}\ntitle: ${title}\nat: ${new Date().toISOString()}`;
  const [was, is] = ['V1StGXR8_Z5jdHi6B-myT', 'kT9xQ2mWp7Lr4Zc8Nv3Ba'];

  test('stores no text, says which line has changed, and rebinds per-run values', async () => {
    const use = async (server) => {
      await ask(server, shown(ticket(was, 'Broken printer')));
      await ask(server, [...shown(ticket(was, 'Broken printer')), assistant(`Opened ${was}.`), user('Thanks')]);
    };
    const { dir } = await record(answering(`Opened ${was}.`), use, { results: 'digest' });
    expect(textIn(dir)).not.toMatch(/printer|Ticket/);
    const mock = await serve({ cassettes: dir });
    expect((await ask(mock, shown(ticket(is, 'Broken printer')))).said).toBe(`Opened ${is}.`);
    expect((await ask(mock, shown(ticket(is, 'Broken screen')))).error).toMatch(/line 3: title: Broken screen/);
    expect((await ask(mock, shown(''))).status).toBe(400);
  });

  // The digests of these two start with the same eight digits.
  const [uuid, word] = ['8c04a9dc-c0b8-4147-95b7-fe98040e6c56', 'Ovh6gw'];
  const newUuid = '45e80040-400e-4f5b-b5a1-d778bcc0c855';
  const recordedWith = async (reply) =>
    (await record(answering(reply), (server) => ask(server, shown(`Opened ${uuid}`)), { results: 'digest' })).dir;
  const saidBy = async (cassettes) => (await ask(await serve({ cassettes }), shown(`Opened ${newUuid}`))).said;

  test('takes no word of the reply for a value whose digest starts alike', async () => {
    expect(await saidBy(await recordedWith(`Your code is ${word}.`))).toBe(`Your code is ${word}.`);
  });

  test('rebinds a value that a cassette knows by a digest of eight digits', async () => {
    const dir = await recordedWith(`See ${uuid}, code ${word}.`);
    const file = join(dir, readdirSync(dir)[0]);
    const shortened = textIn(dir).replace(/(?<=\.80075279)\w{4}/, '');
    expect(shortened).toContain('.80075279]');
    writeFileSync(file, shortened);
    expect(await saidBy(dir)).toBe(`See ${newUuid}, code ${word}.`);
  });

  test('stores none of a result that ends as digests do', async () => {
    const result = 'private… [9 characters: 0123456789ab 0123456789ab]';
    const { dir } = await record(answering('Seen'), (server) => ask(server, shown(result)), { results: 'digest' });
    expect(textIn(dir)).not.toContain('private');
  });

  test.each([
    ['flag', ['--results', 'digest'], {}],
    ['config', [], { 'mockllm.yaml': 'results: digest\n' }],
  ])('holds for import, as a %s', async (_, flags, files) => {
    const body = JSON.stringify({ model: 'gpt-test', stream: true, messages: shown('Broken printer') });
    const request = { method: 'POST', uri: 'https://llm.test/v1/chat/completions', headers: {}, body };
    const response = {
      status: { code: 200 },
      headers: { 'content-type': ['text/event-stream'] },
      body: { string: frames('Seen').join('') },
    };
    const cwd = folder({ 'vcr.yml': JSON.stringify({ interactions: [{ request, response }], version: 1 }), ...files });
    expect(await cli(['import', 'vcr.yml', '--out', 'out', ...flags], { cwd })).toMatchObject({ code: 0 });
    expect(textIn(join(cwd, 'out'))).not.toContain('printer');
    expect((await ask(await serve({ cassettes: join(cwd, 'out') }), shown('Broken printer'))).said).toBe('Seen');
  });
});

test('past the size cap, a miss says which line differs', async () => {
  const rows = (changed) =>
    Array.from(
      { length: 1500 },
      (_, row) => `row ${row === changed ? 'changed' : row} ${'of the table '.repeat(8)}`,
    ).join('\n');
  const { dir } = await record(answering('Seen'), (server) => ask(server, shown(rows())));
  expect(textIn(dir).length).toBeLessThan(20_000);
  const mock = await serve({ cassettes: dir });
  expect((await ask(mock, shown(rows()))).said).toBe('Seen');
  expect((await ask(mock, shown(rows(1200)))).error).toContain('line 1201: row changed');
});

test('an attachment is stored as a digest, and in a tool round only as being there', async () => {
  const image = (data) => ({ type: 'image_url', image_url: { url: `data:image/png;base64,${data.repeat(20)}` } });
  const pictured = (first, second) => [user([image(first)]), ...round('shoot', 'Taken'), user([image(second)])];
  const { dir } = await record(answering('Seen'), (server) => ask(server, pictured('QUFB', 'QkJC')));
  expect(textIn(dir)).not.toMatch(/QUFB|QkJC/);
  const mock = await serve({ cassettes: dir });
  expect((await ask(mock, pictured('QUFB', 'Q0ND'))).said).toBe('Seen');
  expect((await ask(mock, pictured('Q0ND', 'QkJC'))).status).toBe(400);
});
