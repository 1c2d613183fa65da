import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { ask, assistant, round, user } from '../support/chat.js';
import { serve } from '../support/harness.js';
import { recorded, replaying, setClock } from './support.js';

const [THEN, NOW] = ['2031-03-04T10:15:30.123Z', '2031-04-19T16:42:07.981Z'];
const json = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

/** What is said when a tool's result is recorded as `before` and comes, weeks later, as `after`. */
async function replayed(before, after, { reply = 'Ok', tool = 'run', args = {}, prompt = 'Go', ...options } = {}) {
  const messages = (result) => [user(prompt), ...round(tool, json(result), 'call_1', args)];
  setClock(THEN);
  const cassettes = await recorded([[messages(before), reply]], options);
  setClock(NOW);
  const mock = await serve({ cassettes });
  const answer = await ask(mock, messages(after));
  if (answer.error) return 'miss';
  return `${answer.said || answer.args}${mock.summary().drift.length > 0 ? ' (drift)' : ''}`;
}

/** A name, a result with `%` for a value, and that value in two runs. */
const PER_RUN = [
  ['a nanoid', '{"slug":"%"}', 'V1StGXR8_Z5jdHi6B-myT', '-Uakgb_J5m9g0JDMbcJqL'],
  ['a nanoid after an escaped line break', '{"out":"made\\n%"}', 'V1StGXR8_Z5jdHi6B-myT', 'Uakgb_J5m9g-0JDMbcJqL'],
  ['a cuid', 'Saved %.', 'cjld2cjxh0000qzrmn831i7rn', 'cjld2cyuq0000t3rmniod1foy'],
  ['a cuid2', 'Saved %.', 'tz4a98xxat96iws9zmbrgj3a', 'pfh0haxfpzowht3oi213cqos'],
  ['a ULID', 'event % queued', '01ARZ3NDEKTSV4RRFFQ69G5FAV', '01ARZ3NDEKQ8W2J5H7X0M4B9CD'],
  ['an ObjectId', "{ _id: ObjectId('%') }", '507f1f77bcf86cd799439011', '507f1f77bcf86cd799439012'],
  ['a commit', '[main %] Fix\n 1 file changed', '3f2a9c1', 'b70e44d'],
  ['a prefixed id', '{"customer":"%"}', 'cus_9fK2mQ7xLp01Zt', 'cus_NffrFeUfNV2Hib'],
  ["an id in a file's name", 'Wrote out/ticket-%.json', 'k3J9xQ2mZp7L', 'Wd8Rr1Tn5YbV'],
  ['an address in memory', '<Job object at %>', '0x7f3a2c1b4d90', '0x7f91e0a3c5b0'],
  ['an id in Chinese', '已创建工单%，状态：打开', 'V1StGXR8_Z5jdHi6B-myT', 'Uakgb_J5m9g-0JDMbcJqL'],
  ['a serial id', '{"id":%,"total":12}', '1041', '1187'],
  ['a serial id in Python', "[{'order_id': %, 'total': Decimal('12.50')}]", '1041', '987'],
  ['a 64-bit id', '{"id":%}', '1234567890123456789', '1234567890123459999'],
  ['a counted key', '{"ticket_id":"%"}', 'TCK-99', 'TCK-100'],
  ['a serial id in JSON in text', 'HTTP 201\n\n{"data":{"id":%}}\nDone', '1041', '1187'],
  ['a serial id that a link repeats', '{"url":"/tickets/%","id":%}', '1041', '1187'],
  ['a serial id that a link repeats on its line', 'Created ticket % (id: %)', '1041', '1187'],
  ['a serial id in tabs, with an empty cell', 'id\tname\tnote\n%\tAnn\t', '1041', '1187'],
  ['a serial id in a column of its own', 'id\n%', '1041', '1187'],
  ["a pid in syslog's brackets", 'sshd[%]: ready', '48213', '977'],
  ['a serial id in CSV', 'total,id,name\n12,%,"Lee, Ann"', '1041', '1187'],
  ['a serial id in Markdown', 'Found:\n| ID | Name |\n|---|---|\n| % | Ann |', '1041', '987'],
  ['a serial id from psql', '  id  | name\n------+------\n % | Ann\n(1 row)', '1041', '987'],
  ['a serial id in columns and rows', '{"columns":["id","n"],"rows":[[%,3]]}', '1041', '987'],
  ['a pid', 'Started (pid %)', '48213', '977'],
  ['a pid from ps', '  PID TTY          TIME CMD\n% pts/0    00:00:00 node a.js', '48213', '5120'],
  ['a local port', 'Listening on http://localhost:%/', '41233', '39001'],
  ['an assigned port', '{"port":%}', '41233', '39001'],
  ['a temp path in a stack trace', 'Error: no\n    at f (%/a.js:3:9)', '/tmp/job-aB3xYz', '/tmp/job-Q9r8sT'],
  ['an ISO time', '{"created_at":"%"}', '2031-03-04T10:15:29.870Z', '2031-04-19T16:42:07.002Z'],
  ["Python's time", 'at %', '2031-03-04T10:15:29.870113+00:00', '2031-04-19T16:42:07.002954+00:00'],
  ["SQLite's time", 'Ann|%|open', '2031-03-04 10:15:29', '2031-04-19 16:42:00'],
  ['a Unix time', '{"created":%}', '1930385729', '1934383327'],
  ['a Unix time in milliseconds', '{"created":%}', '1930385729870', '1934383327002'],
  ['an RFC 2822 time', 'Date: %', 'Tue, 04 Mar 2031 10:15:29 GMT', 'Sat, 19 Apr 2031 16:42:07 GMT'],
  ["a stamp in a file's name", 'Saved backup-%.sql', '20310304-101529', '20310419-164207'],
  ['milliseconds', '✓ adds (%)', '12ms', '7ms'],
  ['seconds', '=== 3 passed in % ===', '0.42s', '1.07s'],
];

