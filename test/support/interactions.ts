// Replies in the forms of Gemini's Interactions API and OpenAI's Completions, for stand-in providers.

const USAGE = { total_tokens: 31, total_input_tokens: 12, total_output_tokens: 7, total_thought_tokens: 12 };

/** Server-sent events from `[type, fields]`, ending as Google ends them. */
export const eventStream = (events) =>
  `${events
    .map(([type, fields]) => `event: ${type}\ndata: ${JSON.stringify({ ...fields, event_type: type })}\n\n`)
    .join('')}event: done\ndata: [DONE]\n\n`;

/** An interaction's stream. Each item is its start and then its deltas. `first` asks for the API's first schema. */
export function interactionStream(id, items, { status = 'completed', first = false } = {}) {
  const item = first ? 'content' : 'step';
  return eventStream([
    [first ? 'interaction.start' : 'interaction.created', { interaction: { id, status: 'in_progress' } }],
    ['interaction.status_update', { interaction_id: id, status: 'in_progress' }],
    ...items.flatMap(([start, ...deltas], index) => [
      [`${item}.start`, { index, [item]: start }],
      ...deltas.map((delta) => [`${item}.delta`, { index, delta }]),
      [`${item}.stop`, { index }],
    ]),
    [first ? 'interaction.complete' : 'interaction.completed', { interaction: { id, status, usage: USAGE } }],
  ]);
}

export const interactionBody = (id, fields) => ({ id, status: 'completed', usage: USAGE, ...fields });

export const text = (words) => ({ text: words, type: 'text' });

/** A completion's stream, with one choice in each chunk. */
export const completionStream = (choices) =>
  `${choices
    .map((choice) => `data: ${JSON.stringify({ id: 'cmpl-1', object: 'text_completion', choices: [choice] })}\n\n`)
    .join('')}data: [DONE]\n\n`;

/** Sends text as a stream, and anything else as JSON. */
export function answer(response, reply) {
  const isStream = typeof reply === 'string';
  response.writeHead(200, { 'content-type': isStream ? 'text/event-stream' : 'application/json' });
  response.end(isStream ? reply : JSON.stringify(reply, null, 2));
}
