// Stand-ins for the voice APIs, which answer as the real ones do, and what a client sends to them.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const newId = (prefix) => `${prefix}_${randomUUID().replaceAll('-', '').slice(0, 21)}`;

/** A tone as 16-bit samples at 24 kHz. */
export function tone(ms, pitch = 440) {
  const samples = Int16Array.from({ length: ms * 24 }, (_, at) => 8000 * Math.sin((at * pitch * Math.PI) / 12_000));
  return Buffer.from(samples.buffer);
}

/** Some bytes in pieces of a size. */
export const cut = (bytes, size) =>
  Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size));

export const appends = (bytes, size) =>
  cut(bytes, size).map((piece) => ({ type: 'input_audio_buffer.append', audio: piece.toString('base64') }));

export const userText = (text) => ({
  type: 'conversation.item.create',
  item: { type: 'message', role: 'user', content: [{ type: 'input_text', text }] },
});

export const toolOutput = (call_id, output) => ({
  type: 'conversation.item.create',
  item: { type: 'function_call_output', call_id, output },
});

export const CREATE = { type: 'response.create' };

/** What a stand-in says to the latest thing that it was told: a call for a question about weather, or else text. */
function replyTo({ text, result }) {
  if (result !== undefined) return { text: `It is ${result} in Oslo today.` };
  return /weather/.test(text) ? { call: '{"city":"Oslo"}' } : { text: `You said ${text} and I heard it well.` };
}

/**
 * A Realtime server. It takes each `turnBytes` of audio as one utterance, and names that by its loudest sample and its
 * length. Each word of a reply comes with `wordMs` of audio, after `gap` milliseconds.
 */
export function realtime({ turnBytes = 9600, gap = 0, wordMs = 20 } = {}) {
  return async (peer) => {
    const send = (type, rest) => peer.send({ type, event_id: newId('event'), ...rest });
    let session = { id: newId('sess'), instructions: 'Be brief.' };
    let latest = {};
    let heard = Buffer.alloc(0);
    let active;

    async function speak(response, item, text) {
      const place = { response_id: response.id, item_id: item.id, output_index: 0, content_index: 0 };
      let transcript = '';
      for (const [at, delta] of text.match(/\s*\S+/g).entries()) {
        if (gap) await sleep(gap);
        if (response.status === 'cancelled') break;
        transcript += delta;
        send('response.output_audio_transcript.delta', { ...place, delta });
        send('response.output_audio.delta', { ...place, delta: tone(wordMs, 300 + 20 * at).toString('base64') });
      }
      send('response.output_audio_transcript.done', { ...place, transcript });
      return { ...item, content: [{ type: 'output_audio', transcript }] };
    }

    async function respond() {
      const { text, call } = replyTo(latest);
      const audio = { output: { format: { type: 'audio/pcm', rate: 24_000 } } };
      const response = { id: newId('resp'), status: 'in_progress', audio, output: [] };
      const start = call ? { type: 'function_call', name: 'get_weather', call_id: newId('call') } : { type: 'message' };
      let item = { id: newId('item'), ...start };
      active = response;
      send('response.created', { response });
      send('response.output_item.added', { response_id: response.id, item });
      if (call) {
        for (const delta of call.match(/.{1,5}/g))
          send('response.function_call_arguments.delta', { item_id: item.id, delta });
        item = { ...item, arguments: call };
        send('response.function_call_arguments.done', {
          ...item,
          type: 'response.function_call_arguments.done',
          item_id: item.id,
        });
      } else item = await speak(response, item, text);
      active = undefined;
      send('response.output_item.done', { response_id: response.id, item });
      const status = response.status === 'cancelled' ? 'cancelled' : 'completed';
      const usage = { total_tokens: 30, input_tokens: 20, output_tokens: 10 };
      send('response.done', { response: { ...response, status, output: [item], usage } });
      send('rate_limits.updated', { rate_limits: [] });
    }

    function endSpeech(bytes) {
      const item_id = newId('item');
      latest = { text: `utterance ${bytes.reduce((sum, byte) => (sum * 31 + byte) % 9973, 0)}` };
      send('input_audio_buffer.committed', { item_id });
      send('conversation.item.input_audio_transcription.completed', { item_id, transcript: `This is ${latest.text}.` });
    }

    function hear(audio) {
      const isDetected = session.turn_detection !== null;
      if (heard.length === 0 && isDetected) send('input_audio_buffer.speech_started');
      heard = Buffer.concat([heard, Buffer.from(audio, 'base64')]);
      if (heard.length < turnBytes || !isDetected) return;
      send('input_audio_buffer.speech_stopped');
      endSpeech(heard);
      heard = Buffer.alloc(0);
      void respond();
    }

    send('session.created', { session });
    for (let message = await peer.next(); message; message = await peer.next()) {
      const { type, event_id, item, item_id, audio_end_ms, ...rest } = message.json;
      if (type === 'session.update') {
        session = { ...session, ...rest.session };
        send('session.updated', { session });
      } else if (type === 'conversation.item.create') {
        latest = { text: item.content?.[0].text, result: item.output };
        send('conversation.item.added', { item: { id: newId('item'), ...item } });
      } else if (type === 'response.create') void respond();
      else if (type === 'input_audio_buffer.append') hear(rest.audio);
      else if (type === 'input_audio_buffer.commit') endSpeech(heard);
      else if (type === 'conversation.item.truncate') send('conversation.item.truncated', { item_id, audio_end_ms });
      else if (type === 'response.cancel' && active) active.status = 'cancelled';
      else send('error', { error: { type: 'invalid_request_error', message: `Cannot do ${type}.`, event_id } });
    }
  };
}

/** A Gemini Live server. Its JSON comes in binary messages. */
export async function live(peer) {
  const send = (json) => peer.send(Buffer.from(JSON.stringify(json, null, 2)));
  for (let message = await peer.next(); message; message = await peer.next()) {
    const { setup, clientContent, toolResponse } = message.json;
    if (setup) send({ setupComplete: {} });
    if (!toolResponse && !clientContent?.turnComplete) continue;
    const { text, call } = replyTo({
      text: clientContent?.turns.at(-1).parts[0].text,
      result: toolResponse?.functionResponses[0].response.output,
    });
    if (call)
      send({ toolCall: { functionCalls: [{ name: 'get_weather', args: JSON.parse(call), id: newId('call') }] } });
    for (const word of text?.match(/\s*\S+/g) ?? []) {
      const inlineData = { mimeType: 'audio/pcm;rate=24000', data: tone(20, 100 * word.length).toString('base64') };
      send({ serverContent: { outputTranscription: { text: word } } });
      send({ serverContent: { modelTurn: { parts: [{ inlineData }] } } });
    }
    const usageMetadata = { promptTokenCount: 20, responseTokenCount: 10, totalTokenCount: 30 };
    if (text) send({ serverContent: { turnComplete: true }, usageMetadata });
  }
}