/** The same, for values that no reply is expected to quote. */
const UNQUOTED = [
  ['a Unix time with a fraction', '{"ts":%}', '1930385729.870113', '1934383327.00295'],
  ["a log's time", '% INFO ready', '2031-03-04 10:15:29,870', '2031-04-19 16:42:07,002'],
  ["syslog's time", '% host ready', 'Mar  4 10:15:29', 'Apr 19 16:42:07'],
  ['a time in another zone', 'Date: %', 'Tue, 04 Mar 2031 11:15:29 +0100', 'Sat, 19 Apr 2031 16:42:07 +0000'],
  ["`date`'s output in another zone", '%', 'Tue Mar  4 10:15:29 UTC 2031', 'Sat Apr 19 19:42:07 +03 2031'],
  ['a timing in another unit', 'Duration  % (tests 3)', '980ms', '1.21s'],
  ["the shell's timing", 'real\t0m%s', '0.123', '1.870'],
  ['a timing under a key', '{"duration_ms":%}', '12', '340.5'],
  ['a precise timing with no unit', '{"duration":%}', '0.01234', '0.2'],
];

const CONTENT = [
  ['a price', '{"id":1,"price":%}', '120', '125'],
  ['a price after a time', 'at,price\n2031-03-04 10:15:29,%', '120', '125'],
  ['a price beside an id', 'id,price\n7,%', '120', '125'],
  ['a count', '% passed in 0.42s', '12', '11'],
  ['an exit code', 'Exit code: %', '0', '1'],
  ['a version', 'node %', 'v20.11.1', 'v22.3.0'],
  ['a version that ends in a zero', 'lib %', '1.10', '1.1'],
  ['a SKU', '{"sku":"%"}', 'TSH-RED-XL-042', 'MUG-BLU-SM-917'],
  ['a SKU in lower case', '{"sku":"%"}', 'tshirt-red-xl', 'hoodie-blu-sm'],
  ['a SKU that looks random', '{"sku":"%"}', 'ab12cd34ef', '9f3e71b0c2'],
  ['words with figures in them', 'Saved %.pdf', 'report2023q4final', 'summary2024q1note'],
  ['a catalogue number', '{"asin":"%"}', 'B08N5WRWNW', 'B07XJ8C8F5'],
  ['a flight', 'Booked %', 'BA2490-LHR', 'AF1681-CDG'],
  ['an order code', 'Order % shipped', 'ORD-2031-00417', 'ORD-2031-00982'],
  ['a product', '{"name":"%"}', 'iPhone15ProMax', 'GalaxyS24Ultra'],
  ['a name in code', 'TypeError: % is not a function', 'XMLHttpRequest', 'getElementById'],
  ['a model under an id key', '{"model_id":"%"}', 'gpt-4o', 'gpt-5'],
  ['a word under an id key', '{"id":"%"}', 'basic', 'ultra'],
  ['an id of another kind', '{"ref":"%"}', 'cus_9fK2mQ7xLp01Zt', 'sub_NffrFeUfNV2Hib'],
  ['an id that is now missing', '{"id":%}', '1041', 'null'],
  ['a status', '{"status":"%"}', 'shipped', 'pending'],
  ['a colour', '{"color":"#%"}', 'ff0000', '00a1ff'],
  ['a name in Russian', 'Клиент: %', 'Иванов', 'Петров'],
  ['a due date', '{"due":"%"}', '2031-05-01', '2031-05-02'],
  ['a departure', '{"departs":"%"}', '2031-06-01T09:30:00Z', '2031-06-01T11:45:00Z'],
  ['minutes', 'Ready in %', '15 minutes', '45 minutes'],
  ['an hour in seconds', '{"duration_seconds":%}', '3600', '5400'],
  ["a song's length", '{"duration_ms":%}', '215000', '187000'],
  ['a length with no unit', '{"duration":%}', '2.5', '3.5'],
  ['a timeout', '{"timeout_ms":%}', '500', '900'],
  ['millions', '{"revenue_millions":%}', '12', '15'],
  ['a decade', 'Built in %', '1980s', '1990s'],
  ['a port that was set', '{"port":%}', '5432', '3306'],
  ['a line in a stack trace', 'at f (src/a.js:%:9)', '31', '47'],
  ['the cells of a row in another order', '[[%]]', '"Ann",3,5', '"Ann",5,3'],
];

