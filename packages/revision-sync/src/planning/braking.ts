// Finds out what the brake needs to know beyond one plan, and holds each plan to its verdict.
import type { Inventory } from '../observe/inventory.js';
import type { UnitKey } from '../model.js';
import { MassDeletionError, type Brake, type BrakeState, type Tally } from './brake.js';
import type { Planned, PlanOptions } from './planner.js';
import type { StampsAhead } from './stamps-ahead.js';
import type { UnitWork } from './step.js';

export interface BrakeOptions {
  /** Release the brake: go ahead even if the plan deletes much that the source does not account for. */
  allowMassDeletion?: boolean | undefined;
  /** If the brake refuses deletions, report their units as blocked and write the others, instead of throwing. */
  skipRefused?: boolean | undefined;
  /** @internal The caller compares each unit as it changes on either side, so the brake knows an old copy without a new survey. */
  followsChanges?: boolean | undefined;
}

/** A plan, and how it was made. */
export interface Made extends Planned {
  options: PlanOptions;
  isWhole: boolean;
  /** It counted only the rows that it fetched. */
  isPartial: boolean;
}

export interface Evidence {
  /** Plans the units, from which the brake learns. */
  compare(units: UnitKey[], signal?: AbortSignal): Promise<unknown>;
  /** The units that may be ahead of the source. */
  suspects(): Promise<UnitKey[]>;
  /** Of the whole database. */
  count(): Promise<Pick<Inventory, 'ownedRows' | 'memberships'>>;
}

const MOST_RECHECKED = 200;
const SURVEY_LIFE_MS = 5000;

export class Braking {
  readonly #brake: Brake;
  readonly #ahead: StampsAhead;
  readonly #evidence: Evidence;
  #survey: { at: number; done: Promise<void> } | undefined;

  constructor(brake: Brake, ahead: StampsAhead, evidence: Evidence) {
    this.#brake = brake;
    this.#ahead = ahead;
    this.#evidence = evidence;
  }

  /** The work that may be written, with its deletions counted. It throws the brake's refusal, unless `skipRefused`. */
  async admit(made: Made, options: BrakeOptions): Promise<{ work: UnitWork[]; tally?: Tally }> {
    if (options.allowMassDeletion) return { work: made.work };
    await this.#judge(made, options);
    // Nothing may be awaited between finding no objection and counting the plan.
    while (!options.skipRefused && this.#objection(made)) await this.refuse(made);
    return { work: this.#heldBack(made), tally: this.#brake.count(made) };
  }

  /** The same, counting nothing. */
  async rehearse(made: Made, options: BrakeOptions): Promise<UnitWork[]> {
    await this.#judge(made, options);
    return this.#heldBack(made);
  }

  async refuse(made: Made): Promise<void> {
    await this.#countRows(made);
    if (!this.#objection(made)) return;
    // What is remembered of other units may be out of date.
    if (!this.#brake.grounds(MOST_RECHECKED).every(made.covers)) await this.recheck(made.options.signal);
    const error = this.#objection(made);
    if (!error) return;
    this.#brake.hold(made, error);
    throw error;
  }

  async recheck(signal?: AbortSignal): Promise<BrakeState> {
    const units = this.#brake.grounds(MOST_RECHECKED);
    if (units.length > 0) await this.#evidence.compare(units, signal);
    return this.#brake.state;
  }

  survey(maxAgeMs = SURVEY_LIFE_MS): Promise<void> {
    const at = performance.now();
    if (this.#survey && at - this.#survey.at < maxAgeMs) return this.#survey.done;
    const survey = { at, done: this.#compareSuspects() };
    survey.done.catch(() => this.#survey === survey && (this.#survey = undefined));
    return (this.#survey = survey).done;
  }

  async #compareSuspects(): Promise<void> {
    const unknown = (await this.#evidence.suspects()).filter((unit) => !this.#ahead.has(unit));
    if (unknown.length > 0) await this.#evidence.compare(unknown);
  }

  async #judge(made: Made, options: BrakeOptions): Promise<void> {
    await this.#countRows(made);
    // A plan by key cannot tell an old copy by itself.
    if (!made.isWhole && !made.options.force && made.work.some(({ mayRevert }) => mayRevert)) {
      if (!options.followsChanges) await this.survey();
      if (this.#brake.doubt(made)) await this.recheck(made.options.signal);
    }
    await this.refuse(made).catch((error: unknown) => {
      if (!(options.skipRefused && error instanceof MassDeletionError)) throw error;
    });
  }

  /** Deletions are judged as a share of all rows. */
  async #countRows(made: Made): Promise<void> {
    if (!made.isPartial || made.plan.unexplainedDeletions === 0) return;
    const { ownedRows, memberships } = await this.#evidence.count();
    made.plan.ownedRows = ownedRows;
    Object.assign(made, { size: ownedRows + memberships, isPartial: false });
  }

  /** The plan's work, in which each unit that the brake keeps back is blocked or has to wait. */
  #heldBack(made: Made): UnitWork[] {
    const refusal = this.#objection(made);
    const doubt = made.options.force ? undefined : this.#brake.doubt(made);
    return made.work.map((work) => {
      const isRefused = refusal && work.unexplained > 0;
      const verdict = isRefused ? { blocked: refusal.message } : work.mayRevert && !work.isAhead && doubt;
      return verdict ? { ...work, plan: { ...verdict, ...work.plan } } : work;
    });
  }

  #objection(made: Made): MassDeletionError | undefined {
    return this.#brake.objection(made, made.options.force);
  }
}
