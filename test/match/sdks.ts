import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { tool as langchainTool } from '@langchain/core/tools';
import { MemorySaver } from '@langchain/langgraph';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { Agent, tool as agentsTool, OpenAIProvider, Runner, setTracingDisabled } from '@openai/agents';
import { stepCountIs, streamText, tool } from 'ai';
import OpenAI from 'openai';
import { z } from 'zod';

// Each set-up takes `{ url, system, read }` and gives a function that plays one turn of a conversation, running the
// `read_file` tool until the model stops calling it, and returns the final text.

setTracingDisabled(true);
for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) delete process.env[name];

const apiKey = 'test';
const name = 'read_file';
const description = 'Reads a file';
const schema = z.object({ path: z.string() });
const parameters = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] };
const openai = (url) => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });

function chat({ url, system, read }) {
  const messages = [{ role: 'system', content: system }];
  const tools = [{ type: 'function', function: { name, description, parameters } }];
  return async (content) => {
    messages.push({ role: 'user', content });
    for (;;) {
      const message = await openai(url).chat.completions.stream({ model: 'gpt-test', messages, tools }).finalMessage();
      messages.push(message);
      if (!message.tool_calls?.length) return message.content;
      for (const { id, function: call } of message.tool_calls)
        messages.push({ role: 'tool', tool_call_id: id, content: read(JSON.parse(call.arguments)) });
    }
  };
}

const responses =
  (chained) =>
  ({ url, system, read }) => {
    let input = [{ role: 'developer', content: system }];
    let previous_response_id: string | undefined;
    const tools = [{ type: 'function', name, description, parameters, strict: false }];
    return async (content) => {
      input.push({ role: 'user', content });
      for (;;) {
        const request = { model: 'gpt-test', input, tools, previous_response_id, stream: true };
        const events = [];
        for await (const event of await openai(url).responses.create(request)) events.push(event);
        const { response } = events.at(-1);
        input = chained ? [] : [...input, ...response.output];
        if (chained) previous_response_id = response.id;
        const calls = response.output.filter(({ type }) => type === 'function_call');
        if (calls.length === 0) return response.output.at(-1).content[0].text;
        for (const call of calls)
          input.push({ type: 'function_call_output', call_id: call.call_id, output: read(JSON.parse(call.arguments)) });
      }
    };
  };

function anthropic({ url, system, read }) {
  const client = new Anthropic({ baseURL: url, apiKey, maxRetries: 0 });
  const messages = [];
  const tools = [{ name, description, input_schema: parameters }];
  return async (prompt) => {
    messages.push({ role: 'user', content: prompt });
    for (;;) {
      const { content } = await client.messages
        .stream({ model: 'claude-test', max_tokens: 1000, system, messages, tools })
        .finalMessage();
      messages.push({ role: 'assistant', content });
      const calls = content.filter(({ type }) => type === 'tool_use');
      if (calls.length === 0) return content.at(-1).text;
      const results = calls.map(({ id, input }) => ({ type: 'tool_result', tool_use_id: id, content: read(input) }));
      messages.push({ role: 'user', content: results });
    }
  };
}

function genai({ url, system, read }) {
  const tools = [{ functionDeclarations: [{ name, description, parametersJsonSchema: parameters }] }];
  const session = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl: url } }).chats.create({
    model: 'gemini-test',
    config: { systemInstruction: system, tools },
  });
  return async (prompt) => {
    for (let message = prompt; ; ) {
      const parts = [];
      for await (const chunk of await session.sendMessageStream({ message }))
        parts.push(...(chunk.candidates[0].content?.parts ?? []));
      const calls = parts.flatMap((part) => part.functionCall ?? []);
      if (calls.length === 0) return parts.map((part) => (part.thought ? '' : part.text)).join('');
      message = calls.map(({ id, args }) => ({ functionResponse: { id, name, response: { output: read(args) } } }));
    }
  };
}

const vercel =
  (modelAt) =>
  ({ url, system, read }) => {
    const messages = [];
    const tools = { [name]: tool({ description, inputSchema: schema, execute: read }) };
    return async (content) => {
      messages.push({ role: 'user', content });
      const result = streamText({
        model: modelAt(url),
        system,
        messages,
        tools,
        stopWhen: stepCountIs(9),
        maxRetries: 0,
      });
      messages.push(...(await result.response).messages);
      return result.text;
    };
  };

function agents({ url, system, read }) {
  const tools = [agentsTool({ name, description, parameters: schema, execute: read })];
  const agent = new Agent({ name: 'reader', instructions: system, model: 'gpt-test', tools });
  const modelProvider = new OpenAIProvider({ baseURL: `${url}/v1`, apiKey });
  const runner = new Runner({ modelProvider, tracingDisabled: true });
  let history = [];
  return async (content) => {
    const result = await runner.run(agent, [...history, { role: 'user', content }]);
    history = result.history;
    return result.finalOutput;
  };
}

function langgraph({ url, system, read }) {
  const agent = createReactAgent({
    llm: new ChatOpenAI({ model: 'gpt-test', apiKey, maxRetries: 0, configuration: { baseURL: `${url}/v1` } }),
    tools: [langchainTool(read, { name, description, schema })],
    prompt: system,
    checkpointer: new MemorySaver(),
  });
  return async (content) => {
    const { messages } = await agent.invoke(
      { messages: [{ role: 'user', content }] },
      { configurable: { thread_id: '1' } },
    );
    return messages.at(-1).text;
  };
}

export const SETUPS = {
  'openai, Chat': chat,
  'openai, Responses': responses(false),
  'openai, Responses with previous_response_id': responses(true),
  '@anthropic-ai/sdk': anthropic,
  '@google/genai': genai,
  'AI SDK, OpenAI': vercel((url) => createOpenAI({ baseURL: `${url}/v1`, apiKey })('gpt-test')),
  'AI SDK, Anthropic': vercel((url) => createAnthropic({ baseURL: `${url}/v1`, apiKey })('claude-sonnet-4-5')),
  'AI SDK, Google': vercel((url) => createGoogleGenerativeAI({ baseURL: `${url}/v1beta`, apiKey })('gemini-2.5-flash')),
  '@openai/agents': agents,
  LangGraph: langgraph,
};
