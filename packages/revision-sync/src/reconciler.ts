import { setTimeout as delay } from 'node:timers/promises';
import type { Client, Replica } from '@ovnkeeper/ovsdb';
import { PlanWriter, type ApplyOptions } from './write/apply.js';
import { Brake, type BrakeState } from './planning/brake.js';
import { Braking, type Made } from './planning/braking.js';
import { FileFormatError } from './files/file-format.js';
import { allowingRetraction } from './planning/filter.js';
import type { InventoryView } from './observe/inventory.js';
import { LiveInventory } from './observe/live-inventory.js';
import type { TouchListener } from './observe/touched.js';
import { askAround } from './observe/partial-inventory.js';
import { PartialReader } from './observe/partial-reader.js';
import type { JournalContents } from './files/journal.js';
import type { Model, Observed, RevisionStore, UnitKey } from './model.js';
import { InFlightHolds } from './planning/in-flight-holds.js';
import type { Plan, Report, UnitPlan, UnitResult } from './plan.js';
import {
  LARGEST_READ_BY_KEY,
  Planner,
  type Planned,
  type PlanOptions,
  type Scope,
} from './planning/planner.js';
import { StampsAhead } from './planning/stamps-ahead.js';
import { certainlyRight, isQuietRebuild } from './write/rebuild.js';
import { Rounds } from './write/rounds.js';
import { Undo, type UndoOptions, type UndoResult } from './undo/undo.js';

export interface ReconcilerOptions {
  client: Client;
  /** It monitors at least `monitoredColumns(model, client.schema)`. */
  replica: Replica;
  model: Model;
  revisions: RevisionStore;
  /** How long the source's own writer may take to follow a commit. 0 turns all waiting off. Default 60 s. */
  graceMs?: number | undefined;
  /** The most rows in one transaction. Default 500. */
  batchSize?: number | undefined;
  /**
   * Unexplained deletions count together over `windowMs`, and their net loss over 144 times that.
   * Default ten minutes, and so a day. With 0, each plan's are counted alone.
   */
  brake?: { windowMs?: number | undefined } | undefined;
}

export interface RepairOptions extends ApplyOptions {
  /** Stay until deferred units can be written, instead of reporting them as deferred. */
  wait?: boolean | undefined;
  /** Hears of each pause, with the longest wait that is left. */
  onWait?: ((units: number, waitMs: number) => void) | undefined;
  /** @internal The caller keeps no view of `observe`, so a replica that was opened on demand may be closed again. */
  mayCloseReplica?: boolean | undefined;
}

interface MergedPass {
  units: Set<UnitKey>;
  jobs: Set<string>;
  report: Promise<Report>;
}

const BATCH_SIZE = 500;
const BRAKE_WINDOW_MS = 600_000;
const NOTHING_OWED: RevisionStore = { pending: async () => [], settle: async () => {} };

/** Keeps the model's rows equal to the source. */
export class Reconciler {
  readonly #options: Omit<ReconcilerOptions, 'replica'>;
  readonly #holds: InFlightHolds;
  readonly #ahead: StampsAhead;
  readonly #brake: Brake;
  readonly #braking: Braking;
  readonly #inventory: LiveInventory;
  /** Only until the replica is opened. */
  readonly #partial: PartialReader | undefined;
  readonly #made = new WeakMap<Plan, Made>();
  /** The rows that a repair has inserted so far, by the plan of its present round. */
  readonly #inserted = new WeakMap<Plan, Set<string>>();
  readonly #interrupted = new WeakSet<Report>();
  #lastPass: Promise<unknown> = Promise.resolve();
  #nextPass: MergedPass | undefined;

