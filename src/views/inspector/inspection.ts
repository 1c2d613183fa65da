import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers/promises';
import { VERSION } from '../../base/version.js';
import type { Trace } from '../../journal/trace.js';
import type { CassetteSet } from '../../match/cassette-set.js';
import { baseUrlVariables } from '../../protocols/environment.js';
import { wavOf } from '../audio.js';
import { Catalogue } from './catalogue.js';
import { audioSent } from './delivery.js';
import { exchangeDetail } from './exchange.js';
import type { Inspected } from './inspected.js';
import type { CassetteRow, ExchangeDetail, RecordingDetail, Resources, Row, RunOverview, Update } from './model.js';
import type { RunEnding } from './outcome.js';
import { audioOf, recordingDetail, searchWords } from './recording.js';
import { rowOf } from './rows.js';
import { Scrubber } from './scrubber.js';
import { testCassettesIn } from './test-cassettes.js';

/** One update holds this many rows, and takes about this long, so that paced streams are not held up. */
const MOST_ROWS = 500;
const MOST_MS = 20;

/** Answers the page's questions about a session. It listens to nothing, so it costs nothing until it is asked. */
export class Inspection {
  readonly #session: Inspected;
  readonly #id = crypto.randomUUID().slice(0, 8);
  readonly #isSaved?: RunEnding['isSaved'];
  #seen?: { cassetteSet: CassetteSet; saved: string };
  #edition = 0;
  #catalogue?: Catalogue;

  /** `isSaved` is known once the run is over. */
  constructor(session: Inspected, isSaved?: RunEnding['isSaved']) {
    this.#session = session;
    this.#isSaved = isSaved;
  }

  /** The run as it is now. Cassettes that have changed since the last call will be read again. */
  run(): RunOverview {
    const { settings, player, store, journal } = this.#session;
    const [{ pacing }, { folder, set: cassetteSet }] = [player, store];
    const traces = journal.traces();
    const savers = traces.filter((trace) => trace.savedIn);
    const tests = testCassettesIn(traces, store);
    const saved = `${savers.length} ${savers.at(-1)?.id} ${tests.files.length}`;
    if (this.#seen?.cassetteSet !== cassetteSet || this.#seen.saved !== saved) {
      this.#seen = { cassetteSet, saved };
      this.#edition++;
      this.#catalogue = undefined;
    }
    const scrub = this.#scrubber();
    const { counts, problems } = journal.tally.summary(cassetteSet.problems);
    const failed = traces.filter(({ source }) => source === 'miss' || source === 'refused');
    return {
      id: this.#id,
      version: VERSION,
      mode: settings.record ? 'record' : 'replay',
      speed: Number.isFinite(pacing.speed) ? pacing.speed : null,
      folder: scrub.text(folder),
      variables: baseUrlVariables('', {}),
      oldest: traces[0]?.id ?? null,
      edition: `${this.#id} ${this.#edition}`,
      unused: store.unused().length + tests.unused.length,
      forgotten: (counts.miss ?? 0) + (counts.refused ?? 0) - failed.length,
      problems: problems.map(scrub.text),
    };
  }

  row(trace: Trace): Row {
    return rowOf(trace, this.#session.journal, this.#scrubber(), this.#isSaved?.(trace) ?? true);
  }

  /** The exchanges among `open`, which the page last saw unfinished, and then those after the id `after`. */
  update(after: number, open: number[]): Update {
    const { journal } = this.#session;
    const run = this.run();
    const deadline = performance.now() + MOST_MS;
    const rows = open.flatMap((id) => journal.get(id) ?? []).map((trace) => this.row(trace));
    const fresh = journal.traces({ after });
    let taken = 0;
    for (const trace of fresh) {
      rows.push(this.row(trace));
      if (++taken >= MOST_ROWS || performance.now() > deadline) break;
    }
    return { run, rows, more: taken < fresh.length };
  }

  exchange(id: number): ExchangeDetail | undefined {
    const trace = this.#session.journal.get(id);
    if (!trace) return undefined;
    const isPending = Boolean(this.#session.settings.staged) && !this.#isSaved;
    return exchangeDetail(
      this.#session,
      trace,
      { row: this.row(trace), isPending },
      this.#currentCatalogue(),
      this.#scrubber(),
    );
  }

  cassettes(): CassetteRow[] {
    return this.#currentCatalogue().rows(this.#scrubber());
  }

  unused(): number[] {
    const { journal, store } = this.#session;
    const entries = [...store.unused(), ...testCassettesIn(journal.traces(), store).unused];
    return entries.flatMap((entry) => this.#currentCatalogue().idOf(entry) ?? []);
  }

  recording(id: number): RecordingDetail | undefined {
    const entry = this.#currentCatalogue().entries().get(id);
    return entry && recordingDetail(entry, this.#scrubber());
  }

  /** What the model said aloud in an exchange of the journal, or of the cassettes. */
  audio(of: 'exchanges' | 'recordings', id: number): { wav: string } | undefined {
    const trace = of === 'exchanges' ? this.#session.journal.get(id) : undefined;
    const entry = of === 'recordings' ? this.#currentCatalogue().entries().get(id) : undefined;
    const audio = entry ? audioOf(entry) : trace?.take && audioSent(trace.take, trace.dialect?.api, trace.framesSent);
    return audio && { wav: wavOf(audio).toString('base64') };
  }

  /** Each exchange's id, and the words by which a search finds it. */
  *searchWords(): Generator<[id: number, words: string]> {
    const scrub = this.#scrubber();
    for (const [id, entry] of this.#currentCatalogue().entries()) yield [id, searchWords(entry, scrub)];
  }

  /** All of those. That reads every cassette in full, so it pauses for the server's other work. */
  async words(): Promise<Resources['words']> {
    const all: Resources['words'] = {};
    let deadline = performance.now() + MOST_MS;
    for (const [id, words] of this.searchWords()) {
      all[id] = words;
      if (performance.now() > deadline) deadline = await setImmediate().then(() => performance.now() + MOST_MS);
    }
    return all;
  }

  #scrubber(): Scrubber {
    const { journal } = this.#session;
    journal.searchBodies();
    return new Scrubber(journal.secrets.redactor);
  }

  #currentCatalogue(): Catalogue {
    const { journal, store } = this.#session;
    this.#catalogue ??= new Catalogue(this.#session, testCassettesIn(journal.traces(), store).files);
    return this.#catalogue;
  }
}
