import { canonical, type Json } from '../base/json.js';
import { oneLine } from '../base/text.js';
import { specsOf } from '../cassette/blocks.js';
import { type Entry, systemHolder } from '../cassette/cassette.js';
import { parseMoment } from '../request/clock.js';
import type { Digested, LiveRequest } from '../request/live-request.js';
import { failedResults } from '../request/position.js';
import { REDACTED } from '../secrets/redactor.js';
import { pairingFor } from './rebindings.js';
import type { StoredRequests } from './stored-requests.js';

// How a live request compares with one recording. Each test tries the cheap, unmasked comparison first.

/** Two texts around the first place where they differ. */
export function firstDifference(recorded: string, current: string): string {
  let at = 0;
  while (at < current.length && recorded[at] === current[at]) at++;
  const from = Math.max(0, at - 25);
  const around = (text: string): string =>
    text ? `"${from > 0 ? '…' : ''}${oneLine(text.slice(from), at - from + 40)}"` : 'none';
  return `recorded ${around(recorded)}, now ${around(current)}`;
}

/** Whether the system prompts are the same once masked. */
export function sameSystem(live: LiveRequest, entry: Entry, stored: StoredRequests): boolean {
  const { system } = live.position;
  const { systemId } = entry.head.request ?? {};
  const text = systemHolder(entry)?.head.request?.system;
  if (system === (text ?? (systemId === undefined ? '' : undefined))) return true;
  if (systemId !== undefined && live.systemId === systemId) return true;
  const masked = stored.maskedSystem(entry);
  if (live.maskedSystem === masked) return true;
  // A fixed date or time may have looked like the clock's on one side only.
  const { moment } = stored.run(systemHolder(entry) ?? entry);
  return (
    moment !== undefined && /‹(date|time)›/.test(masked + live.maskedSystem) && live.maskedSystemAt(moment) === masked
  );
}

const LOST_SYSTEM = 'the cassette has lost its text (the exchange that held it was removed)';

function systemDifference(live: LiveRequest, entry: Entry, stored: StoredRequests): string {
  const system = stored.maskedSystem(entry);
  return system === undefined ? `it has changed, and ${LOST_SYSTEM}` : firstDifference(system, live.maskedSystem);
}

/** The names of the tools on offer, redacted if the recording's were. */
function toolsOf(live: LiveRequest, { head }: Entry): string[] {
  const names = live.call.reading?.conversation.tools ?? [];
  return head.request?.tools?.some((name) => name.includes(REDACTED)) ? names.map(live.redactor.text) : names;
}

const samePart = (live: LiveRequest, { head }: Entry, part: Digested): boolean =>
  live.has(part, head.request?.digests?.[part], () => parseMoment(head.wire?.clock ?? head.wire?.at));

/** Whether the tools on offer have the same names. */
export function sameToolNames(live: LiveRequest, entry: Entry): boolean {
  const current = toolsOf(live, entry);
  const recorded = entry.head.request?.tools ?? [];
  return (
    current.length === recorded.length &&
    (current.every((name, at) => name === recorded[at]) || current.every((name) => recorded.includes(name)))
  );
}

/** Whether either offers tools, and none is offered by both. */
export function toolsAreDisjoint(live: LiveRequest, entry: Entry): boolean {
  if (sameToolNames(live, entry)) return false;
  const current = toolsOf(live, entry);
  return !entry.head.request?.tools?.some((name) => current.includes(name));
}

/** Whether the tools on offer have the same names and definitions. */
export function sameTools(live: LiveRequest, entry: Entry): boolean {
  const digests = entry.head.request?.digests;
  return sameToolNames(live, entry) && (digests?.tools === undefined || samePart(live, entry, 'tools'));
}

function sharedWords(a: string, b: string): number {
  const [first, second] = [a, b].map((text) => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu))) as [
    Set<string>,
    Set<string>,
  ];
  return [...first].filter((word) => second.has(word)).length / (Math.max(first.size, second.size) || 1);
}

