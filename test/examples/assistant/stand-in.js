// The provider that this example's cassettes were recorded from. It is no real model.
// To record them again, start this file with node, and run the command that it prints.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { startMock } from 'mockllm';

const model = await startMock();
model.rule({
  label: 'title',
  prompt: 'a title',
  reply: ({ prompt }) => (/lamp/.test(prompt) ? 'About the lamp' : 'A question'),
});
model.rule({ label: 'returns', prompt: 'back', reply: ({ system }) => `Yes, ${/within.*/.exec(system)}` });
model.rule({
  label: 'order',
  steps: [
    { tool: 'findOrder', args: {} },
    ({ results }) => `You ordered ${JSON.parse(results[0]).item}. It is ${JSON.parse(results[0]).status}.`,
  ],
});

const vectorOf = (text) => (/back/.test(text) ? [1, 0] : [0, 1]);

const server = createServer(async (request, response) => {
  const body = await json(request);
  if (request.url.endsWith('/embeddings')) {
    const data = body.input.map((text, index) => ({ object: 'embedding', index, embedding: vectorOf(text) }));
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ object: 'list', data, model: body.model }));
    return;
  }
  const reply = await fetch(model.url + request.url, { method: 'POST', body: JSON.stringify(body) });
  response.setHeader('content-type', reply.headers.get('content-type')).end(await reply.text());
}).listen(0, '127.0.0.1', () =>
  console.log(
    `OPENAI_API_KEY=test mockllm run --record --upstream http://127.0.0.1:${server.address().port} -- npx playwright test`,
  ),
);
