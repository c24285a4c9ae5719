import { setTimeout as delay } from 'node:timers/promises';
import type { Client, Replica } from '@ovnkeeper/ovsdb';
import { PlanWriter, type ApplyOptions } from './write/apply.js';
import { refuseMassDeletion } from './planning/brake.js';
import { getOrAdd } from './observe/multi-map.js';
import { FileFormatError } from './files/file-format.js';
import { allowingRetraction } from './planning/filter.js';
import { Inventory, type RowUpdates } from './observe/inventory.js';
import type { JournalContents } from './files/journal.js';
import type { Model, Observed, RevisionStore, UnitKey } from './model.js';
import { InFlightHolds } from './planning/in-flight-holds.js';
import type { Plan, Report, UnitResult } from './plan.js';
import {
  LARGEST_READ_BY_KEY,
  Planner,
  type Planned,
  type PlanOptions,
  type Scope,
} from './planning/planner.js';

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
}

export interface RepairOptions extends ApplyOptions {
  /** Stay until deferred units can be written, instead of reporting them as deferred. */
  wait?: boolean | undefined;
  /** Hears of each pause, with the longest wait that is left. */
  onWait?: ((units: number, waitMs: number) => void) | undefined;
}

interface Made extends Omit<Planned, 'plan'> {
  options: PlanOptions;
}

interface MergedPass {
  units: Set<UnitKey>;
  report: Promise<Report>;
}

const BATCH_SIZE = 500;
const NOTHING_OWED: RevisionStore = { pending: async () => [], settle: async () => {} };

/** Keeps the model's rows equal to the source. */
export class Reconciler {
  readonly #options: ReconcilerOptions;
  readonly #holds: InFlightHolds;
  readonly #made = new WeakMap<Plan, Made>();
  #inventory: Inventory | undefined;
  /** What the replica has heard since the inventory was last brought up to date. */
  #updates: RowUpdates = new Map();
  #planning: Promise<unknown> = Promise.resolve();
  #lastPass: Promise<unknown> = Promise.resolve();
  #nextPass: MergedPass | undefined;