/** Why a recording must not answer a request that has its words, if there is a reason. */
export function whyNot(live: LiveRequest, entry: Entry, stored: StoredRequests): string | undefined {
  const { request, marker } = entry.head;
  const api = live.call.dialect?.api;
  if (
    request?.api !== undefined &&
    request.api !== api &&
    (marker === undefined || live.position.marker === undefined || !api)
  ) {
    return `it was recorded in ${request.api}, and another API's recording is used only through a marker`;
  }
  const current = toolsOf(live, entry);
  const offered = request?.tools ?? [];
  const withdrawn = sameToolNames(live, entry) ? [] : offered.filter((name) => !current.includes(name));
  if (withdrawn.length === offered.length && !sameSystem(live, entry, stored)) {
    const system = stored.maskedSystem(entry);
    if (system === undefined) return `its system prompt differs, and ${LOST_SYSTEM}`;
    if (current.length + offered.length > 0 || sharedWords(system, live.maskedSystem) < 0.5) {
      const tools =
        current.length + offered.length > 0
          ? ` and tools (recorded [${offered.join(', ')}], now [${current.join(', ')}])`
          : '';
      return `it has another caller: the system prompt (${firstDifference(system, live.maskedSystem)})${tools}`;
    }
  }
  const called =
    withdrawn.length > 0 && specsOf(entry.exchange).find(({ tool }) => tool !== undefined && withdrawn.includes(tool));
  return called ? `its reply calls ${called.tool}, which this request does not offer` : undefined;
}

/** The parameters that differ, as "temperature 0 → 1". */
export function changedParams(live: LiveRequest, entry: Entry, stored: StoredRequests): string[] {
  const before = entry.head.request?.params ?? {};
  const raw = live.call.reading?.conversation.params ?? {};
  if (JSON.stringify(raw) === JSON.stringify(before)) return [];
  const now = live.params;
  const show = (value: Json): string => canonical(value ?? undefined) || 'unset';
  return [...new Set([...Object.keys(before), ...Object.keys(now)])].flatMap((name) => {
    const [was, is] = [show(before[name]), show(now[name])];
    return was === is || stored.mask(entry, was) === live.mask(is) || live.hasParameter(name, before[name])
      ? []
      : `${name} ${oneLine(live.redactor.text(was), 40)} → ${oneLine(is, 40)}`;
  });
}

function toolChanges(live: LiveRequest, entry: Entry): string {
  const current = toolsOf(live, entry);
  const before = entry.head.request?.tools ?? [];
  const changes = [
    ...current.filter((name) => !before.includes(name)).map((name) => `+${name}`),
    ...before.filter((name) => !current.includes(name)).map((name) => `-${name}`),
  ];
  return changes.join(', ') || 'a definition changed';
}

/** How a request has drifted from the recording that answers it. */
export function driftOf(live: LiveRequest, entry: Entry, stored: StoredRequests): string[] {
  const { request } = entry.head;
  const conversation = live.call.reading?.conversation;
  if (!request || !conversation) return [];
  const drift: string[] = [];
  // Two APIs spell tools and parameters differently, so only the names of tools can be compared across them.
  const sameApi = request.api === live.call.dialect?.api;
  if (!sameSystem(live, entry, stored)) drift.push(`system prompt: ${systemDifference(live, entry, stored)}`);
  else if (sameApi && !samePart(live, entry, 'notes')) drift.push('system prompt: a later system message changed');
  if (!(sameApi ? sameTools : sameToolNames)(live, entry)) drift.push(`tools: ${toolChanges(live, entry)}`);
  if (
    request.model !== undefined &&
    request.model !== conversation.model &&
    stored.mask(entry, request.model) !== live.mask(conversation.model)
  ) {
    drift.push(`model: ${request.model} → ${conversation.model}`);
  }
  const params = sameApi ? changedParams(live, entry, stored) : [];
  if (params.length > 0) drift.push(`parameters: ${params.join(', ')}`);
  if (sameApi && conversation.messages.at(-1)?.role === 'model' && !samePart(live, entry, 'history'))
    drift.push("wording: the model's messages, which this request asks it to continue");
  if (live.position.results.length === 0) return drift;
  const moreErrors = failedResults(live.position) - (request.failed ?? 0);
  if (moreErrors !== 0) drift.push(`tool result: it is ${moreErrors > 0 ? 'now' : 'no longer'} an error`);
  const { unsure } = pairingFor(live, entry, stored);
  if (unsure.length > 0)
    drift.push(
      `tool result: cannot tell which value now stands for ${oneLine(live.redactor.text(unsure.join(', ')), 120)}`,
    );
  return drift;
}
