import { canonical, type Json } from '../base/json.js';
import { oneLine } from '../base/text.js';
import { specsOf } from '../cassette/blocks.js';
import { type Entry, systemHolder } from '../cassette/cassette.js';
import { REDACTED } from '../secrets/redactor.js';
import { parseMoment } from './clock.js';
import { failedResults } from './position.js';
import type { Digested, Query } from './query.js';
import { pairingFor } from './rebindings.js';
import type { Recorded } from './recorded.js';

// How a live request compares with one recording. Each test tries the cheap, unmasked comparison first.

/** Two texts around the first place where they differ. */
export function firstDifference(recorded: string, live: string): string {
  let at = 0;
  while (at < live.length && recorded[at] === live[at]) at++;
  const from = Math.max(0, at - 25);
  const around = (text: string): string =>
    text ? `"${from > 0 ? '…' : ''}${oneLine(text.slice(from), at - from + 40)}"` : 'none';
  return `recorded ${around(recorded)}, now ${around(live)}`;
}

/** Whether the system prompts are the same once masked. */
export function sameSystem(query: Query, entry: Entry, recorded: Recorded): boolean {
  const { system } = query.position;
  const { systemId } = entry.head.request ?? {};
  const text = systemHolder(entry)?.head.request?.system;
  if (system === (text ?? (systemId === undefined ? '' : undefined))) return true;
  if (systemId !== undefined && query.systemId === systemId) return true;
  const masked = recorded.maskedSystem(entry);
  if (query.maskedSystem === masked) return true;
  // A fixed date or time may have looked like the clock's on one side only.
  const { moment } = recorded.run(systemHolder(entry) ?? entry);
  return (
    moment !== undefined && /‹(date|time)›/.test(masked + query.maskedSystem) && query.maskedSystemAt(moment) === masked
  );
}

const LOST_SYSTEM = 'the cassette has lost its text (the exchange that held it was removed)';

function systemDifference(query: Query, entry: Entry, recorded: Recorded): string {
  const system = recorded.maskedSystem(entry);
  return system === undefined ? `it has changed, and ${LOST_SYSTEM}` : firstDifference(system, query.maskedSystem);
}

/** The names of the tools on offer, redacted if the recording's were. */
function toolsOf(query: Query, { head }: Entry): string[] {
  const names = query.call.reading?.conversation.tools ?? [];
  return head.request?.tools?.some((name) => name.includes(REDACTED)) ? names.map(query.redactor.text) : names;
}

const samePart = (query: Query, { head }: Entry, part: Digested): boolean =>
  query.has(part, head.request?.digests?.[part], () => parseMoment(head.wire?.clock ?? head.wire?.at));

/** Whether the tools on offer have the same names. */
export function sameToolNames(query: Query, entry: Entry): boolean {
  const live = toolsOf(query, entry);
  const recorded = entry.head.request?.tools ?? [];
  return (
    live.length === recorded.length &&
    (live.every((name, at) => name === recorded[at]) || live.every((name) => recorded.includes(name)))
  );
}

/** Whether either offers tools, and none is offered by both. */
export function toolsAreDisjoint(query: Query, entry: Entry): boolean {
  if (sameToolNames(query, entry)) return false;
  const live = toolsOf(query, entry);
  return !entry.head.request?.tools?.some((name) => live.includes(name));
}

/** Whether the tools on offer have the same names and definitions. */
export function sameTools(query: Query, entry: Entry): boolean {
  const digests = entry.head.request?.digests;
  return sameToolNames(query, entry) && (digests?.tools === undefined || samePart(query, entry, 'tools'));
}

function sharedWords(a: string, b: string): number {
  const [first, second] = [a, b].map((text) => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu))) as [
    Set<string>,
    Set<string>,
  ];
  return [...first].filter((word) => second.has(word)).length / (Math.max(first.size, second.size) || 1);
}