  /**
   * Without `revisions`, the source keeps no record of owed work. If `replica` is a function, plans by key fetch
   * just the rows that they need, and it is called once something needs the whole database.
   */
  constructor(
    options: Omit<ReconcilerOptions, 'revisions' | 'replica'> & {
      replica: Replica | (() => Promise<Replica>);
      revisions?: RevisionStore | undefined;
    },
  ) {
    this.#options = { ...options, revisions: options.revisions ?? NOTHING_OWED };
    this.#holds = new InFlightHolds(options.graceMs ?? 60_000);
    this.#ahead = new StampsAhead(this.#holds.aheadMs);
    this.#brake = new Brake(options.brake?.windowMs ?? BRAKE_WINDOW_MS, this.#ahead);
    this.#inventory = new LiveInventory(options.model, options.replica);
    this.#braking = new Braking(this.#brake, this.#ahead, {
      compare: (units, signal) => this.plan(units, { signal }),
      suspects: () => this.#suspects(),
      count: () => this.#inventory.hold(({ ownedRows, memberships }) => ({ ownedRows, memberships })),
    });
    if (!this.#inventory.replica) this.#partial = new PartialReader(options.client, options.model);
  }

  /** A view that follows the replica, so it may be kept. Two look-ups agree only if nothing is awaited between them. */
  observe(): Promise<Observed> {
    return this.#inventory.hold(() => this.#inventory.view);
  }

  /**
   * As `use(await observe())`, but it opens no replica for a few rows. So `use` may run several times, must write
   * nothing, and must not keep `observed`. Without `anew`, it may see the rows of the last plan.
   * @internal
   */
  async examine<Result>(
    use: (observed: Observed) => Result | Promise<Result>,
    options?: { anew?: boolean },
  ): Promise<Result> {
    const read = await this.#reader()?.read(use, { last: options?.anew ? 'ignored' : 'kept' });
    return read ? read.result : use(await this.observe());
  }

  #reader(): PartialReader | undefined {
    return this.#inventory.replica ? undefined : this.#partial;
  }

  /**
   * Hears of the units whose rows anyone has changed, by the next plan or `observe`. Returns how to stop listening.
   * @internal
   */
  onTouched(listener: TouchListener): () => void {
    this.#inventory.touchListeners.add(listener);
    return () => this.#inventory.touchListeners.delete(listener);
  }

  /**
   * Every unit that has rows.
   * @internal
   */
  census(): Promise<UnitKey[]> {
    return this.#inventory.hold((inventory) => [...inventory.units()]);
  }

  /** The units that the source says are owed work. */
  async pending(): Promise<UnitKey[]> {
    // The read grows with the source, so no plan waits for it.
    return this.#options.revisions.pending(await this.observe());
  }

  /** Reads the database, then the source, and writes nothing. */
  plan(scope: Scope, options: PlanOptions = {}): Promise<Plan> {
    return this.#plan(scope, options, undefined);
  }

  async #plan(scope: Scope, options: PlanOptions, inserted: ReadonlySet<string> | undefined): Promise<Plan> {
    // In this order, a resource made between the two reads looks missing, never stale.
    const memory = { holds: this.#holds, ahead: this.#ahead, inserted };
    const { signal } = options;
    const make = async (inventory: InventoryView): Promise<Planned> => {
      const origin = this.#origin(inventory);
      const planned = await new Planner(this.#options.model, inventory, memory, options).plan(scope);
      planned.plan.origin = origin;
      return planned;
    };
    const isLong = scope === 'all' || scope.length > LARGEST_READ_BY_KEY;
    const partial = isLong ? undefined : await this.#planPartially(scope, make, signal);
    if (!partial) await this.#options.client.barrier({ signal });
    const planned = partial ?? (await (isLong ? this.#inventory.lend(make) : this.#inventory.hold(make)));
    this.#brake.learn(planned);
    this.#made.set(planned.plan, {
      ...planned,
      options,
      isWhole: scope === 'all',
      isPartial: partial !== undefined,
    });
    return planned.plan;
  }

  async #planPartially(
    units: readonly UnitKey[],
    make: (inventory: InventoryView) => Promise<Planned>,
    signal: AbortSignal | undefined,
  ): Promise<Planned | undefined> {
    const prepare = (inventory: InventoryView): void => {
      this.#origin(inventory);
      for (const unit of units) askAround(inventory, unit);
    };
    const reader = this.#reader();
    reader?.turnTo(units);
    return (await reader?.read(make, { last: 'reread', prepare, signal }))?.result;
  }

  /** Writes a plan of this reconciler's, once. A unit whose rows have changed meanwhile is a conflict. */
  async apply(plan: Plan, options: ApplyOptions = {}): Promise<Report> {
    if (options.journal && !this.#inventory.replica) await this.observe();
    const { work, tally } = await this.#braking.admit(this.#workOf(plan), options);
    if (!this.#made.delete(plan)) throw spentPlan();

    const { client, revisions, batchSize = BATCH_SIZE } = this.#options;
    const { replica } = this.#inventory;
    const writer = new PlanWriter({ client, replica }, work, this.#presentOrigin() ?? plan.origin, options);
    try {
      await writer.run(batchSize);
    } finally {
      this.#partial?.outdate();
      if (tally) tally.count = writer.countUnexplained();
    }
    const inserted = this.#inserted.get(plan);
    if (inserted) writer.addInsertedTo(inserted);
    const settled = options.leavesOwed ? [] : writer.workToSettle();
    if (settled.length > 0) {
      await revisions.settle(settled.flatMap((work) => work.revisions));
      options.onSettled?.(settled.map((work) => work.plan.unit));
    }
    const report = { units: writer.results() };
    if (writer.hasLostReply) this.#interrupted.add(report);
    return report;
  }

  /** Applies a plan, then plans its units again and applies that, until nothing is left or it gives up. */
  async repair(plan: Plan, options: RepairOptions = {}): Promise<Report> {
    const planOptions = { ...this.#workOf(plan).options, onProgress: undefined };
    const rounds = new Rounds(options.wait ? (this.#options.graceMs ?? 60_000) : undefined);
    const inserted = new Set<string>();
    const { model } = this.#options;
    // The server sends every inserted row back to a replica. At worst the database is downloaded once more.
    const mayClose = options.mayCloseReplica && !options.journal && this.#partial;
    if (mayClose && (await isQuietRebuild(plan, model, this.#workOf(plan).version)))
      await this.#inventory.closeReplica();
    for (let next = plan; ;) {
      const { version } = this.#workOf(next);
      this.#inserted.set(next, inserted);
      const report = await this.apply(next, options);
      rounds.add(report);
      planOptions.filter &&= allowingRetraction(planOptions.filter, report);
      const again = rounds.next();
      if (!again) return rounds.report();
      // A server that crashed may have lost earlier batches too.
      const certain = this.#interrupted.has(report)
        ? new Set()
        : await certainlyRight(report, model, version);
      const units = again.units.filter((unit) => !certain.has(unit));
      if (units.length === 0 && report.units.length === certain.size) return rounds.report();
      if (again.pauseMs > 0) {
        options.onWait?.(again.units.length, again.longestWaitMs);
        await delay(again.pauseMs, undefined, { signal: options.signal });
      }
      next = await this.#plan(units, planOptions, inserted);
    }
  }

  get brake(): BrakeState {
    return this.#brake.state;
  }

  /** Whether the unit's rows were newer than the source when it was last compared. */
  isAhead(unit: UnitKey): boolean {
    return this.#ahead.has(unit);
  }

  /** Compares some of the units that the brake remembers again, so that it lets go once they are mended. */
  checkBrake(signal?: AbortSignal): Promise<BrakeState> {
    return this.#braking.recheck(signal);
  }

  /** Compares the revision store's suspects, unless that was begun within `maxAgeMs`, so that the brake knows an old copy. */
  survey(maxAgeMs?: number): Promise<void> {
    return this.#braking.survey(maxAgeMs);
  }

  #suspects(): Promise<UnitKey[]> {
    const find = async (observed: Observed): Promise<UnitKey[]> =>
      (await this.#options.revisions.suspects?.(observed)) ?? [];
    return this.#reader() ? this.examine(find) : find(this.#inventory.view);
  }

  /** Forgets the deletions that were made or refused, and the units that were ahead. */
  releaseBrake(): void {
    this.#brake.release();
    this.#ahead.forgetBefore(Infinity);
  }

  /** Throws the `MassDeletionError` that `apply` would, for a caller that has other things to write first. */
  async refuseMassDeletion(plan: Plan): Promise<void> {
    await this.#braking.refuse(this.#workOf(plan));
  }

  /** The units' plans as `apply` would carry them out. It throws what `apply` would, and writes nothing. */
  protected async rehearse(plan: Plan, options: ApplyOptions): Promise<UnitPlan[]> {
    if (options.allowMassDeletion) return plan.units;
    return (await this.#braking.rehearse(this.#workOf(plan), options)).map((work) => work.plan);
  }

  /**
   * Plans and repairs the units, and those that they affect or need.
   * Calls by key with no option but `job` are merged: all that arrive during one pass share the next.
   */
  async reconcile(scope: Scope, options?: PlanOptions & RepairOptions): Promise<Report> {
    if (scope === 'all' || (options && Object.keys(options).join() !== 'job'))
      return this.repair(await this.plan(scope, { follow: true, ...options }), options);

    const pass = (this.#nextPass ??= this.#queuePass());
    for (const unit of scope) pass.units.add(unit);
    if (options?.job !== undefined) pass.jobs.add(options.job);
    const own = new Set(scope);
    const concernsCaller = ({ unit }: UnitResult): boolean => own.has(unit) || !pass.units.has(unit);
    return { units: (await pass.report).units.filter(concernsCaller) };
  }

  /** Reverses a journal, newest first. The replica must monitor every table and column. The source is left alone. */
  async undo({ units }: JournalContents, options: UndoOptions = {}): Promise<UndoResult[]> {
    const { client, batchSize = BATCH_SIZE } = this.#options;
    if (!this.#inventory.replica) await this.observe();
    const replica = this.#inventory.replica as Replica;
    await client.barrier({ signal: options.signal });
    const origin = this.#presentOrigin();
    // A server's journal goes on after its database has been made anew.
    const isOurs = (unit: (typeof units)[number]): boolean => !origin || (unit.origin ?? origin) === origin;
    const others = units.filter((unit) => !isOurs(unit)).reverse();
    if (others.length > 0 && !units.some((unit) => unit.origin === origin))
      throw new FileFormatError(
        'the journal was recorded on another database, or this one has been made anew since',
      );
    const results = await this.#inventory.hold(() =>
      new Undo(replica, () => this.#inventory.refresh(), batchSize, options).run(units.filter(isOurs)),
    );
    const reason = 'it was recorded on another database, or before this one was made anew';
    return [...results, ...others.map(({ unit }) => ({ unit, outcome: 'skipped' as const, reason }))];
  }

  /** What tells this database from others: the UUID of the model's one-row table. */
  #origin(observed: Pick<Observed, 'all'>): string | undefined {
    const table = this.#originTable();
    return table && [...observed.all(table)][0]?.row._uuid;
  }

  #presentOrigin(): string | undefined {
    const table = this.#originTable();
    return table && this.#inventory.replica?.rows(table)[0]?._uuid;
  }

  #originTable(): string | undefined {
    const { client, model } = this.#options;
    return Object.keys(model.tables).find((name) => client.schema.tables.get(name)?.maxRows === 1);
  }

  #queuePass(): MergedPass {
    const units = new Set<UnitKey>();
    const jobs = new Set<string>();
    const report = this.#lastPass.then(async () => {
      this.#nextPass = undefined;
      const job = jobs.size > 0 ? [...jobs].join(', ') : undefined;
      return this.repair(await this.plan([...units], { follow: true }), { job });
    });
    this.#lastPass = report.catch(() => {});
    return { units, jobs, report };
  }

  #workOf(plan: Plan): Made {
    const made = this.#made.get(plan);
    if (!made) throw spentPlan();
    return made;
  }
}

function spentPlan(): Error {
  return new Error('this plan was made by another reconciler, or has been applied: plan again');
}
