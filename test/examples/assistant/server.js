// A support chat on the AI SDK: retrieval, a tool, and a title for each conversation. It knows nothing of its tests.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { openai } from '@ai-sdk/openai';
import { cosineSimilarity, embed, embedMany, generateText, stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';

const PAGES = ['Returns: send an item back within 30 days.', 'Delivery: an order takes two days to arrive.'];
const ORDERS = { ada: { item: 'a kettle', status: 'on its way' }, lin: { item: 'a lamp', status: 'delivered' } };

const model = openai.chat('gpt-test');
const embedder = openai.embedding('embedding-test');
const { embeddings } = await embedMany({ model: embedder, values: PAGES });

async function pageFor(message) {
  const { embedding } = await embed({ model: embedder, value: message });
  const scores = embeddings.map((one) => cosineSimilarity(one, embedding));
  return PAGES[scores.indexOf(Math.max(...scores))];
}

async function chat({ customer, message }, response) {
  const findOrder = tool({
    description: "The customer's latest order",
    inputSchema: z.object({}),
    execute: () => ORDERS[customer],
  });
  streamText({
    model,
    system: `You help the customers of a shop. ${await pageFor(message)}`,
    prompt: message,
    tools: { findOrder },
    stopWhen: stepCountIs(3),
  }).pipeTextStreamToResponse(response);
}

async function title({ message }, response) {
  response.end((await generateText({ model, prompt: `Give this a title: ${message}` })).text);
}

const ROUTES = { '/chat': chat, '/title': title };

createServer(async (request, response) => {
  const route = ROUTES[request.url];
  if (route) await route(await json(request), response).catch(() => response.writeHead(500).end());
  else response.setHeader('content-type', 'text/html').end(readFileSync(new URL('index.html', import.meta.url)));
}).listen(process.env.PORT, '127.0.0.1');
