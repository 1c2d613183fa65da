import type { Answer, Unanswered } from '../answer/answers.js';
import { describeFault } from '../answer/faults.js';
import { errorTake, refusalTake } from '../answer/render.js';
import { replyContextOf } from '../answer/scripts.js';
import { MockllmError, messageOf, Refusal } from '../base/errors.js';
import type { Step } from '../cassette/exchange.js';
import { toStep } from '../cassette/schema.js';
import { describePlace } from '../journal/describe.js';
import type { Source } from '../journal/entry.js';
import type { Trace } from '../journal/trace.js';
import { AUDIO } from '../match/compare.js';
import { type Difference, withOutcome } from '../match/differences.js';
import { explainFailingDrift, explainMiss } from '../match/miss.js';
import type { Failure } from '../protocols/dialect.js';
import type { Capturer } from '../record/recorder.js';
import { type Call, type Incoming, readCall } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { keysOf } from '../secrets/credentials.js';
import type { Output } from '../transport/output.js';
import { rebased } from '../transport/rebase.js';
import type { Take } from '../wire/take.js';
import type { Session } from './session.js';

/** Why a request that calls itself JSON was not read as a conversation, if that is the cause. */
function unreadable({ headers, bytes, json }: Call): string | undefined {
  const broken = json === undefined && bytes.length > 0 && /^application\/json\b/.test(headers['content-type'] ?? '');
  return broken ? "The request's body is not valid JSON." : undefined;
}

/** Whether faults pass a request by: a socket's handshake, or an aside in an API that has replies to strike. */
export const isSpared = ({ socket }: Incoming): boolean =>
  socket !== undefined && (socket.api === undefined) === (socket.line === undefined);

/** The differences that an answer is served in spite of. */
export const driftOf = (answer?: Answer): Difference[] =>
  withOutcome(answer?.hit?.comparison.differences ?? [], 'drift', 'fails');

/** Whether `--missing` records a request, given what would answer it. */
export const needsRecording = (answer?: Answer): boolean =>
  !answer || driftOf(answer).length > 0 || answer.source === 'built-in' || answer.source === 'fallback';

/** Whether a request carries a key that the options say the provider rejects. */
export const hasRejectedKey = ({ settings: { rejectKey } }: Session, request: Incoming): boolean =>
  rejectKey !== undefined && keysOf(request).some((key) => rejectKey.includes(key));

/** Decides the answer to one request, and sends it. */
export class Responder {
  readonly #session: Session;
  readonly #trace: Trace;
  readonly #output: Output;
  readonly #capturer?: Capturer;