/** A digest is made of one text alone. These take both texts side by side. */
const NEEDS_TEXT = /file's name|link repeats|syslog|precise timing|model under|of another kind/;

describe.each([['text'], ['digest']])('with results stored as %s', (results) => {
  const casesOf = (all) => all.filter(([name]) => results === 'text' || !NEEDS_TEXT.test(name));
  const replayedWith = (form, was, is, reply) =>
    replayed(form.replaceAll('%', was), form.replaceAll('%', is), { reply, results });

  test.each(casesOf(PER_RUN))('%s is rebound', async (_, form, was, is) => {
    expect(await replayedWith(form, was, is, `It is ${was}.`)).toBe(`It is ${is}.`);
  });

  test.each(casesOf(UNQUOTED))('%s may differ', async (_, form, was, is) => {
    expect(await replayedWith(form, was, is)).toBe('Ok');
  });

  test.each(casesOf(CONTENT))('%s is content', async (_, form, was, is) => {
    expect(await replayedWith(form, was, is)).toBe('miss');
  });

  test.each([
    ['JSON', '{"id":%,"n":"a"}', '[', ',', ']'],
    ['CSV', '%,a', 'id,n\n', '\n', ''],
  ])('ids in %s that shift onto each other are each rebound once', async (_, row, start, between, end) => {
    const rows = (...ids) =>
      start + ids.map((id, at) => row.replace('%', id).replace('a', 'xyz'[at])).join(between) + end;
    const options = { tool: 'list_orders', reply: 'Order 1, order 2 and order 3.', results };
    expect(await replayed(rows(1, 2, 3), rows(2, 3, 4), options)).toBe('Order 2, order 3 and order 4.');
  });

  test('things with the same small id each keep their own', async () => {
    const order = (id, customer, item) => ({ id, customer: { id: customer }, items: [{ id: item, quantity: 1 }] });
    const reply = { tool: 'ship', args: { order_id: 1, customer_id: 1, item_id: 1, quantity: 1 } };
    expect(await replayed(order(1, 1, 1), order(7, 4, 9), { tool: 'create_order', reply, results })).toBe(
      json({ order_id: 7, customer_id: 4, item_id: 9, quantity: 1 }),
    );
  });

  test.each([
    ['in an argument', { tool: 'get_customer', args: { id: 1 } }, { id: 1 }, { id: 2 }],
    ['in SQL', { tool: 'query', args: { sql: 'SELECT * FROM customers WHERE id = 1' } }, [{ id: 1 }], [{ id: 2 }]],
    ['in a path', { tool: 'http_get', args: { url: '/api/customers/3' } }, { id: 3 }, { id: 4 }],
    ['under another name', { tool: 'get_account', args: { customer_id: 42 } }, { id: 42 }, { id: 43 }],
    ['by the user', { tool: 'get_order', prompt: 'Show order 5' }, { id: 5 }, { id: 6 }],
    ['as a code', { tool: 'get_order', args: { code: 'A-17' } }, { order_id: 'A-17' }, { order_id: 'A-18' }],
    [
      'for a list',
      { tool: 'list_orders', args: { customer_id: 1 } },
      [1, 2].map((id) => ({ id, customer_id: 1 })),
      [1, 2].map((id) => ({ id, customer_id: 2 })),
    ],
  ])('a row with another id than was asked for %s is a miss', async (_, call, before, after) => {
    expect(await replayed(before, after, { ...call, results })).toBe('miss');
  });

  test.each([
    ['a new row', 'create_order', { id: 1 }, { id: 7 }],
    ['the rows of a list', 'list_orders', [{ id: 1 }, { id: 2 }], [{ id: 7 }, { id: 8 }]],
  ])("an argument with the same number as %s's id did not ask for it", async (_, tool, before, after) => {
    expect(await replayed(before, after, { tool, args: { customer_id: 1, quantity: 1 }, results })).toBe('Ok');
  });
});

