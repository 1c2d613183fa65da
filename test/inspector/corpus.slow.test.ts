import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { bytesOf, conversations, hasCorpus, inParallel, recordCorpus, sendRequest } from '../support/corpus.js';
import { folder, ROOT, send } from '../support/harness.js';
import { connect, socketProvider } from '../support/sockets.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();

/** Runs in the page. Opens each link, and gives what is empty or unreadable there. */
async function faultsAt(links) {
  // Only the document is looked at, and drawing it would take most of the time.
  document.body.hidden = true;
  const faults = [];
  let [blocks, bodiless] = [0, 0];
  for (const link of links) {
    const before = document.querySelector('article');
    const shown = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        const article = document.querySelector('article');
        if (article && article !== before) resolve(article, observer.disconnect());
      });
      observer.observe(document.body, { childList: true, subtree: true });
    });
    location.replace(link);
    const article = await shown;
    if (article.textContent.includes('The server sent no content.')) bodiless++;
    for (const block of article.querySelectorAll('.said > div, .code .text, .callout, section')) {
      const text = block.textContent.slice(block.querySelector('h3')?.textContent.length).trim();
      const isOpaque = block.matches('.is-other *, .is-attachment *, .is-message *') && /[\w+/=-]{120}/.test(text);
      if (!text || isOpaque) faults.push(`${link}: ${block.outerHTML.slice(0, 200)}`);
      blocks++;
    }
  }
  return { faults, blocks, bodiless };
}

/** Opens the transcript of every request and of every recording. Gives how many say that there was no content. */
async function expectReadable({ mock, recordings }) {
  const links = [
    ...mock.journal().map(({ id }) => `#/traffic/${id}/transcript`),
    ...(await recordings()).map((id) => `#/cassettes/${id}`),
  ];
  const page = await open(mock.inspectorUrl);
  const { faults, blocks, bodiless } = await page.evaluate(faultsAt, links);
  console.info(`${blocks} blocks in ${links.length} views`);
  expect(blocks).toBeGreaterThan(2 * links.length);
  expect(faults).toEqual([]);
  return bodiless;
}

const linesOf = (name) =>
  `${gunzipSync(readFileSync(join(ROOT, `../shared/corpus/${name}.jsonl.gz`)))}`.trim().split('\n').map(JSON.parse);

describe.skipIf(!hasCorpus)('no block is empty or unreadable in real', { timeout: 600_000 }, () => {
  test('conversations', async () => {
    const { dir } = await recordCorpus(folder());
    const server = await inspected({ cassettes: dir, abortGrace: 10 });
    await inParallel([...conversations.entries()], async ([index, { exchanges }]) => {
      for (const exchange of exchanges) await sendRequest(server.mock, index, exchange);
    });
    const responses = conversations.flatMap(({ exchanges }) => exchanges.map(({ response }) => bytesOf(response)));
    expect(await expectReadable(server)).toBe(responses.filter(({ length }) => length === 0).length);
  });

  test('socket sessions and MCP exchanges', async () => {
    const [sessions, calls] = [linesOf('sockets'), linesOf('mcp').flatMap(({ exchanges }) => exchanges)];
    async function play(peer, index, side) {
      for (const { from, text } of sessions[index].messages) await (from === side ? peer.send(text) : peer.next());
    }
    const { url } = await socketProvider(
      (peer, { headers }) => play(peer, headers['x-session'], 'server'),
      {},
      ({ index }, response) =>
        response.writeHead(calls[index].response.status, calls[index].response.headers).end(calls[index].response.body),
    );
    const server = await inspected({ record: true, upstream: url, cassettes: folder() });
    const { mock } = server;
    for (const { request } of calls) await send(`${mock.url}/mcp`, request);
    await inParallel([...sessions.entries()], async ([index, session]) => {
      const peer = await connect(mock.urlFor(`s${index}`) + new URL(session.url).pathname, {
        headers: { 'x-session': index },
      });
      await play(peer, index, 'client');
      await peer.close();
    });
    await expect.poll(() => mock.journal().every(({ state }) => state !== 'started'), { timeout: 20_000 }).toBe(true);
    await expectReadable(server);
  });
});
