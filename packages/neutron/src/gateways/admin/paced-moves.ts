// Applies an operator's changes a few at a time, so that a mistake stops after the first few routers.
import { setTimeout as sleep } from 'node:timers/promises';
import { priorities } from '@ovnkeeper/l3-scheduler';
import { chunks } from '../../db/bulk.js';
import type { Members } from '../../projection/ha-groups/group-rows.js';
import type { GroupChange } from './plan.js';

export interface MoveOptions {
  /** Changes of primary in one batch. Default 10. */
  batchSize?: number;
  /** Between batches, and for BFD to come up towards a chassis that is new to a group. Default 3 s. */
  pauseMs?: number;
  /** For the new primaries of a batch to claim their ports. 0 does not wait. Default 30 s. */
  confirmMs?: number;
  /** Stops before the next batch. */
  signal?: AbortSignal;
  onProgress?: (done: number, total: number) => void;
}

export interface MoveReport {
  readonly done: readonly GroupChange[];
  /** The group, or a chassis that was to join it, changed after the plan was made. */
  readonly skipped: readonly GroupChange[];
  /** The new primary did not claim its ports in time, so the group was put back. Nothing further was started. */
  readonly reverted: readonly GroupChange[];
  /** Interrupted while waiting for the claim. The chassis that had the traffic is still a member. */
  readonly unconfirmed: readonly GroupChange[];
  /** Not started. */
  readonly remaining: readonly GroupChange[];
}

export interface Mover {
  /** Changes the groups that still have the members `from`. Returns the changes that they show afterwards. */
  write(changes: readonly GroupChange[]): Promise<GroupChange[]>;
  claimantOf(binding: string): string | undefined;
  /** Those that are there, alive and not drained. */
  usableChassis(): ReadonlySet<string>;
}

type Outcome = Exclude<keyof MoveReport, 'remaining'>;

const STANDBY_BATCH = 500;
const POLL_MS = 50;

export function checkMoveOptions({ batchSize = 1, pauseMs = 0, confirmMs = 0 }: MoveOptions): void {
  if (!Number.isInteger(batchSize) || batchSize < 1)
    throw new RangeError(`batchSize must be 1 or more, not ${batchSize}`);
  for (const [name, ms] of Object.entries({ pauseMs, confirmMs }))
    if (!(ms >= 0)) throw new RangeError(`${name} must be zero or more, not ${ms}`);
}

export async function moveInBatches(
  changes: readonly GroupChange[],
  mover: Mover,
  { batchSize = 10, pauseMs = 3000, confirmMs = 30_000, signal, onProgress }: MoveOptions,
): Promise<MoveReport> {
  const primaries = changes.filter((change) => change.movesPrimary);
  const standbys = changes.filter((change) => !change.movesPrimary);
  // Standbys go last: until then, a drain that is given up has taken no protection away.
  const waiting = [...chunks(primaries, batchSize), ...chunks(standbys, STANDBY_BATCH)];
  const report: Record<Outcome, GroupChange[]> = { done: [], skipped: [], reverted: [], unconfirmed: [] };

  for (let isFirst = true; waiting[0] && !signal?.aborted; isFirst = false) {
    const batch = new Batch(waiting[0], mover);
    const hasNewcomers = await batch.admitNewPrimaries();
    if (hasNewcomers || (!isFirst && waiting[0][0]?.movesPrimary)) await pause(pauseMs, signal);
    if (signal?.aborted) break;
    waiting.shift();
    for (const [change, outcome] of await batch.carryOut(confirmMs, signal)) report[outcome].push(change);
    onProgress?.(report.done.length, changes.length);
    if (report.reverted.length > 0) break;
  }
  return { ...report, remaining: waiting.flat() };
}

/** Takes a few groups through the steps of a move. Each step leaves a group that works. */
class Batch {
  readonly #changes: readonly GroupChange[];
  readonly #mover: Mover;
  /** The members that each group has after our last step. */
  readonly #members = new Map<GroupChange, Members>();

  constructor(changes: readonly GroupChange[], mover: Mover) {
    this.#changes = changes;
    this.#mover = mover;
  }

