import type { ServerResponse } from 'node:http';
import { MockllmError, messageOf, Refusal } from '../base/errors.js';
import { isContinued } from '../cassette/cassette.js';
import type { Fault, Step } from '../cassette/exchange.js';
import { toStep } from '../cassette/schema.js';
import type { Failure } from '../dialects/dialect.js';
import { describePlace } from '../journal/describe.js';
import type { Source } from '../journal/entry.js';
import type { Trace } from '../journal/trace.js';
import { type Call, readCall } from '../match/call.js';
import { explainMiss } from '../match/miss.js';
import type { Query } from '../match/query.js';
import type { Answer, Unanswered } from '../replay/answers.js';
import {
  applyFault,
  describeFault,
  FAULT_HEADER,
  parseFaultHeader,
  replacesTake,
  statusTake,
} from '../replay/faults.js';
import { dropConnection, play } from '../replay/player.js';
import { errorTake, refusalTake } from '../replay/render.js';
import type { Prepared } from '../replay/takes.js';
import { askedOf } from '../script/scripts.js';
import { keysOf } from '../secrets/credentials.js';
import type { Take } from '../wire/take.js';
import type { Session } from './session.js';

/** Why a request that calls itself JSON was not read as a conversation, if that is the cause. */
function unreadable({ headers, bytes, json }: Call): string | undefined {
  const broken = json === undefined && bytes.length > 0 && /^application\/json\b/.test(headers['content-type'] ?? '');
  return broken ? "The request's body is not valid JSON." : undefined;
}

/** Decides the answer to one request, and sends it. */
export class Responder {
  readonly #session: Session;
  readonly #trace: Trace;
  readonly #response: ServerResponse;

  constructor(session: Session, trace: Trace, response: ServerResponse) {
    this.#session = session;
    this.#trace = trace;
    this.#response = response;
  }

  /** Answers the request in the trace. `sent` is its body as the client encoded it. */
  respond(sent: Buffer): void {
    try {
      this.#respond(sent)?.catch((error) => this.fail(error));
    } catch (error) {
      this.fail(error);
    }
  }

