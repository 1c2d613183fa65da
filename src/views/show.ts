import { usageOfExchange } from '../answer/reply-in.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange } from '../cassette/exchange.js';
import { messagesIn, plainFormOf, transcriptOf } from '../cassette/messages.js';
import { openRecording, renderRecording, replyOf } from '../cassette/recording.js';
import type { Block } from '../protocols/dialect.js';
import { withoutSecrets } from '../record/stored-secrets.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { type Saying, sayingsOfExchange } from './transcript.js';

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

function describeSaying({ role, kind, tool, text, failed }: Saying): string[] {
  if (kind === 'call') return speech('tool', tool && `${tool} ${text}`);
  if (kind === 'result') return speech(failed ? 'failed' : 'result', text || '(empty)');
  if (kind === 'other') return speech(role === 'model' ? 'item' : 'context', text);
  return speech(kind !== 'text' ? kind : role === 'model' ? 'assistant' : role, text);
}

/** Exchanges as a transcript. The history that an exchange shares with the one before is not printed again. */
export function describeTranscript(file: string, exchanges: Shown[]): string {
  let before: string[] = [];
  let system: string | undefined;
  const parts = exchanges.map((shown) => {
    const { request, reply } = sayingsOfExchange(shown);
    const history =
      shown.turn === undefined && shown.http !== undefined ? [] : request.slice(shown.request?.system ? 1 : 0);
    const firstNew = messagesIn(shown).findIndex((message, at) => plainFormOf(message) !== before[at]);
    const newSystem = shown.request?.system === system ? undefined : shown.request?.system;
    before = transcriptOf(shown).map(plainFormOf);
    system = shown.request?.system ?? system;
    return [
      heading(shown),
      ...speech('system', newSystem),
      ...speech('when', shown.when),
      ...(firstNew < 0 ? [] : history.slice(firstNew)).flatMap(describeSaying),
      ...speech('request', shown.body),
      ...reply.flatMap(describeSaying),
      ...speech('response', shown.response ?? shown.raw),
      ...(['file', 'error', 'fault'] as const).flatMap((field) => speech(field, shown[field])),
    ].join('\n');
  });
  return [`# ${file}`, ...parts].join('\n\n');
}
