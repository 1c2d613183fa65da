import { expect as see } from '@playwright/test';
import { describe, expect, test } from 'vitest';
import { answering, ask, frames, round, system, tools, user } from '../support/chat.js';
import { editCassettes, folder, provider, record, send } from '../support/harness.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();

test.each(['live', 'report'])('HTML in prompts, replies and names shows as text: %s', async (kind) => {
  const html = `</script><img src=x onerror="window.ran=1"><script>window.ran=1</script><!-- $& $' <b>bold</b>`;
  const { dir } = await record(answering(html), (recorder) => ask(recorder, html, { cassette: '<img src=x>' }));
  const { mock, report, recordings } = await inspected({ cassettes: dir });
  const [id] = await recordings();
  await ask(mock, html);
  await ask(mock, [system(html), user(`${html} more`), ...round(html, html)], { model: html, tools: tools(html) });
  const page = await open(kind === 'live' ? mock.inspectorUrl : report().url);
  const base = page.url();
  const views = ['1/transcript', '1/timeline', '1/request', '1/response', '2/difference', '2/transcript'];
  for (const view of [...views.map((one) => `traffic/${one}`), `cassettes/${id}/transcript`, `cassettes/${id}/yaml`]) {
    await page.goto(`${base}#/${view}`);
    await see(page.getByRole('tab', { selected: true })).toHaveText(new RegExp(view.split('/')[2], 'i'));
    await see(page.getByRole('tabpanel')).toContainText(/timeline|response/.test(view) ? '</scr' : '<b>bold</b>');
    await see(page.locator('#app img, #app script')).toHaveCount(0);
  }
  await see(page.getByRole('heading', { level: 2 })).toHaveText(html);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
});

describe('no secret leaves the server', () => {
  // Each ends in a word that occurs nowhere else, and that is whole in one delta however the rest is cut.
  const KEY = `sk-proj-${'a1'.repeat(12)}QZQZ`;
  const OWN = `own-credential-${'b2'.repeat(5)}QZQZ`;
  const split = (secret) => ['Key ', secret.slice(0, 6), secret.slice(6, -4), secret.slice(-4), ' ends'];

  /** Everything that the page can get, and the data of the report. */
  async function everything({ get, report }) {
    const [update, cassettes] = [await get('update'), await get('cassettes')];
    const paths = [
      'words',
      ...update.rows.map(({ id }) => `exchanges/${id}`),
      ...cassettes.flatMap(({ exchanges }) => exchanges.map(({ id }) => `recordings/${id}`)),
    ];
    const details = await Promise.all(paths.map(get));
    expect(details.filter((detail) => detail.error)).toEqual([]);
    return JSON.stringify([update, cassettes, details]) + /id="report">(.*)/.exec(report().html)[1];
  }

  async function expectClean(server) {
    const text = await everything(server);
    expect(text).toContain('[REDACTED]');
    expect(text.match(/.{0,80}(QZQZ|a1a1a1|b2b2b2).{0,20}/)?.[0]).toBeUndefined();
  }

  test('from headers, the query, the body, or a request that quotes the key of another', async () => {
    const server = await inspected({ redact: ['acct-\\w+'] });
    const { mock } = server;
    await ask(mock, `My keys are ${KEY}, ${OWN} and acct-QZQZ`, {
      headers: { authorization: `Bearer ${OWN}`, cookie: 'id=QZQZ', 'x-private': 'QZQZ' },
      metadata: { api_key: 'QZQZ', [KEY]: 1 },
    });
    await ask(mock, [user(`Another request had ${OWN}`), ...round('run', KEY, 'call_1', { key: KEY })]);
    await ask(mock, 'My key is body-key-99-QZQZ', { api_key: 'body-key-99-QZQZ' });
    await send(`${mock.url}/v1/files/${KEY}?key=QZQZ`, { method: 'GET' });
    await send(`${mock.url}/token`, {
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: 'client_secret=QZQZ',
    });
    await expectClean(server);
  });

  test('from a reply that spreads it over deltas, even if the stream ends halfway', async () => {
    const server = await inspected();
    const { mock } = server;
    mock.script('U1-text', [{ reply: [{ reasoning: split(KEY) }, { text: split(OWN) }] }]);
    mock.script('U1-args', [{ tool: 'run', args: ['{"a":"', ...split(KEY), '"}'] }]);
    mock.script('U1-half', [{ text: split(OWN) }]);
    mock.gate('U1-half', { after: 3 });
    const headers = { authorization: `Bearer ${OWN}` };
    expect((await ask(mock, 'U1-text', { headers })).said).toContain(OWN);
    await ask(mock, 'U1-args', { headers });
    await ask(mock, 'U1-half', { headers, onChunk: (text) => text.includes('b2b2') && 'abort' });
    await mock.waitFor('U1-half', 'aborted');
    mock.script('U1-cut', [{ text: split(OWN), fault: { drop: 3 } }]);
    expect((await ask(mock, 'U1-cut', { headers })).said).toContain('b2b2b2');
    await expectClean(server);
  });

  test('from cassettes that were written or edited by hand', async () => {
    const written = [
      { prompt: `Use ${KEY}`, reply: [{ text: split(KEY) }] },
      { prompt: 'Header', reply: 'Hi', headers: { authorization: 'Bearer QZQZ', 'set-cookie': 'id=QZQZ' } },
      { prompt: 'Raw', raw: frames(split(KEY)).join('') },
      { http: 'POST /token', raw: { access_token: 'QZQZ' } },
    ];
    const cassettes = folder({
      'written.yaml': written.map((one) => JSON.stringify(one)).join('\n---\n'),
      'escaped.yaml': `prompt: Escaped\nreply: "\\x73${KEY.slice(1)}"\n`,
      'comment.yaml': `# ${KEY}\nprompt: Comment\nreply: Hi\n`,
    });
    await record(answering('The key is PLACEHOLDER.'), (recorder) => ask(recorder, 'Edited'), { cassettes });
    editCassettes(cassettes, (text) => text.replace('PLACEHOLDER', KEY));
    const server = await inspected({ cassettes });
    for (const prompt of ['Header', 'Raw', 'Edited', 'Escaped', 'Use']) await ask(server.mock, prompt);
    expect((await send(`${server.mock.url}/token`)).text).toContain('QZQZ');
    await expectClean(server);
  });
});

