import { expect, test } from 'vitest';
import { conversations, hasCorpus, inParallel, recordCorpus, sendRequest } from '../support/corpus.js';
import { folder } from '../support/harness.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();

/** Runs in the page. Opens each link, and gives what is empty or unreadable there. */
async function faultsAt(links) {
  const faults = [];
  let blocks = 0;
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
    for (const block of article.querySelectorAll('.said > div, .code .text, .callout, section')) {
      const text = block.textContent.slice(block.querySelector('h3')?.textContent.length).trim();
      const isOpaque = block.matches('.is-other *, .is-attachment *') && /[\w+/=-]{120}/.test(text);
      if (!text || isOpaque || text === 'It is empty.') faults.push(`${link}: ${block.outerHTML.slice(0, 200)}`);
      blocks++;
    }
  }
  return { faults, blocks };
}

test.skipIf(!hasCorpus)('every real conversation renders with no empty block', { timeout: 600_000 }, async () => {
  const { dir } = await recordCorpus(folder());
  const { mock, recordings } = await inspected({ cassettes: dir, abortGrace: 10 });
  await inParallel([...conversations.entries()], async ([index, { exchanges }]) => {
    for (const exchange of exchanges) await sendRequest(mock, index, exchange);
  });
  const links = [
    ...mock.journal().flatMap(({ id, api }) => (api ? `#/traffic/${id}/transcript` : [])),
    ...(await recordings()).map((id) => `#/cassettes/${id}`),
  ];
  const page = await open(mock.inspectorUrl);
  const { faults, blocks } = await page.evaluate(faultsAt, links);
  console.info(`${blocks} blocks in ${links.length} views`);
  expect(blocks).toBeGreaterThan(2 * links.length);
  expect(faults).toEqual([]);
});
