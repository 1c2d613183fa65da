import { answer, completionStream, interactionBody, interactionStream, text } from './interactions.js';

// The app and the stand-in provider that made test/cassette/format-1-plain, with `run` as "first".

/** The stand-in's reply. Its ids and words name the run, so no two runs say the same. */
export function replyTo({ prompt, input, stream, previous_interaction_id: previous }, run) {
  if (prompt !== undefined) {
    const choice = { text: `Said in the ${run} run.`, index: 0, finish_reason: 'stop' };
    return stream ? completionStream([choice]) : { id: 'cmpl-1', choices: [choice] };
  }
  const city = /Paris|Oslo/.exec(previous ?? JSON.stringify(input))[0];
  const id = `v1_${city}${run}${previous ? 'Answer' : 'Call'}Qx7Lm2Zp9`;
  const call = { id: `call${run}`, type: 'function_call', name: 'weather', arguments: { city } };
  if (!stream) return interactionBody(id, { status: 'requires_action', steps: [call] });
  return interactionStream(id, [[{ type: 'model_output' }, text(`${city} is mild`), text(` in the ${run} run.`)]]);
}

export const standIn = (run) => (request, response) => answer(response, replyTo(request.body, run));

/** Makes the app's calls, and gives each body that it sent with the text that came back. */
export async function runApp(url, cities = ['Paris', 'Oslo']) {
  const calls = [];
  const post = async (path, body) => {
    const headers = { 'content-type': 'application/json' };
    const reply = await (await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) })).text();
    calls.push({ body, reply });
    return reply;
  };
  await post('/v1/completions', { model: 'm', prompt: 'def add(a, b):\n    ', suffix: '\nprint(add(1, 2))' });
  await post('/v1/completions', { model: 'm', prompt: 'Once upon a time', stream: true });
  await post('/v1/completions', { model: 'm', prompt: 'Go on and on. '.repeat(700) });
  for (const city of cities) {
    const asked = { model: 'm', tools: [{ type: 'function', name: 'weather' }] };
    const { id, steps } = JSON.parse(await post('/v1beta/interactions', { ...asked, input: `Is ${city} warm?` }));
    const input = [{ type: 'function_result', call_id: steps[0].id, name: 'weather', result: 'mild' }];
    await post('/v1beta/interactions', { ...asked, input, previous_interaction_id: id, stream: true });
  }
  return calls;
}