test('a page on another origin, or a request for another Host, cannot read the journal', async () => {
  const { mock } = await inspected();
  await ask(mock, 'A private prompt');
  const url = `${mock.url}/__mockllm/inspector/update`;
  expect((await send(url, { method: 'GET' })).text).toContain('A private prompt');
  for (const headers of [{ host: 'other.example' }, { origin: 'https://other.example' }, { origin: 'null' }]) {
    for (const target of [url, mock.inspectorUrl])
      expect((await send(target, { method: 'GET', headers })).status).toBe(403);
  }
  expect((await fetch(mock.inspectorUrl)).headers.get('content-security-policy')).toBe("frame-ancestors 'none'");

  const other = await provider((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<p>'));
  const page = await open(other.url);
  const read = (target) =>
    fetch(target).then(
      (response) => response.text(),
      () => 'blocked',
    );
  expect(await page.evaluate(read, other.url)).toBe('<p>');
  expect(await page.evaluate(read, url)).toBe('blocked');
});

test('with a token, the page works at its address with or without the slash, and not without the token', async () => {
  const { mock } = await inspected({ token: 'a token & more' });
  await ask(mock, 'Hello');
  for (const url of [mock.inspectorUrl, mock.inspectorUrl.replace('/?', '?')]) {
    const page = await open(url);
    await page.getByRole('option').click();
    await see(page.getByRole('tabpanel')).toContainText('prompt: Hello');
  }
  expect((await fetch(`${mock.url}/__mockllm/inspector/update`)).status).toBe(401);
});

test('requests that cannot be read are shown, and bad questions get a clear error', async () => {
  const { mock, get } = await inspected();
  const url = `${mock.url}/v1/chat/completions`;
  for (const body of [`${'['.repeat(5000)}${']'.repeat(5000)}`, '{"messages": [', Buffer.from([0xff, 0xfe, 0])])
    await send(url, { body });
  const details = await Promise.all([1, 2, 3].map((id) => get(`exchanges/${id}`)));
  expect(details[0].notes.join()).toContain('nests more than');
  expect(details.slice(1).map(({ request }) => request.body)).toEqual([
    '{"messages": [',
    expect.stringMatching(/3 bytes/),
  ]);
  expect((await get('exchanges/9')).error.message).toBe('mockllm: the journal has no exchange 9');
  expect((await get('update?after=x')).error.message).toMatch(/after: expected a whole number/);
});
