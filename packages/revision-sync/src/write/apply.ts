// Writes a plan, batch by batch, and settles the revisions of the units that came out right.
import {
  ConflictError,
  ConstraintError,
  OutcomeUnknownError,
  RefusedError,
  SchemaError,
  type Client,
  type Replica,
  type Transaction,
  type ClientTransaction,
} from '@ovnkeeper/ovsdb';
import { batchesOf, type Job } from './batches.js';
import { writeEdits } from './edits.js';
import { GuardWriter } from './guards.js';
import type { Conclude, Journal } from '../files/journal.js';
import type { UnitKey } from '../model.js';
import type { Outcome, UnitResult } from '../plan.js';
import { recordBatch } from './recording.js';
import { References } from './references.js';
import type { BrakeOptions } from '../planning/braking.js';
import { countLosses, editsOf, type Edit, type Step, type UnitWork } from '../planning/step.js';

export interface ApplyOptions extends BrakeOptions {
  /** Records each batch before it is sent. The replica must then monitor every table and column. */
  journal?: Journal | undefined;
  /** A lock that each transaction asserts. */
  lock?: string | undefined;
  /** Names the job in each transaction's comment, which the server logs. */
  job?: string | undefined;
  /** Stops between batches. */
  signal?: AbortSignal | undefined;
  /** Hears how many rows have been dealt with. */
  onProgress?: ((done: number, total: number) => void) | undefined;
  /** @internal Settles no revision: another job has more to do for it. */
  leavesOwed?: boolean | undefined;
  /** Hears of the units whose owed revisions were settled. */
  onSettled?: ((units: UnitKey[]) => void) | undefined;
}

interface Setback {
  outcome: Exclude<Outcome, 'applied'>;
  reason: string;
  waitMs?: number;
}

/** Some jobs' edits as operations. Unlike their guards, these do not depend on how earlier batches fared. */
interface Encoded {
  jobs: readonly Job[];
  steps: Step[];
  edits: Edit[];
  operations: Transaction;
}

export class PlanWriter {
  readonly #client: Client;
  /** Only a journal needs it. */
  readonly #replica: Replica | undefined;
  readonly #work: readonly UnitWork[];
  readonly #origin: string | undefined;
  readonly #options: ApplyOptions;
  readonly #guards: GuardWriter;
  readonly #references: References | undefined;
  readonly #written = new Set<Step>();
  readonly #setbacks = new Map<UnitKey, Setback>();
  /** After a lost reply nothing that the plan saw can be trusted. */
  #lost: Setback | undefined;
  #ahead: Encoded | undefined;

  constructor(
    { client, replica }: { client: Client; replica: Replica | undefined },
    work: readonly UnitWork[],
    origin: string | undefined,
    options: ApplyOptions,
  ) {
    this.#origin = origin;
    this.#client = client;
    this.#replica = replica;
    this.#work = work;
    this.#options = options;
    this.#guards = new GuardWriter(client.schema, work);
    this.#references = options.journal && replica && new References(replica);
    for (const { plan } of work) {
      const { unit, blocked, waitMs } = plan;
      if (blocked !== undefined) this.#setbacks.set(unit, { outcome: 'blocked', reason: blocked });
      else if (waitMs)
        this.#setbacks.set(unit, { outcome: 'deferred', reason: 'a change may be in flight', waitMs });
    }
  }

  async run(batchSize: number): Promise<void> {
    const total = this.#work.reduce((sum, { steps, lateSteps }) => sum + steps.length + lateSteps.length, 0);
    let done = 0;
    try {
      for (const [batch, next] of withNext(batchesOf(this.#work, batchSize))) {
        this.#options.signal?.throwIfAborted();
        await this.#write(batch, next);
        for (const { steps } of batch) done += steps.length;
        this.#options.onProgress?.(done, total);
      }
    } finally {
      this.#references?.close();
    }
  }

  get hasLostReply(): boolean {
    return this.#lost !== undefined;
  }

  results(): UnitResult[] {
    return this.#work.flatMap(({ plan: { unit, name, changes } }) => {
      const setback = this.#setbacks.get(unit);
      if (!setback && changes.length === 0) return [];
      const result: UnitResult = { unit, changes, outcome: 'applied' };
      if (name) result.name = name;
      return Object.assign(result, setback);
    });
  }

  /** A revision is the only memory that work is owed, so it stays until all that it affects is right. */
  workToSettle(): UnitWork[] {
    return this.#work.filter(
      ({ plan, related, revisions }) =>
        revisions.length > 0 &&
        !this.#setbacks.has(plan.unit) &&
        !related.some((unit) => this.#setbacks.has(unit)),
    );
  }

