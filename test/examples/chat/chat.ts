import OpenAI from 'openai';

/** A chat that shows a reply as it streams, lets the user stop it, and stores what was shown. */
export function createChat({ baseURL, onShow }) {
  const client = new OpenAI({ baseURL, apiKey: 'test', maxRetries: 0 });
  const stored = [];
  let controller: AbortController | undefined;

  async function send(prompt) {
    controller = new AbortController();
    stored.push({ role: 'user', content: prompt });
    const reply = { role: 'assistant', content: '', status: 'failed' };
    try {
      const messages = stored.map(({ role, content }) => ({ role, content }));
      const stream = await client.chat.completions.create(
        { model: 'mock-model', messages, stream: true },
        { signal: controller.signal },
      );
      for await (const { choices } of stream) {
        reply.content += choices[0]?.delta.content ?? '';
        if (choices[0]?.finish_reason) reply.status = 'complete';
        onShow(reply.content);
      }
    } catch (error) {
      reply.error = error.message;
    }
    if (controller.signal.aborted) reply.status = 'stopped';
    stored.push(reply);
  }

  return { send, stop: () => controller?.abort(), stored };
}
