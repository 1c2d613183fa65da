import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { bytesOf, conversations, hasCorpus, inParallel, recordCorpus, sendRequest } from '../support/corpus.js';
import { cassettesIn, folder } from '../support/harness.js';
import { recordInto } from './support.js';

const ISSUED = /\b(chatcmpl-|call_|toolu_|msg_|resp_|rs_|fc_)([A-Za-z0-9]{20,})\b/g;

const redrawn = (token) =>
  createHash('shake256', { outputLength: token.length }).update(token).digest('hex').slice(token.length);

/** A body with other ids in place of those that were issued, and other times. */
const renewed = (message, issued) =>
  message.body
    ?.replace(ISSUED, (id, prefix, token) => (issued.has(id) ? prefix + redrawn(token) : id))
    .replace(/("created(?:_at)?": ?)1(?=\d{9})/g, (time, key) => (message.status ? `${key}2` : time)) ??
  bytesOf(message);

test.runIf(hasCorpus)(
  'recording real traffic again, with new ids and times, changes no file',
  async () => {
    const { dir } = await recordCorpus(folder());
    const before = cassettesIn(dir);
    const issued = conversations.map(
      ({ exchanges }) => new Set(exchanges.flatMap(({ response }) => response.body?.match(ISSUED) ?? [])),
    );
    const upstream = ({ headers }, response) => {
      const [index, at] = headers['x-corpus'].split(' ');
      const recorded = conversations[index].exchanges[at].response;
      response.writeHead(recorded.status, recorded.headers).end(renewed(recorded, issued[index]));
    };
    const sendAll = (recorder) =>
      inParallel([...conversations.entries()], async ([index, { exchanges }]) => {
        for (const [at, exchange] of exchanges.entries())
          await sendRequest(recorder, index, exchange, {
            body: renewed(exchange.request, issued[index]),
            headers: { 'x-corpus': `${index} ${at}` },
          });
      });
    const after = await recordInto(dir, upstream, sendAll, { staged: false });
    expect(Object.keys(after).filter((name) => after[name] !== before[name])).toEqual([]);
  },
  300_000,
);
