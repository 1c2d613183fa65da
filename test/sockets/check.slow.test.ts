import { expect, test } from 'vitest';
import { cli, record, serve } from '../support/harness.js';
import { connect, socketProvider } from '../support/sockets.js';
import { CREATE, realtime, userText } from '../support/voice.js';

async function ask(url, text) {
  const peer = await connect(`${url}/v1/realtime?model=voice`);
  await peer.until('session.created');
  await peer.send({ type: 'session.update', session: { instructions: 'Be kind.' } }).until('session.updated');
  const { response } = await peer.send(userText(text), CREATE).until('response.done');
  await peer.close();
  return response.output[0].content[0].transcript;
}

test('voice sessions in two cassettes that only open alike are not ambiguous', async () => {
  const { dir } = await record((await socketProvider(realtime())).url, async (mock) => {
    for (const word of ['hello', 'goodbye']) await ask(mock.urlFor(word), word);
  });
  expect(await cli(['check', dir])).toMatchObject({ code: 0 });
  const mock = await serve({ cassettes: dir });
  expect(await ask(mock.url, 'goodbye')).toContain('You said goodbye');
  expect(mock.failures()).toEqual([]);
});
