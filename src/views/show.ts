import { usageOfExchange } from '../answer/reply-in.js';
import { firstOf } from '../base/graphemes.js';
import { oneLine } from '../base/text.js';
import { audioIn } from '../cassette/audio.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange, SocketRecord } from '../cassette/exchange.js';
import { messagesIn, plainFormOf, transcriptOf } from '../cassette/messages.js';
import { openRecording, renderRecording, replyOf } from '../cassette/recording.js';
import type { Block } from '../protocols/dialect.js';
import { withoutSecrets } from '../record/stored-secrets.js';
import { LEFT } from '../request/lane.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { cutBody, eventsIn } from '../wire/take.js';
import { secondsOf } from './audio.js';
import { describeClose, isSocketLine, messageReaderFor, sayingsOfBody } from './messages.js';
import { type Saying, sayingsOfReply, sayingsOfStored, withoutDigests } from './transcript.js';

/** An exchange as people read it: whole blocks, and no `wire`. */
export interface Shown extends Omit<Exchange, 'wire' | 'reply' | 'reasoning' | 'text' | 'tool' | 'args'> {
  line: number;
  recordedAt?: string;
  status?: number;
  reply: Block[];
  /** The start of a recorded body in which the model said nothing, such as an error's. */
  response?: string;
  /** What an MCP server sent, or a WebSocket's outside the model's replies. */
  messages?: Saying[];
  /** How many seconds of audio the reply has. */
  audio?: number;
  /** How the server closed its WebSocket after this. */
  closed?: SocketRecord['close'];
}

const RESPONSE_CAP = 2000;

const shortened = (text: string): string => (text.length > RESPONSE_CAP ? `${firstOf(text, RESPONSE_CAP)}…` : text);

/** What `show` gives for an entry, without secrets. */
export function shownOf(entry: Entry, policy: SecretPolicy): Shown {
  const exchange = withoutSecrets(entry.exchange, policy).exchange;
  const { wire, reasoning: _reasoning, text: _text, tool: _tool, args: _args, ...rest } = exchange;
  const reply = replyOf(exchange).blocks;
  const read = messageReaderFor(exchange.http);
  const take =
    wire && (read || wire.socket || reply.length === 0) ? renderRecording(openRecording(exchange, wire)) : undefined;
  const events = read && take ? eventsIn(take.framing, cutBody(take.body, take.ends)) : [];
  const said = events.flatMap((event) => (event && read?.(event.data)) ?? []);
  const messages = said.length > 0 ? said : undefined;
  const audio = take && audioIn(take, rest.request?.api);
  const body = messages || audio || reply.length > 0 ? undefined : take?.body.toString();
  const response = body && shortened(body);
  const usage = usageOfExchange(exchange) ?? rest.usage;
  return {
    line: entry.line,
    ...rest,
    usage,
    recordedAt: wire?.at,
    status: wire?.status,
    reply,
    response,
    messages,
    audio: audio && secondsOf(audio),
    closed: wire?.socket?.close,
  };
}

function speech(speaker: string, content: unknown): string[] {
  if (content === undefined || content === '') return [];
  const text = typeof content === 'string' ? content : JSON.stringify(content);
  return [`  ${`${speaker}: `.padEnd(11)}${text.trimEnd().replaceAll('\n', `\n${' '.repeat(13)}`)}`];
}

function heading(shown: Shown): string {
  const { line, http, marker, label, turn, step = 0, request, status, end, usage, queue, audio, closed } = shown;
  return [
    `line ${line}`,
    marker ?? label,
    http ?? (queue ? 'queued' : `${turn ? `turn ${turn} ` : ''}step ${step}`),
    request?.model,
    status !== 200 && status,
    end !== 'complete' && end && `ended: ${end}`,
    usage && `${usage.input ?? 0} in, ${usage.output ?? 0} out`,
    audio !== undefined && `${audio.toFixed(1)} s of audio`,
    closed && `closed: ${describeClose(closed)}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

/** `all` are the sayings that it is among. Where a reply made several calls, each result names its own. */
function describeSaying({ role, kind, name, text, failed, call = -1 }: Saying, all: Saying[]): string[] {
  const named = [name, text].filter(Boolean).join(' ');
  if (kind === 'call') return speech('tool', named);
  if (kind === 'result') {
    const isOneOfMany = all[call] && [all[call - 1], all[call + 1]].some((other) => other?.kind === 'call');
    const answers = isOneOfMany ? `${oneLine(`${name} ${all[call]?.text}`, 100)} → ` : '';
    return speech(failed ? 'failed' : 'result', answers + (text || '(empty)'));
  }
  if (kind === 'message') return speech(failed ? 'failed' : role === 'user' ? 'client' : 'server', shortened(named));
  if (kind === 'other') return speech(role === 'model' ? 'item' : 'context', named);
  return speech(kind !== 'text' ? kind : role === 'model' ? 'assistant' : role, named);
}

const describeSayings = (all: Saying[], from = 0): string[] =>
  all.slice(from).flatMap((saying) => describeSaying(saying, all));

/** Whether an exchange of a voice session is only the server's acknowledgement of something, and no turn. */
const isAside = ({ http = '', request }: Shown): boolean =>
  isSocketLine(http) && request?.api !== undefined && !http.endsWith(LEFT);

/** An aside in brief: the types of its messages, and whatever it heard or said. */
function describeAside(shown: Shown): string {
  const types = new Set(shown.messages?.map(({ name, text, failed }) => (name && !failed ? name : oneLine(text, 200))));
  return [
    heading(shown),
    ...speech('server', [...types].join(', ')),
    ...describeSayings(sayingsOfReply(shown.reply)),
  ].join('\n');
}

/** Exchanges as a transcript. The history that an exchange shares with the one before is not printed again. */
export function describeTranscript(file: string, exchanges: Shown[]): string {
  let before: string[] = [];
  let system: string | undefined;
  const parts = exchanges.map((shown) => {
    if (isAside(shown)) return describeAside(shown);
    const messages = messagesIn(shown);
    const firstNew = messages.findIndex((message, at) => plainFormOf(message) !== before[at]);
    const newSystem = shown.request?.system === system ? undefined : shown.request?.system;
    before = transcriptOf(shown).map(plainFormOf);
    system = shown.request?.system ?? system;
    return [
      heading(shown),
      ...speech('system', newSystem && withoutDigests(newSystem)),
      ...speech('when', shown.when),
      ...(firstNew < 0
        ? []
        : describeSayings(sayingsOfStored(messages), sayingsOfStored(messages.slice(0, firstNew)).length)),
      ...(messageReaderFor(shown.http)
        ? describeSayings(sayingsOfBody(shown.http ?? '', shown.body ?? ''))
        : speech('request', shown.body)),
      ...describeSayings(shown.messages ?? sayingsOfReply(shown.reply)),
      ...speech('response', shown.response ?? shown.raw),
      ...(['file', 'error', 'fault'] as const).flatMap((field) => speech(field, shown[field])),
    ].join('\n');
  });
  return [`# ${file}`, ...parts].join('\n\n');
}
