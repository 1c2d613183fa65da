import { onTestFinished, vi } from 'vitest';
import { answering, ask } from '../support/chat.js';
import { record, send, serve } from '../support/harness.js';

/** Sets the clock of the test and of the servers in it. */
export function setClock(time) {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date(time) });
  onTestFinished(() => void vi.useRealTimers());
}

/** Records `[messages, reply, params]` Chat exchanges in order, and gives the folder. */
export async function recorded(exchanges, options) {
  const upstream = answering((_, { index }) => exchanges[index][1]);
  const use = async (recorder) => {
    for (const [messages, , params] of exchanges) await ask(recorder, messages, params);
  };
  return (await record(upstream, use, options)).dir;
}

/** A server that replays these exchanges. Both it and the recorder get the options. */
export async function replaying(exchanges, options) {
  return serve({ cassettes: await recorded(exchanges, options), ...options });
}

/** Records what `use` does against a stand-in provider of any API, whose replies `reply` writes. Gives the folder. */
export async function recordedFrom(reply, use, options) {
  const upstream = await serve();
  upstream.rule({ label: 'model', reply });
  return (await record(upstream.url, use, options)).dir;
}

/** Posts JSON, and gives the response with its body parsed. */
export async function post(server, path, body) {
  const response = await send(server.url + path, { body });
  return { ...response, json: JSON.parse(response.text) };
}

/** The text of the latest reply that a server sent. */
export const lastSaid = (server) => server.journal().at(-1).text;
