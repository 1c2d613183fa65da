import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';

// Two APIs behind one small interface: `complete` makes one call, and `results` gives the messages that answer its tools.

export function chatProvider(url) {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'test', maxRetries: 0 });
  return {
    async complete(messages, toolNames, signal) {
      const tools = toolNames.map((name) => ({ type: 'function', function: { name } }));
      const request = { model: 'mock-model', messages, tools, stream_options: { include_usage: true } };
      const { choices, usage } = await client.chat.completions.stream(request, { signal }).finalChatCompletion();
      const { message } = choices[0];
      return {
        message,
        text: message.content ?? '',
        calls: (message.tool_calls ?? []).map(({ id, function: call }) => ({
          id,
          name: call.name,
          args: JSON.parse(call.arguments),
        })),
        usage: { input: usage.prompt_tokens, output: usage.completion_tokens, cost: usage.cost },
      };
    },
    results: (results) => results.map(({ id, output }) => ({ role: 'tool', tool_call_id: id, content: output })),
  };
}

export function anthropicProvider(url) {
  const client = new Anthropic({ baseURL: url, apiKey: 'test', maxRetries: 0 });
  return {
    async complete(messages, toolNames, signal) {
      const tools = toolNames.map((name) => ({ name, input_schema: { type: 'object' } }));
      const { content, usage } = await client.messages
        .stream({ model: 'mock-model', max_tokens: 1024, messages, tools }, { signal })
        .finalMessage();
      return {
        message: { role: 'assistant', content },
        text: content.map((block) => block.text ?? '').join(''),
        calls: content
          .filter(({ type }) => type === 'tool_use')
          .map(({ id, name, input }) => ({ id, name, args: input })),
        usage: { input: usage.input_tokens, output: usage.output_tokens, cost: usage.cost },
      };
    },
    results: (results) => [
      {
        role: 'user',
        content: results.map(({ id, output, failed }) => ({
          type: 'tool_result',
          tool_use_id: id,
          content: output,
          is_error: failed,
        })),
      },
    ],
  };
}
