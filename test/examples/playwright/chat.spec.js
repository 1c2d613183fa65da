// The cassettes in __cassettes__ were recorded from a stand-in provider, test/plugins/stand-in.js.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { test as base, expect } from 'mockllm/playwright';

const html = readFileSync(new URL('chat.html', import.meta.url));

const test = base.extend({
  // Opens the chat page with this test's server as its API.
  send: async ({ page, mock }, use) => {
    const site = createServer((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(html));
    await once(site.listen(0, '127.0.0.1'), 'listening');
    await page.goto(`http://127.0.0.1:${site.address().port}/?api=${mock.url}/v1`);
    await use(async (message) => {
      await page.getByLabel('Message').fill(message);
      await page.getByRole('button', { name: 'Send' }).click();
    });
    site.close();
  },
});

test('shows a streamed reply', async ({ page, send }) => {
  await send('Say hello');
  await expect(page.getByRole('status')).toHaveText('Done');
  await expect(page.getByRole('article')).toHaveText('Hello! How can I help?');
});

test('Stop hangs up and keeps the text so far', async ({ page, send, mock }) => {
  await send('U1-story Tell me a long story');
  await expect(page.getByRole('article')).toContainText('Once upon a time');
  await page.getByRole('button', { name: 'Stop' }).click();
  await expect(page.getByRole('status')).toHaveText('Stopped');
  expect((await mock.waitFor('U1-story', 'aborted')).finish).toBeUndefined();
  await expect(page.getByRole('article')).toContainText('Once upon a time');
});

test('says so when the connection drops', async ({ page, send, mock }) => {
  await send('U1-planets List the planets');
  await expect(page.getByRole('status')).toHaveText('Connection lost');
  await expect(page.getByRole('article')).toHaveText('Mercury, Venus,');
  await mock.waitFor('U1-planets', 'dropped');
});
