import { usageOfExchange } from '../answer/reply-in.js';
import type { Entry } from '../cassette/cassette.js';
import type { Exchange } from '../cassette/exchange.js';
import { openRecording, renderRecording, replyOf } from '../cassette/recording.js';
import type { Block } from '../protocols/dialect.js';
import { withoutSecrets } from '../record/stored-secrets.js';
import type { SecretPolicy } from '../secrets/policy.js';

/** An exchange as people read it: whole blocks, and no `wire`. */
export interface Shown extends Omit<Exchange, 'wire' | 'reply' | 'reasoning' | 'text' | 'tool' | 'args'> {
  line: number;
  recordedAt?: string;
  status?: number;
  reply: Block[];
  /** The start of a recorded body in which the model said nothing, such as an error's. */
  response?: string;
}

const RESPONSE_CAP = 2000;

/** What `show` gives for an entry, without secrets. */
export function shownOf(entry: Entry, policy: SecretPolicy): Shown {
  const exchange = withoutSecrets(entry.exchange, policy).exchange;
  const { wire, reasoning: _reasoning, text: _text, tool: _tool, args: _args, ...rest } = exchange;
  const reply = replyOf(exchange).blocks;
  const body = wire && reply.length === 0 ? renderRecording(openRecording(exchange, wire))?.body.toString() : undefined;
  const response = body && body.length > RESPONSE_CAP ? `${body.slice(0, RESPONSE_CAP)}…` : body;
  const usage = usageOfExchange(exchange) ?? rest.usage;
  return { line: entry.line, ...rest, usage, recordedAt: wire?.at, status: wire?.status, reply, response };
}

function speech(speaker: string, content: unknown): string[] {
  if (content === undefined || content === '') return [];
  const text = typeof content === 'string' ? content : JSON.stringify(content);
  return [`  ${`${speaker}:`.padEnd(11)}${text.trimEnd().replaceAll('\n', `\n${' '.repeat(13)}`)}`];
}

function heading({ line, http, marker, label, turn, step = 0, request, status, end, usage, queue }: Shown): string {
  return [
    `line ${line}`,
    marker ?? label,
    http ?? (queue ? 'queued' : `${turn ? `turn ${turn} ` : ''}step ${step}`),
    request?.model,
    status !== 200 && status,
    end !== 'complete' && end && `ended: ${end}`,
    usage && `${usage.input ?? 0} in, ${usage.output ?? 0} out`,
  ]
    .filter(Boolean)
    .join(' · ');
}

/** Exchanges as a transcript. What the user said is not repeated from one exchange to the next. */
export function describeTranscript(file: string, exchanges: Shown[]): string {
  let before: string[] = [];
  const parts = exchanges.map((shown) => {
    const { earlier = [], prompt, later = [], request, reply } = shown;
    const words = [...earlier, prompt ?? '', ...later];
    const fresh = words.findIndex((text, at) => text !== before[at]);
    before = words;
    return [
      heading(shown),
      ...speech('system', request?.system),
      ...speech('when', shown.when),
      ...(fresh < 0 ? [] : words.slice(fresh)).flatMap((text) => speech('user', text)),
      ...speech('request', shown.body),
      ...reply.flatMap(({ reasoning, text, refusal, tool, args }) => [
        ...speech('reasoning', reasoning),
        ...speech('assistant', text),
        ...speech('refusal', refusal),
        ...speech('tool', tool && `${tool} ${args ?? ''}`),
      ]),
      ...speech('response', shown.response ?? shown.raw),
      ...speech('file', shown.file),
      ...speech('error', shown.error),
      ...speech('fault', shown.fault),
    ].join('\n');
  });
  return [`# ${file}`, ...parts].join('\n\n');
}
