import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeFrames } from '../../src/cassette/shapes-encode.js';
import { openInRuns } from '../../src/protocols/delta-runs.js';
import { dialectNamed } from '../../src/protocols/index.js';
import { SecretPolicy } from '../../src/secrets/policy.js';
import { redactFrames } from '../../src/secrets/redact-frames.js';
import { openFrame } from '../../src/wire/json-spans.js';
import { cutBody } from '../../src/wire/take.js';
import { sse } from '../../src/wire/text-framings.js';

const KEY = 'Zq8vN3xL0pW7rT5yB2mK9cD4';

/** How each API writes a delta, given the JSON of its piece and of some noise, its place, its block and its padding. */
const DELTAS = {
  'openai-chat': ({ piece, noise, block }) =>
    `{"id":"c1","created":7,"choices":[{"index":${block},"delta":{"content":${piece}}}],"obfuscation":${noise}}`,
  anthropic: ({ piece, block, pad }) =>
    `{"type":"content_block_delta","index":${block},"delta":{"type":"text_delta","text":${piece}}${pad}}`,
  'openai-responses': ({ piece, noise, block }, at) =>
    `{"type":"response.output_text.delta","sequence_number":${at},"output_index":${block},"delta":${piece},"logprobs":[],"p":${noise}}`,
};

/** What is saved of a stream when its runs are read as one, and when each frame is read by itself. */
function bothWays(api, deltas) {
  const body = Buffer.from(deltas.map((delta, at) => `data: ${DELTAS[api](delta, at)}\n\n`).join(''));
  const [dialect, ends] = [dialectNamed(api), sse.split(body)];
  const saved = (frames) => {
    const { redactor } = new SecretPolicy([], [KEY]);
    const { reading, shapes } = encodeFrames(redactFrames(frames, sse, redactor, dialect), sse, dialect);
    return { blocks: reading.blocks, shapes };
  };
  const inRuns = openInRuns(sse, body, ends, dialect);
  const alone = cutBody(body, ends).map((bytes) => openFrame(sse, bytes));
  return { opened: inRuns.length, quick: saved(inRuns), plain: saved(alone) };
}

const usually = (usual, ...rare) => fc.oneof({ arbitrary: usual, weight: 8 }, fc.constantFrom(...rare));
const word = fc.string({ minLength: 1, maxLength: 5 }).map((text) => JSON.stringify(text));

const delta = fc.record({
  piece: usually(word, '""', 'null', '"é😀"', '"\\ud83d"', '"\\ude00"', '"\\u003c\\/"', '"\\x"', '"a","b":"c"'),
  noise: usually(word, '""', '12', '01', '"é"', '{"a":1}'),
  block: usually(fc.constant(0), 1),
  pad: fc.constantFrom('', ' ', '   '),
});

test.each(Object.keys(DELTAS))('%s is saved the same, whether or not its deltas are read in runs', (api) => {
  const property = fc.property(fc.array(delta, { minLength: 3, maxLength: 25, size: 'max' }), (deltas) => {
    const { quick, plain } = bothWays(api, deltas);
    expect(quick).toEqual(plain);
  });
  fc.assert(property, { seed: 18, numRuns: 150 });
});

const deltasOf = (pieces, noises) =>
  pieces.map((piece, at) => ({ piece: `"${piece}"`, noise: `"${noises[at]}"`, block: 0, pad: ' '.repeat(at % 3) }));
const PLAIN = [...'abcdefghij'];
const SPLIT = ['a', 'b', 'c', ...KEY.match(/.{4}/g), 'd'];

test.each(Object.keys(DELTAS))('only the first two of like deltas of %s are opened', (api) => {
  expect(bothWays(api, deltasOf(PLAIN, PLAIN)).opened).toBe(2);
});

test.each([
  ['pieces', deltasOf(SPLIT, PLAIN)],
  ['noise', deltasOf(PLAIN, SPLIT)],
])('a key that is split across the %s of a run is removed', (_, deltas) => {
  const { quick, plain } = bothWays('openai-chat', deltas);
  expect(JSON.stringify(quick)).toContain('[REDACTED]');
  expect(quick).toEqual(plain);
});

test('a number under the name of a secret is removed from the later frames of a run', () => {
  const frameOf = (pin) => `data: {"choices":[{"delta":{"content":"a"}}],"password":${pin}}\n\n`;
  const [body, dialect] = [Buffer.from([1, 2, 3, 482913].map(frameOf).join('')), dialectNamed('openai-chat')];
  const frames = redactFrames(
    openInRuns(sse, body, sse.split(body), dialect),
    sse,
    new SecretPolicy([]).redactor,
    dialect,
  );
  expect(frames.map(({ text }) => text)).toEqual([1, 2, 3, '"[REDACTED]"'].map(frameOf));
});
