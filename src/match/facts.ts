import type { Exchange, QuotedValue, RequestFacts } from '../cassette/exchange.js';
import { proofOfParts, returnedReplies } from '../dialects/shared/proof.js';
import { formatMoment, now } from './clock.js';
import { findValues } from './masks.js';
import { failedResults } from './position.js';
import type { Digested, Query } from './query.js';
import { firstPlaces } from './values.js';
import { clip, SYSTEM_CAP } from './words.js';

const DIGESTED: Digested[] = ['tools', 'history', 'results', 'context', 'notes'];

const unlessEmpty = <T extends object>(value: T): T | undefined => (Object.keys(value).length > 0 ? value : undefined);

/** The vars that the request holds. The others would only put this machine's paths in the cassette. */
function varsHeld(query: Query): Record<string, string> {
  const texts = [
    ...query.sections.map((section) => query.textIn(section)),
    JSON.stringify(query.call.reading?.conversation.params ?? ''),
  ];
  const held = Object.entries(query.run.vars).filter(([name, value]) => {
    const run = { vars: { [name]: value }, markers: [], masks: [] };
    const tail = value.split(/[\\/]/).at(-1) ?? '';
    return texts.some(
      (text) => text.includes(tail) && findValues(text, run).some((found) => found.value.includes(tail)),
    );
  });
  return query.redactor.deep(Object.fromEntries(held));
}

function conversationFacts(query: Query): RequestFacts {
  const { call, position, redactor } = query;
  if (!call.dialect || !call.reading) return {};
  const { model, stream, tools, messages } = call.reading.conversation;
  const proof = proofOfParts(returnedReplies(messages).at(-1)?.parts ?? [], redactor.text);
  return {
    api: call.dialect.api,
    model: redactor.text(model),
    stream,
    tools: unlessEmpty(tools.map(redactor.text)),
    params: unlessEmpty(query.params),
    previous: query.previous,
    digests: unlessEmpty(
      Object.fromEntries(DIGESTED.map((part) => [part, query.digestOf(part)]).filter(([, value]) => value)),
    ),
    failed: failedResults(position) || undefined,
    proof: proof.some((entry) => entry !== 'call') ? proof : undefined,
    broke: unlessEmpty([...new Set(call.dialect.conform?.(call.reading, () => []).map(({ rule }) => rule))]),
  };
}

/** What a cassette keeps of a request, redacted. `request.values` has every per-run value, quoted or not. */
export function factsOf(query: Query): Exchange {
  const { call, position, redactor } = query;
  const { marker, promptAt, turn, step, system } = position;
  const timeless = { ...query.run, moment: undefined };
  const words = position.words.map((text) =>
    clip(text, redactor.text(text), () => [query.mask(text), query.mask(text, timeless)]),
  );
  const values: QuotedValue[] = query.sections.flatMap((section) => firstPlaces(query.placesIn(section)));
  const request: RequestFacts = {
    ...conversationFacts(query),
    vars: unlessEmpty(varsHeld(query)),
    values,
    systemId: query.systemId,
    system: system ? clip(system, redactor.text(system), () => query.maskedSystem, SYSTEM_CAP) : undefined,
  };
  const wire = { at: formatMoment(query.run.moment ?? now()), digest: query.digest };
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