  /**
   * Hosts send to a chassis only once BFD to it is up, and they run BFD only towards members. So a new
   * primary first joins as the last standby. Says whether any did.
   */
  async admitNewPrimaries(): Promise<boolean> {
    const joining = this.#stillPossible().filter(({ from, to }) => from.size > 0 && !from.has(primaryOf(to)));
    return (await this.#step(joining, ({ from, to }) => followedBy(from, [primaryOf(to)]))).length > 0;
  }

  /** The chassis that has the traffic leaves only once the new primary has taken it. */
  async carryOut(confirmMs: number, signal: AbortSignal | undefined): Promise<Map<GroupChange, Outcome>> {
    const mover = this.#mover;
    // A port that nobody has claimed carries no traffic, and may belong to a router that is switched off.
    const claimed = new Set(
      this.#changes
        .flatMap((change) => (confirmMs > 0 && change.movesPrimary ? change.bindings : []))
        .filter((binding) => mover.claimantOf(binding) !== undefined),
    );
    const claimantsOf = ({ bindings }: GroupChange): string[] =>
      bindings.flatMap((binding) => (claimed.has(binding) ? (mover.claimantOf(binding) ?? '') : []));
    const isLate = (change: GroupChange): boolean =>
      claimantsOf(change).some((claimant) => claimant !== primaryOf(change.to));

    const promoted = await this.#step(this.#stillPossible(), (change) =>
      followedBy(
        change.to,
        claimantsOf(change).filter((claimant) => change.from.has(claimant)),
      ),
    );
    const deadline = performance.now() + confirmMs;
    while (promoted.some(isLate) && performance.now() < deadline && !signal?.aborted)
      await pause(POLL_MS, signal);

    const late = new Set(promoted.filter(isLate));
    const isInterrupted = signal?.aborted === true;
    const settling = promoted.filter((change) => !(isInterrupted && late.has(change)));
    const settled = new Set(await this.#step(settling, (each) => (late.has(each) ? each.from : each.to)));
    const outcomeOf = (change: GroupChange): Outcome => {
      if (late.has(change)) return isInterrupted ? 'unconfirmed' : 'reverted';
      return settled.has(change) ? 'done' : 'skipped';
    };
    return new Map(this.#changes.map((change) => [change, outcomeOf(change)]));
  }

  /** A long run outlasts its plan: a chassis may have died, or been drained by another operator. */
  #stillPossible(): GroupChange[] {
    const usable = this.#mover.usableChassis();
    return this.#changes.filter(({ from, to, bindings }) => {
      const active = bindings.map((binding) => this.#mover.claimantOf(binding));
      const gainsWork = (chassis: string, rank: number): boolean =>
        rank === 0 ? chassis !== primaryOf(from) && !active.includes(chassis) : !from.has(chassis);
      return [...to.keys()].filter(gainsWork).every((chassis) => usable.has(chassis));
    });
  }

  /** Returns the changes whose groups have the wanted members afterwards. */
  async #step(
    changes: readonly GroupChange[],
    wanted: (change: GroupChange) => Members,
  ): Promise<GroupChange[]> {
    const steps = new Map(
      changes.map((change) => [
        change,
        { ...change, from: this.#members.get(change) ?? change.from, to: wanted(change) },
      ]),
    );
    const needed = [...steps.values()].filter(({ from, to }) => from !== to);
    const written = new Set(needed.length > 0 ? await this.#mover.write(needed) : []);
    const reached = [...steps].filter(([, step]) => step.from === step.to || written.has(step));
    for (const [change, { to }] of reached) this.#members.set(change, to);
    return reached.map(([change]) => change);
  }
}

function primaryOf(members: Members): string {
  const [primary = ''] = members.keys();
  return primary;
}

/** Adds these chassis as the last standbys. Returns `members` itself if it has them all. */
function followedBy(members: Members, chassis: readonly string[]): Members {
  const list = [...new Set([...members.keys(), ...chassis])];
  if (list.length === members.size) return members;
  return priorities(list, Math.max(list.length - 1, ...members.values()));
}

async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}
