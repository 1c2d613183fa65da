import { EXAMPLE_REQUESTS } from '../protocols/examples.js';
import { dialectFor } from '../protocols/index.js';
import { readReply } from '../protocols/reading.js';
import { cutBody, eventsIn } from '../wire/take.js';
import { sse } from '../wire/text-framings.js';

/** What a client got for one request. */
export interface Received {
  cassette: string;
  bytes: Buffer;
  said: string;
  ending: 'complete' | 'dropped' | 'aborted';
}

async function send(url: string, example: (typeof EXAMPLE_REQUESTS)[number]): Promise<Received> {
  const { cassette, path, body, hangUpAfter = Number.POSITIVE_INFINITY } = example;
  const response = await fetch(`${url}/@${cassette}${path}`, { method: 'POST', body: JSON.stringify(body) });
  let bytes = Buffer.alloc(0);
  let ending: Received['ending'] = 'complete';
  try {
    for await (const chunk of response.body ?? []) {
      bytes = Buffer.concat([bytes, chunk]);
      if (sse.split(bytes).length <= hangUpAfter) continue;
      ending = 'aborted';
      break;
    }
  } catch {
    ending = 'dropped';
  }
  const dialect = dialectFor(path, body);
  const blocks = dialect ? readReply(dialect, eventsIn(sse, cutBody(bytes, sse.split(bytes)))).blocks : [];
  const said = blocks
    .map(({ text, reasoning, tool, args }) => text ?? (tool ? `${tool}(${args})` : `(${reasoning})`))
    .join(' ');
  return { cassette, bytes, said, ending };
}

/** Plays the part of an app: sends each example's requests, and yields what came back. */
export async function* runExamples(url: string): AsyncGenerator<Received> {
  for (const example of EXAMPLE_REQUESTS) yield send(url, example);
}
