import { expect as see } from '@playwright/test';
import { expect, test } from 'vitest';
import { wavOf } from '../../src/views/audio.js';
import { cli } from '../support/harness.js';
import { connect, recordSockets } from '../support/sockets.js';
import { appends, CREATE, realtime, tone, userText } from '../support/voice.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();

async function talk({ url }) {
  const peer = await connect(`${url}/v1/realtime?model=m`);
  await peer.until('session.created');
  await peer.send({ type: 'session.update', session: { voice: 'ash' } }).until('session.updated');
  await peer.send(userText('Hi'), CREATE).until('rate_limits.updated');
  await peer.send(...appends(tone(200), 960)).until('rate_limits.updated');
  await peer.close();
}

/** The seconds and the loudest sample of a WAV file in a data URL, as the browser decodes it. */
const decoded = (page, url) =>
  page.evaluate(async (url) => {
    const bytes = Uint8Array.from(atob(url.split(',')[1]), (character) => character.charCodeAt(0));
    const audio = await new OfflineAudioContext(1, 1, 24_000).decodeAudioData(bytes.buffer);
    return [audio.duration, Math.max(...audio.getChannelData(0))];
  }, url);

test.each(['live', 'report'])(
  'a voice session reads as a conversation, and its audio plays: %s',
  { timeout: 30_000 },
  async (kind) => {
    const { dir } = await recordSockets(realtime(), talk);
    const { mock, report } = await inspected({ cassettes: dir });
    await talk(mock);
    const page = await open(kind === 'live' ? mock.inspectorUrl : report().url);
    await see(page.getByRole('heading', { level: 2 })).toContainText('none went wrong');
    await see(page.locator('.line.turn')).toHaveText([/Hi/, /\[audio\]/]);
    await page.getByRole('option', { name: /session.update/ }).click();
    await see(page.locator('.saying').last()).toContainText(/serversession.updated.*ash/s);

    await page.getByRole('option', { name: /You said utterance/ }).click();
    await see(page.locator('.by-user').last()).toContainText('heard asThis is utterance');

    await page.getByRole('option', { name: /You said Hi/ }).click();
    for (const view of ['Traffic', 'Cassettes']) {
      if (view === 'Cassettes') await page.getByRole('link', { name: /\.yaml/ }).click();
      await see(page.getByRole('tab', { name: view === 'Traffic' ? 'Response' : 'YAML' })).toBeVisible();
      await see(page.locator('.saying')).toHaveText(['userHi', 'modelYou said Hi and I heard it well.']);
      const audio = page.locator('audio');
      // Eight words, each with 20 ms of a tone whose peak is 8,000.
      expect(await decoded(page, await audio.getAttribute('src'))).toEqual([
        expect.closeTo(0.16),
        expect.closeTo(0.244),
      ]);
      await audio.evaluate((element) => element.play());
      await see(audio).toHaveJSProperty('ended', true);
      await page.getByRole('tab').last().click();
      await see(page.getByRole('tabpanel')).toContainText('[960 bytes of data]');
    }
  },
);

test('telephone audio plays too', async () => {
  const page = await open('about:blank');
  // In each law, this byte is the loudest positive sample.
  for (const [encoding, loudest] of Object.entries({ pcmu: 0x80, pcma: 0xaa })) {
    const wav = wavOf({ encoding, rate: 8000, bytes: Buffer.alloc(4000, loudest) });
    const [seconds, peak] = await decoded(page, `data:,${wav.toString('base64')}`);
    expect(seconds).toBeCloseTo(0.5);
    expect(peak).toBeGreaterThan(0.9);
  }
});

test('`show` prints a voice session as turns, and any other socket as its messages', { timeout: 30_000 }, async () => {
  const voice = (await cli(['show', (await recordSockets(realtime(), talk)).dir])).stdout;
  const echo = async (peer) => {
    peer.send(`You sent ${(await peer.next()).data}`).socket.close(4000, 'bye');
  };
  const { dir } = await recordSockets(echo, async ({ url }) => (await connect(`${url}/feed`)).send('ping').closed);
  const other = (await cli(['show', dir])).stdout;
  expect(voice).toMatch(/server: +session.updated\n\n.*0.2 s of audio\n +user: +Hi\n +assistant: You said Hi/);
  expect(voice).toMatch(/heard: +This is utterance \d+/);
  expect(voice).not.toMatch(/event_|[\w+/]{60}/);
  expect(other).toMatch(/closed: 4000 bye\n +client: +ping\n +server: +You sent ping/);
});
