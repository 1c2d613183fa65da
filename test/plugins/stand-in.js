// The provider that the cassettes in test/examples/vitest and test/examples/playwright were recorded from.
// To record them again, start this file with node, and run the examples with the variables that it prints.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';

const words = (text) => text.match(/ ?\S+/g).map((content) => ({ content }));

function replyTo({ role, content }) {
  if (role === 'tool') return { deltas: words(`It is ${content}, so yes.`), finish: 'stop' };
  const city = /warm in (\w+)/.exec(content)?.[1];
  const call = { index: 0, id: 'call_1', type: 'function' };
  const weather = { ...call, function: { name: 'get_weather', arguments: JSON.stringify({ city }) } };
  if (city) return { deltas: [{ tool_calls: [weather] }], finish: 'tool_calls' };
  if (content.includes('story')) return { deltas: words('Once upon a time, far from here,') };
  if (content.includes('planets')) return { deltas: words('Mercury, Venus,'), drop: true };
  return { deltas: words('Hello! How can I help?'), finish: 'stop' };
}

const server = createServer(async (request, response) => {
  const { model, messages } = await json(request);
  const { deltas, finish, drop } = replyTo(messages.at(-1));
  const send = (delta, reason = null) => {
    const choices = [{ index: 0, delta, finish_reason: reason }];
    response.write(
      `data: ${JSON.stringify({ id: 'chatcmpl-1', object: 'chat.completion.chunk', model, choices })}\n\n`,
    );
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const delta of [{ role: 'assistant', content: '' }, ...deltas]) {
    send(delta);
    await setTimeout(20);
  }
  if (drop) response.destroy();
  if (!finish) return;
  send({}, finish);
  response.end('data: [DONE]\n\n');
});

server.listen(0, '127.0.0.1', () =>
  console.log(`MOCKLLM_MODE=record MOCKLLM_UPSTREAM=http://127.0.0.1:${server.address().port} OPENAI_API_KEY=test`),
);
