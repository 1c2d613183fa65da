import type { ServerResponse } from 'node:http';
import type { Answer, Unanswered } from '../answer/answers.js';
import {
  applyFault,
  describeFault,
  FAULT_HEADER,
  parseFaultHeader,
  replacesTake,
  statusTake,
} from '../answer/faults.js';
import { errorTake, refusalTake } from '../answer/render.js';
import { replyContextOf } from '../answer/scripts.js';
import type { Prepared } from '../answer/take-renderer.js';
import { MockllmError, messageOf, Refusal } from '../base/errors.js';
import { isContinued } from '../cassette/cassette.js';
import type { Fault, Step } from '../cassette/exchange.js';
import { toStep } from '../cassette/schema.js';
import { describePlace } from '../journal/describe.js';
import type { Source } from '../journal/entry.js';
import type { Trace } from '../journal/trace.js';
import { explainMiss } from '../match/miss.js';
import type { Failure } from '../protocols/dialect.js';
import { type Call, readCall } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { keysOf } from '../secrets/credentials.js';
import { dropConnection, play } from '../transport/player.js';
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
    const place = (): LiveRequest => {
      const live = session.query(call);
      trace.place(live);
      return live;
    };
    const record = (placed: () => LiveRequest): Promise<void> | undefined =>
      recorder?.record(call, sent, this.#response, trace, () => {
        const live = placed();
        if (!trace.source) session.decide(trace, 'recorded');
        return live;
      });
    if (recorder && !settings.missing) return record(place);

    const live = place();
    const declared = this.#declaredFailure(live);
    if (declared) return this.send('built-in', errorTake(call, declared));
    const found = session.answers.find(live);
    const answer = 'source' in found ? found : undefined;
    if (recorder && (!answer || answer.drift?.length || answer.source === 'built-in' || answer.source === 'fallback'))
      return record(() => live);
    const violations = settings.conformance === false ? [] : session.servedReplies.violations(live, answer);
    const refusal = violations.find(({ tolerated }) => !tolerated)?.message;
    if (refusal) {
      trace.message = refusal;
      return this.send('refused', errorTake(call, { status: 400, message: refusal }));
    }
    if (violations.length > 0) trace.warnings = violations.map(({ message }) => message);
    if (!answer) return this.#miss(live, found as Unanswered);
    trace.answeredBy(answer);
    if (typeof answer.written !== 'function') return this.#serve(live, answer, answer.written);
    const write = answer.written;
    session.decide(trace, answer.source);
    return (async () => toStep(await write(replyContextOf(live))))().then(
      (step) => this.#serve(live, { ...answer, fault: step.fault }, step),
      (error) =>
        this.fail(
          new Refusal(400, `the reply function of ${answer.label ?? trace.marker} failed: ${messageOf(error)}`),
        ),
    );
  }

  /** What the options say the provider refuses: a rejected key, or an image shown to a blind model. */
  #declaredFailure({ call, position }: LiveRequest): Failure | undefined {
    const { rejectKey, blind } = this.#session.settings;
    if (rejectKey && keysOf(call).some((key) => rejectKey.includes(key)))
      return { status: 401, message: 'Incorrect API key provided.' };
    const model = call.reading?.conversation.model ?? '';
    return position.images > 0 && blind?.includes(model)
      ? { status: 400, message: `The model ${model} does not support image input.` }
      : undefined;
  }

  #miss(live: LiveRequest, { note, ...why }: Unanswered): undefined {
    const { cassetteSet, stored, folder, harness } = this.#session;
    const { cassette } = live.call;
    const cassettes = cassette === undefined ? cassetteSet.cassettes : cassetteSet.named(cassette);
    const broken = cassettes.flatMap(({ problem }) => (problem ? `Not loaded: ${problem}` : [])).slice(0, 3);
    const absent =
      cassette !== undefined && cassettes.length === 0
        ? `There is no cassette ${cassette}.yaml in ${folder}.`
        : undefined;
    const notes = [note, unreadable(live.call), absent, ...broken].filter((line) => line !== undefined);
    const miss = explainMiss(live, {
      ...why,
      stored,
      entries: cassetteSet.recordings(cassette).entries,
      folder,
      recordCommand: harness.recordCommand,
      notes,
    });
    this.#trace.miss = miss;
    this.#trace.message = miss.message;
    return this.send('miss', refusalTake(live.call, 400, miss.message));
  }

  #strikingFaults(live: LiveRequest, answer: Answer): Fault[] {
    const { scripts, attempts } = this.#session;
    const header = live.call.headers[FAULT_HEADER];
    const faults = scripts.faultsFor(this.#trace);
    if (answer.fault) faults.unshift(answer.fault);
    if (header) faults.push(parseFaultHeader(String(header)));
    // A status answers in place of the take, so the other faults wait for an attempt that has one.
    const replacing = faults.find((fault) => replacesTake(fault) && attempts.strikes(fault, live));
    return replacing ? [replacing] : faults.filter((fault) => !replacesTake(fault) && attempts.strikes(fault, live));
  }

  #prepare(live: LiveRequest, { entry, seed }: Answer, step?: Step): Prepared {
    const { renderer, chains } = this.#session;
    if (!entry) return renderer.ofStep(live, step ?? {}, seed);
    const continued = live.call.reading?.conversation.stored && isContinued(entry);
    return renderer.ofEntry(live, entry, continued ? (id) => chains.idFor(live, id) : undefined);
  }

  #serve(live: LiveRequest, answer: Answer, step?: Step): undefined {
    const { answers, recorder, servedReplies, settings, tally } = this.#session;
    const trace = this.#trace;
    const { call } = live;
    for (const entry of answer.uses ?? []) answers.used.add(entry);
    if (answer.entry) recorder?.served(answer.entry);
    const faults = this.#strikingFaults(live, answer);
    if (faults.length > 0) trace.faults = faults.map(describeFault);
    const replacing = faults.find(replacesTake);
    if (replacing) return this.send(answer.source, statusTake(call, replacing));

    const prepared = this.#prepare(live, answer, step);
    answer.commit?.();
    trace.converted = prepared.converted;
    trace.rebindings = prepared.rebindings;
    const take = faults.reduce((faulted, fault) => applyFault(faulted, call, fault), prepared.take);
    if (call.dialect?.signs) servedReplies.remember(live, prepared.reply());
    this.send(answer.source, take);
    if (call.reading?.conversation.stored) this.#store(live, prepared, take);
    if (settings.strict)
      for (const warning of this.#session.warningsOf(trace, call.json))
        tally.note('warnings', `${describePlace(trace.outline())}: ${warning}`);
  }

  /** Notes a reply that a later request may continue by its id. `take` is what is being sent of it. */
  #store(live: LiveRequest, prepared: Prepared, take: Take): void {
    const { chains, servedReplies } = this.#session;
    const trace = this.#trace;
    const reply = prepared.reply();
    chains.remember(live, prepared.recordedId ? { ...reply, id: prepared.recordedId } : reply, reply.id);
    servedReplies.store(live, reply.id, take);
    this.#response.once('close', () => {
      if (trace.state === 'aborted') servedReplies.forget(trace.cassette, reply.id);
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