  #respond(sent: Buffer): Promise<void> | undefined {
    const session = this.#session;
    const trace = this.#trace;
    const { recorder, settings } = session;
    const call = readCall(trace.incoming);
    const place = (): Query => {
      const query = session.query(call);
      trace.place(query);
      return query;
    };
    const record = (placed: () => Query): Promise<void> | undefined =>
      recorder?.record(call, sent, this.#response, trace, () => {
        const query = placed();
        if (!trace.source) session.decide(trace, 'recorded');
        return query;
      });
    if (recorder && !settings.missing) return record(place);

    const query = place();
    const declared = this.#declaredFailure(query);
    if (declared) return this.send('built-in', errorTake(call, declared));
    const found = session.answers.find(query);
    const answer = 'source' in found ? found : undefined;
    if (recorder && (!answer || answer.drift?.length || answer.source === 'built-in' || answer.source === 'fallback'))
      return record(() => query);
    const violations = settings.conformance === false ? [] : session.witnesses.violations(query, answer);
    const refusal = violations.find(({ tolerated }) => !tolerated)?.message;
    if (refusal) {
      trace.message = refusal;
      return this.send('refused', errorTake(call, { status: 400, message: refusal }));
    }
    if (violations.length > 0) trace.warnings = violations.map(({ message }) => message);
    if (!answer) return this.#miss(query, found as Unanswered);
    trace.answeredBy(answer);
    if (typeof answer.written !== 'function') return this.#serve(query, answer, answer.written);
    const write = answer.written;
    session.decide(trace, answer.source);
    return (async () => toStep(await write(askedOf(query))))().then(
      (step) => this.#serve(query, { ...answer, fault: step.fault }, step),
      (error) =>
        this.fail(
          new Refusal(400, `the reply function of ${answer.label ?? trace.marker} failed: ${messageOf(error)}`),
        ),
    );
  }

  /** What the options say the provider refuses: a rejected key, or an image shown to a blind model. */
  #declaredFailure({ call, position }: Query): Failure | undefined {
    const { rejectKey, blind } = this.#session.settings;
    if (rejectKey && keysOf(call).some((key) => rejectKey.includes(key)))
      return { status: 401, message: 'Incorrect API key provided.' };
    const model = call.reading?.conversation.model ?? '';
    return position.images > 0 && blind?.includes(model)
      ? { status: 400, message: `The model ${model} does not support image input.` }
      : undefined;
  }

  #miss(query: Query, { note, ...why }: Unanswered): undefined {
    const { library, recorded, folder, harness } = this.#session;
    const { cassette } = query.call;
    const cassettes = cassette === undefined ? library.cassettes : library.named(cassette);
    const broken = cassettes.flatMap(({ problem }) => (problem ? `Not loaded: ${problem}` : [])).slice(0, 3);
    const absent =
      cassette !== undefined && cassettes.length === 0
        ? `There is no cassette ${cassette}.yaml in ${folder}.`
        : undefined;
    const notes = [note, unreadable(query.call), absent, ...broken].filter((line) => line !== undefined);
    const miss = explainMiss(query, {
      ...why,
      recorded,
      entries: library.shelf(cassette).entries,
      folder,
      recordCommand: harness.recordCommand,
      notes,
    });
    this.#trace.miss = miss;
    this.#trace.message = miss.message;
    return this.send('miss', refusalTake(query.call, 400, miss.message));
  }

  #strikingFaults(query: Query, answer: Answer): Fault[] {
    const { scripts, attempts } = this.#session;
    const header = query.call.headers[FAULT_HEADER];
    const faults = scripts.faultsFor(this.#trace);
    if (answer.fault) faults.unshift(answer.fault);
    if (header) faults.push(parseFaultHeader(String(header)));
    // A status answers in place of the take, so the other faults wait for an attempt that has one.
    const replacing = faults.find((fault) => replacesTake(fault) && attempts.strikes(fault, query));
    return replacing ? [replacing] : faults.filter((fault) => !replacesTake(fault) && attempts.strikes(fault, query));
  }

  #prepare(query: Query, { entry, seed }: Answer, step?: Step): Prepared {
    const { takes, chains } = this.#session;
    if (!entry) return takes.ofStep(query, step ?? {}, seed);
    const continued = query.call.reading?.conversation.stored && isContinued(entry);
    return takes.ofEntry(query, entry, continued ? (id) => chains.idFor(query, id) : undefined);
  }

  #serve(query: Query, answer: Answer, step?: Step): undefined {
    const { answers, recorder, witnesses, settings, tally } = this.#session;
    const trace = this.#trace;
    const { call } = query;
    for (const entry of answer.uses ?? []) answers.used.add(entry);
    if (answer.entry) recorder?.served(answer.entry);
    const faults = this.#strikingFaults(query, answer);
    if (faults.length > 0) trace.faults = faults.map(describeFault);
    const replacing = faults.find(replacesTake);
    if (replacing) return this.send(answer.source, statusTake(call, replacing));

    const prepared = this.#prepare(query, answer, step);
    answer.commit?.();
    trace.converted = prepared.converted;
    trace.rebindings = prepared.rebindings;
    const take = faults.reduce((faulted, fault) => applyFault(faulted, call, fault), prepared.take);
    if (call.dialect?.signs) witnesses.remember(query, prepared.reply());
    this.send(answer.source, take);
    if (call.reading?.conversation.stored) this.#store(query, prepared, take);
    if (settings.strict)
      for (const warning of this.#session.warningsOf(trace, call.json))
        tally.note('warnings', `${describePlace(trace.outline())}: ${warning}`);
  }

  /** Notes a reply that a later request may continue by its id. `take` is what is being sent of it. */
  #store(query: Query, prepared: Prepared, take: Take): void {
    const { chains, witnesses } = this.#session;
    const trace = this.#trace;
    const reply = prepared.reply();
    chains.remember(query, prepared.recordedId ? { ...reply, id: prepared.recordedId } : reply, reply.id);
    witnesses.store(query, reply.id, take);
    this.#response.once('close', () => {
      if (trace.state === 'aborted') witnesses.forget(trace.cassette, reply.id);
    });
  }

  /** Sends a take, once the journal has it. */
  send(source: Source, take: Take): undefined {
    const { journal, gates, pacing } = this.#session;
    const trace = this.#trace;
    journal.attach(trace, take);
    this.#session.decide(trace, source);
    if (this.#response.destroyed) trace.end('aborted');
    else play(take, this.#response, pacing, trace, trace.start, gates.holdsFor(trace, take, trace.dialect));
  }

  /** Answers with the cause of a failure. Anything but a refusal of this one request also fails the run. */
  fail(error: unknown): void {
    const trace = this.#trace;
    const status = error instanceof Refusal ? error.status : error instanceof MockllmError ? 400 : 500;
    const cause =
      error instanceof MockllmError ? error.message : `an internal error, please report it: ${(error as Error).stack}`;
    trace.message = trace.redactor().text(cause);
    if (!(error instanceof Refusal) || this.#response.headersSent) this.#session.tally.note('problems', trace.message);
    if (!this.#response.headersSent)
      this.send('refused', refusalTake(trace.incoming, status, `mockllm: ${trace.message}`));
    else {
      dropConnection(this.#response);
      trace.end('dropped');
    }
  }
}
