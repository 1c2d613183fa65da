const WEATHER = {
  type: 'function',
  function: { name: 'get_weather', parameters: { type: 'object', properties: { city: { type: 'string' } } } },
};

/** The app under test: asks a model, and runs its tool calls until it answers. */
export async function answer(client, question, lookUp) {
  const messages = [{ role: 'user', content: question }];
  for (;;) {
    const stream = client.chat.completions.stream({ model: 'gpt-test', messages, tools: [WEATHER] });
    const { content, tool_calls: calls } = await stream.finalMessage();
    if (!calls?.length) return content;
    messages.push({ role: 'assistant', content, tool_calls: calls });
    for (const call of calls)
      messages.push({ role: 'tool', tool_call_id: call.id, content: lookUp(JSON.parse(call.function.arguments).city) });
  }
}