describe('a small id', () => {
  const created = (reply) => replayed({ id: 1 }, { id: 7 }, { tool: 'create_order', reply });

  test.each([
    ['Order 1 has 1 item and costs $1.', 'Order 7 has 1 item and costs $1.'],
    ['1. See #1', '1. See #7'],
    ['See /orders/1', 'See /orders/7'],
    ['The order is 1 day old.', 'The order is 1 day old.'],
    ['Open orders: 1', 'Open orders: 1 (drift)'],
    ['{"orders":[1]}', '{"orders":[7]}'],
    ['It is 1.', 'It is 1. (drift)'],
  ])('in "%s" becomes "%s"', async (reply, expected) => {
    expect(await created(reply)).toBe(expected);
  });

  test('of each table that one tool queries is its own', async () => {
    const inserted = (table, id) => round('query', json({ id }), table, { sql: `INSERT INTO ${table} DEFAULT VALUES` });
    const messages = (one, other) => [user('Go'), ...inserted('users', one), ...inserted('orders', other)];
    const mock = await replaying([[messages(1, 1), 'User 1 has order 1.']]);
    expect((await ask(mock, messages(4, 9))).said).toBe('User 4 has order 9.');
  });

  const closed = (made, asked, got) => [
    user('Go'),
    ...round('create_ticket', json({ id: made })),
    ...round('close_ticket', json({ id: got, state: 'closed' }), 'call_2', { id: asked }),
  ];

  test('holds for the rest of the conversation', async () => {
    const messages = (id) => [...closed(id, id, id), assistant(`Closed ticket ${id}.`), user(`Reopen ticket ${id}`)];
    const mock = await replaying([[messages(1), { tool: 'reopen_ticket', args: { id: 1 } }]]);
    expect((await ask(mock, messages(4))).args).toBe('{"id":4}');
  });

  test.each([[1], [5]])('is a miss where a call for ticket 4 acts on ticket %i', async (got) => {
    const mock = await replaying([[closed(1, 1, 1), 'Closed.']]);
    expect((await ask(mock, closed(4, 4, got))).error).toContain('does not agree');
  });
});

test.each([
  ['V1StGXR8_Z5jdHi6B-myT', 'Uakgb_J5m9g-0JDMbcJqL'],
  ['id 1041', 'id 1187'],
  ['it in 12ms', 'it in 7ms'],
])('in the words of the user, "%s" is not "%s"', async (was, is) => {
  expect((await ask(await replaying([[`Find ${was}`, 'Ok']]), `Find ${is}`)).status).toBe(400);
});

test.each([
  ['is no longer shared', [1, 1], [1, 2]],
  ['is now shared', [1, 2], [1, 1]],
])('an id that %s between two rows is a miss', async (_, before, after) => {
  const rows = (ids) => ids.map((id, at) => ({ title: 'ab'[at], user_id: id }));
  expect(await replayed(rows(before), rows(after))).toBe('miss');
});

test('lines of JSON in another order are drift', async () => {
  const lines = ['{"name":"Ann","n":1}', '{"name":"Bob","n":2}'];
  expect(await replayed(lines.join('\n'), lines.toReversed().join('\n'))).toBe('Ok (drift)');
});