  /** Without `revisions`, the source keeps no record of owed work. */
  constructor(options: Omit<ReconcilerOptions, 'revisions'> & { revisions?: RevisionStore | undefined }) {
    this.#options = { ...options, revisions: options.revisions ?? NOTHING_OWED };
    this.#holds = new InFlightHolds(options.graceMs ?? 60_000);
    options.replica.onUpdate((changes) => {
      for (const { kind, table, row } of this.#inventory ? changes : []) {
        if (!(table in options.model.tables)) continue;
        const rows = getOrAdd(this.#updates, table, () => new Map());
        const isUnknown = !this.#inventory?.rows(table).has(row._uuid);
        if (kind === 'delete' && isUnknown) rows.delete(row._uuid);
        else rows.set(row._uuid, kind === 'delete' ? undefined : row);
      }
    });
  }

  /** The rows as the replica has them now. The view is good until the caller next awaits. */
  observe(): Promise<Observed> {
    return this.#withStillInventory((inventory) => inventory);
  }

  /** The units that the source says are owed work. */
  pending(): Promise<UnitKey[]> {
    return this.#withStillInventory((inventory) => this.#options.revisions.pending(inventory));
  }

  /** Reads the database, then the source, and writes nothing. */
  async plan(scope: Scope, options: PlanOptions = {}): Promise<Plan> {
    // In this order, a resource made between the two reads looks missing, never stale.
    await this.#options.client.barrier({ signal: options.signal });
    const { plan, ...made } = await this.#withStillInventory((inventory) =>
      new Planner(this.#options.model, inventory, this.#holds, options).plan(scope),
    );
    this.#made.set(plan, { ...made, options });
    return plan;
  }

  /** Writes a plan of this reconciler's, once. A unit whose rows have changed meanwhile is a conflict. */
  async apply(plan: Plan, options: ApplyOptions = {}): Promise<Report> {
    const { work } = this.#workOf(plan);
    if (!options.allowMassDeletion) refuseMassDeletion(plan);
    this.#made.delete(plan);

    const { replica, revisions, batchSize = BATCH_SIZE } = this.#options;
    const writer = new PlanWriter(replica, work, this.#origin(), options);
    await writer.run(batchSize);
    const settled = writer.revisionsToSettle();
    if (settled.length > 0) await revisions.settle(settled);
    return { units: writer.results() };
  }

  /** Applies a plan, then plans its units again and applies that, until nothing is left or it gives up. */
  async repair(plan: Plan, options: RepairOptions = {}): Promise<Report> {
    const planOptions = { ...this.#workOf(plan).options, onProgress: undefined };
    const rounds = new Rounds(options.wait ? (this.#options.graceMs ?? 60_000) : undefined);
    for (let next = plan; ;) {
      const { version } = this.#workOf(next);
      const report = await this.apply(next, options);
      rounds.add(report);
      planOptions.filter &&= allowingRetraction(planOptions.filter, report);
      const again = rounds.next();
      if (!again) return rounds.report();
      const certain = await this.#certainlyRight(report, version);
      const units = again.units.filter((unit) => !certain.has(unit));
      if (units.length === 0 && report.units.length === certain.size) return rounds.report();
      if (again.pauseMs > 0) {
        options.onWait?.(again.units.length, again.longestWaitMs);
        await delay(again.pauseMs, undefined, { signal: options.signal });
      }
      next = await this.plan(units, planOptions);
    }
  }

  /**
   * Inserts are read back because their resource may have gone meanwhile. After a rebuild that costs as much
   * as the plan did, so it is spared if the source has not changed at all.
   */
  async #certainlyRight({ units }: Report, version: string | undefined): Promise<Set<UnitKey>> {
    const onlyAdded = units.filter(
      ({ outcome, changes }) =>
        outcome === 'applied' && changes.every(({ kind }) => kind === 'insert' || kind === 'link'),
    );
    const isWorthAsking = version !== undefined && onlyAdded.length > LARGEST_READ_BY_KEY;
    const isUnchanged = isWorthAsking && (await this.#options.model.version?.()) === version;
    return new Set(isUnchanged ? onlyAdded.map(({ unit }) => unit) : []);
  }

  /**
   * Plans and repairs the units, and those that they affect or need.
   * Calls by key without options are merged: all that arrive during one pass share the next.
   */
  async reconcile(scope: Scope, options?: PlanOptions & RepairOptions): Promise<Report> {
    if (scope === 'all' || options)
      return this.repair(await this.plan(scope, { follow: true, ...options }), options);

    const pass = (this.#nextPass ??= this.#queuePass());
    for (const unit of scope) pass.units.add(unit);
    const own = new Set(scope);
    const concernsCaller = ({ unit }: UnitResult): boolean => own.has(unit) || !pass.units.has(unit);
    return { units: (await pass.report).units.filter(concernsCaller) };
  }

  /** Reverses a journal, newest first. The replica must monitor every table and column. The source is left alone. */
  async undo({ units }: JournalContents, options: UndoOptions = {}): Promise<UndoResult[]> {
    const { client, replica, batchSize = BATCH_SIZE } = this.#options;
    await client.barrier({ signal: options.signal });
    const origin = this.#origin();
    if (origin && units.some((unit) => (unit.origin ?? origin) !== origin))
      throw new FileFormatError(
        'the journal was recorded on another database, or this one has been made anew since',
      );
    return this.#withStillInventory(() =>
      new Undo(replica, () => this.#currentInventory(), batchSize).run(units, options),
    );
  }

  /** What tells this database from others: the UUID of the model's one-row table. */
  #origin(): string | undefined {
    const { client, replica, model } = this.#options;
    const table = Object.keys(model.tables).find((name) => client.schema.tables.get(name)?.maxRows === 1);
    return table && replica.rows(table)[0]?._uuid;
  }

  #queuePass(): MergedPass {
    const units = new Set<UnitKey>();
    const report = this.#lastPass.then(() => {
      this.#nextPass = undefined;
      return this.reconcile([...units], {});
    });
    this.#lastPass = report.catch(() => {});
    return { units, report };
  }

  #workOf(plan: Plan): Made {
    const made = this.#made.get(plan);
    if (!made) throw new Error('this plan was made by another reconciler, or has been applied: plan again');
    return made;
  }

  /** One user at a time, so that the inventory never moves under a plan that awaits the source. */
  #withStillInventory<Result>(use: (inventory: Inventory) => Result | Promise<Result>): Promise<Result> {
    const result = this.#planning.then(() => use(this.#currentInventory()));
    this.#planning = result.catch(() => {});
    return result;
  }

  #currentInventory(): Inventory {
    const { client, replica, model } = this.#options;
    if (this.#inventory?.schema === client.schema) this.#inventory.update(this.#updates);
    else
      this.#inventory = new Inventory(model, client.schema, (table) =>
        replica.has(table) ? replica.rows(table) : [],
      );
    this.#updates = new Map();
    return this.#inventory;
  }
}