  /** How many unexplained deletions were made, or may have been. */
  countUnexplained(): number {
    const isSent = (step: Step): boolean => this.#lost !== undefined || this.#written.has(step);
    return this.#work
      .filter(({ unexplained }) => unexplained > 0)
      .reduce((sum, { steps, lateSteps }) => sum + countLosses([...steps, ...lateSteps].filter(isSent)), 0);
  }

  addInsertedTo(uuids: Set<string>): void {
    for (const { action, uuid } of this.#written) if (action === 'insert') uuids.add(uuid);
  }

  async #write(batch: readonly Job[], next?: readonly Job[]): Promise<void> {
    const jobs = this.#runnable(batch);
    if (jobs.length === 0) return;
    const setback = await this.#commit(jobs.length === batch.length ? batch : jobs, next);
    if (!setback) return;
    if (jobs.length === 1 || this.#lost) {
      for (const { unit } of jobs) this.#setbacks.set(unit, setback);
      return;
    }
    // Halving finds the unit at fault, and lets the others through.
    const middle = Math.ceil(jobs.length / 2);
    await this.#write(jobs.slice(0, middle));
    await this.#write(jobs.slice(middle));
  }

  #runnable(batch: readonly Job[]): Job[] {
    const coming = new Set<Step>();
    return batch.filter((job) => {
      if (this.#setbacks.has(job.unit)) return false;
      const setback = this.#lost ?? this.#unmetNeed(job, coming);
      if (setback) this.#setbacks.set(job.unit, setback);
      else for (const step of job.steps) coming.add(step);
      return !setback;
    });
  }

  #unmetNeed({ unit, steps }: Job, coming: ReadonlySet<Step>): Setback | undefined {
    for (const step of steps) {
      const unmet = step.needs.find(
        (each) => each.unit !== unit && !this.#written.has(each) && !coming.has(each),
      );
      if (!unmet) continue;
      const cause = this.#setbacks.get(unmet.unit) ?? { outcome: 'conflict' };
      const outcome = cause.outcome === 'failed' ? 'blocked' : cause.outcome;
      return { ...cause, outcome, reason: `it depends on ${unmet.unit}, which is not right yet` };
    }
    return undefined;
  }

  async #commit(jobs: readonly Job[], next: readonly Job[] | undefined): Promise<Setback | undefined> {
    const client = this.#client;
    const { journal, lock, job } = this.#options;
    const references = this.#references;
    let encoded: Encoded;
    let conclude: Conclude | undefined;
    try {
      encoded = this.#ahead?.jobs === jobs ? this.#ahead : this.#encode(jobs);
      const { steps, edits, operations } = encoded;
      const transaction = client.transaction() as ClientTransaction;
      if (lock !== undefined) transaction.assertLock(lock);
      const [anchors, guards] = [jobs.flatMap((job) => job.anchors), steps.flatMap((step) => step.guards)];
      this.#guards.write(transaction, anchors, guards, edits);
      transaction.append(operations);
      if (job !== undefined) transaction.comment(job);
      if (references && this.#replica)
        conclude = await journal?.record(recordBatch(jobs, this.#replica, references), this.#origin);
      await transaction.commit({ onSent: next && (() => this.#encodeAhead(next)) });
    } catch (error) {
      if (error instanceof RefusedError) await conclude?.('refused');
      return this.#setbackFor(error);
    }
    this.#guards.committed(encoded.edits);
    for (const step of encoded.steps) this.#written.add(step);
    await conclude?.('committed');
    return undefined;
  }

  #encode(jobs: readonly Job[]): Encoded {
    const client = this.#client;
    const steps = jobs.flatMap((job) => job.steps);
    const edits = editsOf(steps);
    const operations = client.transaction();
    writeEdits(operations, client.schema, edits);
    return { jobs, steps, edits, operations };
  }

  /** While the server works on one batch, so that it need not wait for the next. */
  #encodeAhead(jobs: readonly Job[]): void {
    try {
      this.#ahead = this.#encode(jobs);
    } catch {
      // It fails again in its turn, and is dealt with then.
    }
  }

  #setbackFor(error: unknown): Setback {
    if (error instanceof OutcomeUnknownError)
      return (this.#lost = { outcome: 'conflict', reason: error.message });
    if (
      error instanceof ConflictError ||
      (error instanceof ConstraintError && error.constraint !== 'value')
    ) {
      return { outcome: 'conflict', reason: error.message };
    }
    const isBadValue =
      error instanceof ConstraintError || (error instanceof RefusedError && error.code === 'syntax error');
    if (isBadValue || error instanceof SchemaError) return { outcome: 'failed', reason: error.message };
    // A lost lock, or a server that lets us write nothing, is no fault of one unit.
    throw error;
  }
}

function* withNext<Item>(items: Iterator<Item>): Generator<[Item, Item | undefined]> {
  for (let present = items.next(); !present.done;) {
    const next = items.next();
    yield [present.value, next.done ? undefined : next.value];
    present = next;
  }
}