test.each([
  ['records in another order are drift', 'name: Bob\nowes: 9\nname: Ann\nowes: 5', 'Ok (drift)'],
  ['the lines of each record in another order are drift', 'owes: 5\nname: Ann\nowes: 9\nname: Bob', 'Ok (drift)'],
  ['values that have changed records are a miss', 'name: Ann\nowes: 9\nname: Bob\nowes: 5', 'miss'],
])('%s', async (_, after, expected) => {
  expect(await replayed('name: Ann\nowes: 5\nname: Bob\nowes: 9', after)).toBe(expected);
});

test('names that end alike are no generated ids', async () => {
  expect(await replayed({ type: 'm5a2xlarge' }, { type: 'c6g4xlarge' })).toBe('miss');
});

test('an id that the next row now has is still rebound', async () => {
  const rows = (first) => ['a', 'b'].map((title, at) => ({ id: first + at, title }));
  expect(await replayed(rows(1), rows(2), { tool: 'query', reply: '{"id":2} or #1' })).toBe('{"id":3} or #2');
});

describe('a result past the size cap', () => {
  const rows = (first) =>
    Array.from({ length: 4000 }, (_, at) => ({ id: first + at, name: `Customer ${at}`, n: at % 7 }));

  test('has its ids rebound', async () => {
    expect(await replayed(rows(10_000), rows(50_000), { reply: 'See 13999.' })).toBe('See 53999.');
  });

  test('is drift in another order, and a miss with one figure changed', async () => {
    expect(await replayed(rows(1), rows(1).reverse())).toBe('Ok (drift)');
    expect(await replayed(rows(1), rows(1).with(3000, { ...rows(1)[3000], n: 9 }))).toBe('miss');
  });
});

test('an id that reads as a word keeps its place in a long list of ids', async () => {
  const list = (salt, odd) =>
    Array.from({ length: 12 }, (_, at) =>
      at === 4
        ? odd
        : `cus_${createHash('md5')
            .update(salt + at)
            .digest('base64')
            .replace(/\W/g, '')
            .slice(0, 8)}`,
    );
  const [before, now] = [list('a', 'cus_RatHopes'), list('b', 'cus_DogLuna7')];
  expect(await replayed(before[4], now[4])).toBe('miss');
  expect(await replayed(before.join('\n'), now.join('\n'), { reply: before.join(' ') })).toBe(now.join(' '));
  expect(await replayed(before.join('\n'), now.with(4, 'deleted').join('\n'))).toBe('miss');
});

describe('texts that a server has aligned before', () => {
  const created = (id) => round('create', json({ order_id: id }), 'call_1', {});
  const found = (text) => round('find', text, 'call_2', {});

  test('still differ where the pair that explained them is absent', async () => {
    const [withId, without] = [
      (id, text) => [user('A'), ...created(id), ...found(text)],
      (text) => [user('B'), ...found(text)],
    ];
    const cassettes = await recorded([
      [withId(1041, 'See 1041 now'), 'Ok'],
      [without('See 1041 now'), 'Ok'],
    ]);
    const mock = await serve({ cassettes });
    expect((await ask(mock, withId(1187, 'See 1187 now'))).said).toBe('Ok');
    mock.reset();
    expect((await ask(mock, without('See 1187 now'))).error).toBeDefined();
  });

  test("still differ among the user's words", async () => {
    const [before, now] = ['Saved V1StGXR8_Z5jdHi6B-myT', 'Saved Uakgb_J5m9g-0JDMbcJqL'];
    const cassettes = await recorded([
      [[user('A'), ...found(before)], 'Ok'],
      [[user(before)], 'Ok'],
    ]);
    const mock = await serve({ cassettes });
    expect((await ask(mock, [user('A'), ...found(now)])).said).toBe('Ok');
    mock.reset();
    expect((await ask(mock, [user(now)])).error).toBeDefined();
  });

  test('are aligned anew when the live one has changed', async () => {
    const cassettes = await recorded([
      [[user('A'), ...found('Saved cus_9fK2mQ7xLp01Zt: 3 rows')], 'cus_9fK2mQ7xLp01Zt'],
    ]);
    const mock = await serve({ cassettes });
    const reply = (text) => ask(mock, [user('A'), ...found(text)]);
    expect((await reply('Saved cus_NffrFeUfNV2Hib: 3 rows')).said).toBe('cus_NffrFeUfNV2Hib');
    expect((await reply('Saved cus_Q7xLp0NV2HibfK: 3 rows')).said).toBe('cus_Q7xLp0NV2HibfK');
    expect((await reply('Saved cus_Q7xLp0NV2HibfK: 4 rows')).error).toBeDefined();
  });
});
