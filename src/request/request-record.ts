import type { Exchange, QuotedValue, RequestRecord } from '../cassette/exchange.js';
import { returnedReplies, signatureDigestsOfParts } from '../protocols/shared/signature-digests.js';
import { formatMoment, now } from './clock.js';
import type { Digested, LiveRequest } from './live-request.js';
import { findValues } from './masks.js';
import { failedResults } from './position.js';
import { firstPlaces } from './values.js';
import { clip, SYSTEM_CAP } from './words.js';

const DIGESTED: Digested[] = ['tools', 'history', 'results', 'context', 'notes'];

const unlessEmpty = <T extends object>(value: T): T | undefined => (Object.keys(value).length > 0 ? value : undefined);

/** The vars that the request holds. The others would only put this machine's paths in the cassette. */
function varsHeld(live: LiveRequest): Record<string, string> {
  const texts = [
    ...live.sections.map((section) => live.textIn(section)),
    JSON.stringify(live.call.reading?.conversation.params ?? ''),
  ];
  const held = Object.entries(live.run.vars).filter(([name, value]) => {
    const run = { vars: { [name]: value }, markers: [], masks: [] };
    const tail = value.split(/[\\/]/).at(-1) ?? '';
    return texts.some(
      (text) => text.includes(tail) && findValues(text, run).some((found) => found.value.includes(tail)),
    );
  });
  return live.redactor.deep(Object.fromEntries(held));
}

function conversationRecordOf(live: LiveRequest): RequestRecord {
  const { call, position, redactor } = live;
  if (!call.dialect || !call.reading) return {};
  const { model, stream, tools, messages } = call.reading.conversation;
  const proof = signatureDigestsOfParts(returnedReplies(messages).at(-1)?.parts ?? [], redactor.text);
  return {
    api: call.dialect.api,
    model: redactor.text(model),
    stream,
    tools: unlessEmpty(tools.map(redactor.text)),
    params: unlessEmpty(live.params),
    previous: live.previous,
    digests: unlessEmpty(
      Object.fromEntries(DIGESTED.map((part) => [part, live.digestOf(part)]).filter(([, value]) => value)),
    ),
    failed: failedResults(position) || undefined,
    proof: proof.some((entry) => entry !== 'call') ? proof : undefined,
    broke: unlessEmpty([...new Set(call.dialect.conform?.(call.reading, () => []).map(({ rule }) => rule))]),
  };
}

/** What a cassette keeps of a request, redacted. `request.values` has every per-run value, quoted or not. */
export function requestRecordOf(live: LiveRequest): Exchange {
  const { call, position, redactor } = live;
  const { marker, promptAt, turn, step, system } = position;
  const timeless = { ...live.run, moment: undefined };
  const words = position.words.map((text) =>
    clip(text, redactor.text(text), () => [live.mask(text), live.mask(text, timeless)]),
  );
  const values: QuotedValue[] = live.sections.flatMap((section) => firstPlaces(live.placesIn(section)));
  const request: RequestRecord = {
    ...conversationRecordOf(live),
    vars: unlessEmpty(varsHeld(live)),
    values,
    systemId: live.systemId,
    system: system ? clip(system, redactor.text(system), () => live.maskedSystem, SYSTEM_CAP) : undefined,
  };
  const wire = { at: formatMoment(live.run.moment ?? now()), digest: live.digest };
  if (!call.reading) return { http: words[0], body: words[1] || undefined, request, wire };
  return {
    marker: marker && redactor.text(marker),
    earlier: unlessEmpty(words.slice(0, Math.max(0, promptAt))),
    prompt: words[promptAt],
    later: unlessEmpty(words.slice(promptAt + 1)),
    turn,
    step,
    request,
    wire,
  };
}