  constructor(session: Session, trace: Trace, output: Output, capturer?: Capturer) {
    this.#capturer = capturer;
    this.#session = session;
    this.#trace = trace;
    this.#output = output;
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
    const trace = this.#trace;
    const { settings, journal, store, answers, preparer, recorder, settler } = this.#session;
    const call = readCall(trace.incoming);
    const place = (): LiveRequest => {
      const live = store.read(call);
      trace.place(live);
      return live;
    };
    const record = (placed: () => LiveRequest): Promise<void> | undefined =>
      recorder?.record(
        call,
        sent,
        this.#output,
        trace,
        () => {
          const live = placed();
          if (!trace.source) journal.decide(trace, 'recorded');
          return live;
        },
        this.#capturer,
      );
    const shared = recorder && !this.#capturer && settings.sharedReply?.(trace, this.#output.connection.localPort);
    if (shared)
      return shared.then((take) => {
        if (!take) return record(place);
        place();
        return this.send('recording', take);
      });
    if (recorder && !settings.missing) return record(place);

    const live = place();
    const declared = this.#declaredFailure(live);
    if (declared) return this.send('built-in', errorTake(call, declared));
    const found = answers.find(live);
    const answer = 'source' in found ? found : undefined;
    // A socket decides for itself when to record.
    if (recorder && !call.socket && needsRecording(answer)) return record(() => live);
    const violations = settings.conformance === false ? [] : preparer.servedReplies.violations(live, answer);
    const refusal = violations.find(({ tolerated }) => !tolerated)?.message;
    if (refusal) {
      trace.message = refusal;
      return this.send('refused', errorTake(call, { status: 400, message: refusal }));
    }
    if (violations.length > 0) trace.warnings = violations.map(({ message }) => message);
    if (!answer) return this.#miss(live, found as Unanswered);
    const unsettled = answer.hit && settler?.note(live, answer.hit);
    const drift = unsettled ? withOutcome(unsettled, 'drift', 'fails') : driftOf(answer);
    // An aside on a socket leaves it to the next reply to report a change of settings.
    const isAside = call.socket?.line !== undefined && call.reading !== undefined;
    trace.answeredBy(answer, isAside ? drift.filter(({ part }) => part === AUDIO) : drift);
    if (trace.failingDrift)
      trace.message = explainFailingDrift(
        live,
        { set: store.set, folder: store.folder, commandFor: settings.commandFor },
        answer.entry,
      );
    if (typeof answer.written !== 'function') return this.#serve(live, answer, answer.written);
    const write = answer.written;
    journal.decide(trace, answer.source);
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
    const { blind } = this.#session.settings;
    if (hasRejectedKey(this.#session, call)) return { status: 401, message: 'Incorrect API key provided.' };
    const model = call.reading?.conversation.model ?? '';
    return position.images > 0 && blind?.includes(model)
      ? { status: 400, message: `The model ${model} does not support image input.` }
      : undefined;
  }

  #miss(live: LiveRequest, { note, ...why }: Unanswered): undefined {
    const { set: cassetteSet, stored, folder, settling } = this.#session.store;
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
      set: cassetteSet,
      folder,
      settling,
      commandFor: this.#session.settings.commandFor,
      notes,
    });
    this.#trace.miss = miss;
    this.#trace.message = miss.message;
    return this.send('miss', refusalTake(live.call, 400, miss.message));
  }

  #serve(live: LiveRequest, answer: Answer, step?: Step): undefined {
    const { settings, journal, answers, preparer, recorder } = this.#session;
    const trace = this.#trace;
    for (const entry of answer.uses ?? []) recorder?.served(entry);
    const { take, faults, converted, rebindings, storedAs } = preparer.prepare(
      live,
      answer,
      step,
      isSpared(live.call) ? [] : answers.scripts.faultsFor(trace),
    );
    if (faults.length > 0) trace.faults = faults.map(describeFault);
    trace.converted = converted;
    trace.rebindings = rebindings;
    this.send(answer.source, take);
    if (storedAs !== undefined)
      this.#output.once(
        'close',
        () => trace.state === 'aborted' && preparer.servedReplies.forget(trace.cassette, storedAs),
      );
    for (const warning of settings.strict ? journal.warningsOf(trace, live.call.json) : [])
      journal.tally.note('warnings', `${describePlace(trace.outline())}: ${warning}`);
  }

  /** Sends a take, once the journal has it. */
  send(source: Source, take: Take): undefined {
    const { journal, gates, player } = this.#session;
    const trace = this.#trace;
    journal.attach(trace, take);
    journal.decide(trace, source);
    const wire = trace.dialect || trace.incoming.mcp || trace.incoming.socket ? undefined : trace.entry?.document.wire;
    if (this.#output.closed) trace.end('aborted');
    else
      player.play(
        take,
        wire ? rebased(this.#output, trace.incoming, wire) : this.#output,
        trace,
        gates.holdsFor(trace, take, trace.dialect),
      );
  }

  /** Answers with the cause of a failure. Anything but a refusal of this one request also fails the run. */
  fail(error: unknown): void {
    const trace = this.#trace;
    const status = error instanceof Refusal ? error.status : error instanceof MockllmError ? 400 : 500;
    const cause =
      error instanceof MockllmError ? error.message : `an internal error, please report it: ${(error as Error).stack}`;
    const { journal } = this.#session;
    trace.message = journal.secrets.redactor.text(cause);
    if (!(error instanceof Refusal) || this.#output.started) journal.problem(trace.message);
    if (!this.#output.started) this.send('refused', refusalTake(trace.incoming, status, `mockllm: ${trace.message}`));
    else {
      this.#output.drop();
      trace.end('dropped');
    }
  }
}