/** Why a recording must not answer a request that has its words, if there is a reason. */
export function whyNot(query: Query, entry: Entry, recorded: Recorded): string | undefined {
  const { request, marker } = entry.head;
  const api = query.call.dialect?.api;
  if (
    request?.api !== undefined &&
    request.api !== api &&
    (marker === undefined || query.position.marker === undefined || !api)
  ) {
    return `it was recorded in ${request.api}, and another API's recording is used only through a marker`;
  }
  const live = toolsOf(query, entry);
  const offered = request?.tools ?? [];
  const withdrawn = sameToolNames(query, entry) ? [] : offered.filter((name) => !live.includes(name));
  if (withdrawn.length === offered.length && !sameSystem(query, entry, recorded)) {
    const system = recorded.maskedSystem(entry);
    if (system === undefined) return `its system prompt differs, and ${LOST_SYSTEM}`;
    if (live.length + offered.length > 0 || sharedWords(system, query.maskedSystem) < 0.5) {
      const tools =
        live.length + offered.length > 0
          ? ` and tools (recorded [${offered.join(', ')}], now [${live.join(', ')}])`
          : '';
      return `it has another caller: the system prompt (${firstDifference(system, query.maskedSystem)})${tools}`;
    }
  }
  const called =
    withdrawn.length > 0 && specsOf(entry.exchange).find(({ tool }) => tool !== undefined && withdrawn.includes(tool));
  return called ? `its reply calls ${called.tool}, which this request does not offer` : undefined;
}

/** The parameters that differ, as "temperature 0 → 1". */
export function changedParams(query: Query, entry: Entry, recorded: Recorded): string[] {
  const before = entry.head.request?.params ?? {};
  const raw = query.call.reading?.conversation.params ?? {};
  if (JSON.stringify(raw) === JSON.stringify(before)) return [];
  const now = query.params;
  const show = (value: Json): string => canonical(value ?? undefined) || 'unset';
  return [...new Set([...Object.keys(before), ...Object.keys(now)])].flatMap((name) => {
    const [was, is] = [show(before[name]), show(now[name])];
    return was === is || recorded.mask(entry, was) === query.mask(is) || query.hasParameter(name, before[name])
      ? []
      : `${name} ${oneLine(query.redactor.text(was), 40)} → ${oneLine(is, 40)}`;
  });
}

function toolChanges(query: Query, entry: Entry): string {
  const live = toolsOf(query, entry);
  const before = entry.head.request?.tools ?? [];
  const changes = [
    ...live.filter((name) => !before.includes(name)).map((name) => `+${name}`),
    ...before.filter((name) => !live.includes(name)).map((name) => `-${name}`),
  ];
  return changes.join(', ') || 'a definition changed';
}

/** How a request has drifted from the recording that answers it. */
export function driftOf(query: Query, entry: Entry, recorded: Recorded): string[] {
  const { request } = entry.head;
  const conversation = query.call.reading?.conversation;
  if (!request || !conversation) return [];
  const drift: string[] = [];
  // Two APIs spell tools and parameters differently, so only the names of tools can be compared across them.
  const sameApi = request.api === query.call.dialect?.api;
  if (!sameSystem(query, entry, recorded)) drift.push(`system prompt: ${systemDifference(query, entry, recorded)}`);
  else if (sameApi && !samePart(query, entry, 'notes')) drift.push('system prompt: a later system message changed');
  if (!(sameApi ? sameTools : sameToolNames)(query, entry)) drift.push(`tools: ${toolChanges(query, entry)}`);
  if (
    request.model !== undefined &&
    request.model !== conversation.model &&
    recorded.mask(entry, request.model) !== query.mask(conversation.model)
  ) {
    drift.push(`model: ${request.model} → ${conversation.model}`);
  }
  const params = sameApi ? changedParams(query, entry, recorded) : [];
  if (params.length > 0) drift.push(`parameters: ${params.join(', ')}`);
  if (sameApi && conversation.messages.at(-1)?.role === 'model' && !samePart(query, entry, 'history'))
    drift.push("wording: the model's messages, which this request asks it to continue");
  if (query.position.results.length === 0) return drift;
  const moreErrors = failedResults(query.position) - (request.failed ?? 0);
  if (moreErrors !== 0) drift.push(`tool result: it is ${moreErrors > 0 ? 'now' : 'no longer'} an error`);
  const { unsure } = pairingFor(query, entry, recorded);
  if (unsure.length > 0)
    drift.push(
      `tool result: cannot tell which value now stands for ${oneLine(query.redactor.text(unsure.join(', ')), 120)}`,
    );
  return drift;
}
