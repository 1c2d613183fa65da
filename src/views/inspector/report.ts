import { MB } from '../../base/limits.js';
import type { Summary } from '../../journal/entry.js';
import type { Inspected } from './inspected.js';
import { Inspection } from './inspection.js';
import type { Resources } from './model.js';
import { outcomeOf, type RunEnding } from './outcome.js';
import { Packer } from './packer.js';
import { rankOf } from './verdict.js';

/** A report lists everything, and holds the details of as many as fit these limits. */
const EXCHANGES = { count: 1000, characters: 8 * MB };
const RECORDINGS = { count: 500, characters: 3 * MB };
const AUDIO = { count: 1000, characters: 8 * MB };
const SEARCH_CHARACTERS = 3 * MB;

function wordsThatFit(inspection: Inspection): Resources['words'] {
  const kept: Resources['words'] = {};
  let room = SEARCH_CHARACTERS;
  for (const [id, words] of inspection.searchWords()) {
    room -= words.length;
    if (room < 0) break;
    kept[id] = words;
  }
  return kept;
}

/** A run as one self-contained HTML file. Where details must be left out, those of what went wrong are kept. */
export function renderReport(session: Inspected, ended?: RunEnding & { summary: Summary }): string {
  const inspection = new Inspection(session, ended?.isSaved ?? (() => true));
  const packer = new Packer();
  const run = inspection.run();
  const rows = session.journal.traces().map((trace) => inspection.row(trace));
  const cassettes = inspection.cassettes();
  const unused = inspection.unused();
  const gravestFirst = rows.toSorted((a, b) => rankOf(a) - rankOf(b)).map(({ id }) => id);
  const linked: number[] = [];
  const spoken: ['exchanges' | 'recordings', number][] = [];
  for (const id of packer.within(EXCHANGES, gravestFirst)) {
    const detail = inspection.exchange(id);
    if (detail?.recording !== undefined) linked.push(detail.recording);
    if (detail?.delivery?.audio) spoken.push(['exchanges', id]);
    packer.add(`exchanges/${id}`, detail);
  }
  const all = cassettes.flatMap((cassette) => cassette.exchanges.map(({ id }) => id));
  const wanted = [...new Set([...linked, ...unused, ...all])];
  for (const id of packer.within(RECORDINGS, wanted)) {
    const detail = inspection.recording(id);
    if (detail?.delivery?.audio) spoken.push(['recordings', id]);
    packer.add(`recordings/${id}`, detail);
  }
  for (const [of, id] of packer.within(AUDIO, spoken)) packer.add(`${of}/${id}/audio`, inspection.audio(of, id));
  packer.add('update', { run, rows, more: false });
  packer.add('cassettes', cassettes);
  packer.add('unused', unused);
  packer.add('words', wordsThatFit(inspection));
  if (ended) packer.add('outcome', outcomeOf(ended, ended.summary, session.journal.secrets.redactor.text));
  return packer.html;
}

/** The report of a run that has nothing to show but why. */
export function renderFailure(headline: string, cause: string): string {
  const packer = new Packer();
  packer.add('outcome', { passed: false, headline, details: [cause] });
  return packer.html;
}
