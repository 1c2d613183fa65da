import { expect, test } from 'vitest';
import { dialectFor } from '../../src/protocols/index.js';
import { cutBody, eventsIn, streamTake } from '../../src/wire/take.js';
import { sse } from '../../src/wire/text-framings.js';
import { hasAiSdk, readByAiSdk } from '../support/ai-sdk.js';
import { bytesOf, conversations, hasCorpus } from '../support/corpus.js';

globalThis.AI_SDK_LOG_WARNINGS = false;

const exchanges = conversations
  .flatMap(({ id, exchanges }) => exchanges.map((exchange) => ({ id, ...exchange })))
  .flatMap(({ id, request, response }) => {
    const body = response.status === 200 && request.body?.startsWith('{') && JSON.parse(request.body);
    const [path] = request.path.split('?');
    const dialect = body && dialectFor(path, body);
    // The AI SDK joins the choices of a stream, and takes the first of a plain body.
    if (!dialect || !hasAiSdk(dialect.api) || body.n > 1) return [];
    const { stream } = dialect.read(body, { path, query: '' });
    const streamed = { ...body, stream: true, stream_options: { include_usage: true } };
    const reading = { path, query: '', body, conversation: dialect.read(streamed, { path, query: '' }) };
    return { id, dialect, stream, reading, bytes: bytesOf(response) };
  });

function converted({ dialect, stream, reading, bytes }) {
  if (!stream) return streamTake(sse, dialect.restream(JSON.parse(bytes), reading)).body;
  return JSON.stringify(dialect.assemble(eventsIn(sse, cutBody(bytes, sse.split(bytes))).filter(Boolean)));
}

test.runIf(hasCorpus)(
  'the AI SDK reads the same from a real reply and from its other form',
  { timeout: 120_000 },
  async () => {
    let compared = 0;
    const unreadable = [];
    for (const exchange of exchanges) {
      const { id, dialect, stream, bytes } = exchange;
      const original = await readByAiSdk(dialect.api, stream, bytes).catch(() => undefined);
      if (!original) continue;
      const other = await readByAiSdk(dialect.api, !stream, converted(exchange)).catch(() => undefined);
      if (other) expect.soft(other, id).toEqual(original);
      else unreadable.push(`${dialect.api} as a ${stream ? 'body' : 'stream'}`);
      compared++;
    }
    expect(compared).toBeGreaterThan(800);
    // Only in a stream does the SDK read a compaction item, or the result of a call in an earlier reply.
    expect(unreadable.sort()).toEqual(['anthropic as a body', 'openai-responses as a body']);
  },
);
