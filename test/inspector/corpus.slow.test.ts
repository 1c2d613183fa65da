import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parseJson, sameJson } from '../../src/base/json.js';
import { Inspection } from '../../src/views/inspector/inspection.js';
import { bytesOf, conversations, corpusProvider, hasCorpus, inParallel, sendCorpus } from '../support/corpus.js';
import { folder, ROOT, send } from '../support/harness.js';
import { connect, socketProvider } from '../support/sockets.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();

/** Runs in the page. Opens each link, and gives the blocks that are empty there. */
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
      if (!text) faults.push(`${link}: ${block.outerHTML.slice(0, 200)}`);
      blocks++;
    }
  }
  return { faults, blocks, bodiless };
}

/** What the page is given for the transcript of every request, and of each cassette's last recording. */
function viewsOf(session) {
  const inspection = new Inspection(session);
  const requests = session.journal.traces().map(({ id }) => {
    const { request, delivery } = inspection.exchange(id);
    return { link: `#/traffic/${id}/transcript`, shown: request.transcript, reply: delivery.reply, delivery };
  });
  const recordings = inspection
    .cassettes()
    .flatMap(({ exchanges }) => exchanges.slice(-1))
    .map(({ id }) => {
      const { transcript, reply, delivery } = inspection.recording(id);
      return { link: `#/cassettes/${id}`, shown: transcript, reply, delivery };
    });
  return [...requests, ...recordings];
}

/** All that decides which blocks the page draws for a view, and whether they have text. */
function casesIn({ link, shown, reply, delivery: { status, frames, error, audio, ending } }) {
  const caseOf = ({ role, kind, name, text, hosted, failed }) => [role, kind, !name, !text.trim(), hosted, failed];
  // A response with nothing to show is always opened.
  const isBlank = reply.length === 0 && !frames.some(({ raw }) => raw.trim());
  const layout = [shown.length > 0, reply.length > 0, status >= 400, !error, !audio, ending, isBlank && link];
  return [layout, ...shown.map(caseOf), ...reply.map(caseOf)].map((one) => `${link.split('/')[1]} ${one}`);
}

const isCiphertext = ({ kind, text }) =>
  ['other', 'attachment', 'message'].includes(kind) && /[\w+/=-]{120}/.test(text);

/**
 * Reads every view, and opens in the browser each that has a case which none before it had. Gives how many say that
 * there was no content.
 */
async function expectReadable({ mock, session }) {
  const views = viewsOf(session);
  expect(views.filter(({ shown, reply }) => [...shown, ...reply].some(isCiphertext)).map(({ link }) => link)).toEqual(
    [],
  );
  const seen = new Set();
  const links = views.flatMap((view) => {
    const fresh = casesIn(view).filter((one) => !seen.has(one) && seen.add(one));
    return fresh.length > 0 ? view.link : [];
  });
  const page = await open(mock.inspectorUrl);
  const { faults, blocks, bodiless } = await page.evaluate(faultsAt, links);
  console.info(`${seen.size} cases in ${views.length} views; ${blocks} blocks in the ${links.length} that were opened`);
  expect(blocks).toBeGreaterThan(2 * links.length);
  expect(faults).toEqual([]);
  return bodiless;
}

/** Whether the next request carries an exchange's messages and reply, so that its transcript shows them too. */
function isRepeatedBy({ request }, next) {
  const historyOf = ({ body }) => {
    const { messages, contents, input } = parseJson(body ?? '') ?? {};
    return [messages ?? contents ?? input ?? []].flat();
  };
  const [was, is] = [historyOf(request), historyOf(next?.request ?? {})];
  return was.length > 0 && is.length > was.length + 1 && was.every((message, at) => sameJson(message, is[at]));
}

const allEnded = ({ journal }) =>
  expect.poll(() => journal.traces().every(({ state }) => state !== 'started')).toBe(true);

const linesOf = (name) =>
  `${gunzipSync(readFileSync(join(ROOT, `../shared/corpus/${name}.jsonl.gz`)))}`.trim().split('\n').map(JSON.parse);

describe.skipIf(!hasCorpus)('no block is empty or unreadable in real', { timeout: 180_000 }, () => {
  test('conversations', async () => {
    const server = await inspected({ record: true, upstream: (await corpusProvider()).url, cassettes: folder() });
    await sendCorpus(server.mock, { skips: isRepeatedBy });
    await allEnded(server.session);
    const responses = conversations.map(({ exchanges }) => bytesOf(exchanges.at(-1).response));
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
    await allEnded(server.session);
    await expectReadable(server);
  });
});
