// Applies an operator's changes a few at a time, so that a mistake stops after the first few routers.
import { setTimeout as sleep } from 'node:timers/promises';
import { priorities } from '@ovnkeeper/l3-scheduler';
import { chunks } from '../db/bulk.js';
import type { GroupChange } from './gateway-view.js';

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
  /** Someone else changed these groups after the plan was made. They were left alone. */
  readonly skipped: readonly GroupChange[];
  /** Written, but not claimed in time. Nothing further was started. */
  readonly unconfirmed: readonly GroupChange[];
  /** Not carried out, because of an interruption or a missing confirmation. */
  readonly remaining: readonly GroupChange[];
}

export interface Mover {
  /** Returns the changes that the groups show afterwards. */
  write(changes: readonly GroupChange[]): Promise<GroupChange[]>;
  claimantOf(binding: string): string | undefined;
}

const STANDBY_BATCH = 500;
const POLL_MS = 50;

export async function moveInBatches(
  changes: readonly GroupChange[],
  mover: Mover,
  options: MoveOptions,
): Promise<MoveReport> {
  const { batchSize = 10, pauseMs = 3000, confirmMs = 30_000, signal, onProgress } = options;
  if (!Number.isInteger(batchSize) || batchSize < 1)
    throw new RangeError(`batchSize must be 1 or more, not ${batchSize}`);
  const primaryBatches = [
    ...chunks(
      changes.filter((change) => change.movesPrimary),
      batchSize,
    ),
  ];
  // Standbys go last: until then, a drain that is given up has taken no protection away.
  const batches = [
    ...primaryBatches,
    ...chunks(
      changes.filter((change) => !change.movesPrimary),
      STANDBY_BATCH,
    ),
  ];
  const report = {
    done: [] as GroupChange[],
    skipped: [] as GroupChange[],
    unconfirmed: [] as GroupChange[],
  };

  let next = 0;
  for (const batch of batches) {
    const needsPause = next > 0 && next < primaryBatches.length;
    const prepared = signal?.aborted ? batch : await addNewcomers(batch, mover);
    if (needsPause || prepared !== batch) await pause(pauseMs, signal);
    if (signal?.aborted) break;
    next++;

    // A port that nobody has claimed carries no traffic, and may belong to a router that is switched off.
    const claimed = new Set(
      batch.flatMap((change) => change.bindings).filter((name) => mover.claimantOf(name)),
    );
    const written = new Set((await mover.write(prepared)).map((change) => change.unit));
    const awaited =
      confirmMs === 0 ? [] : batch.filter((change) => change.movesPrimary && written.has(change.unit));
    const late = await awaitClaims(awaited, claimed, mover, confirmMs, signal);
    for (const change of batch) {
      if (!written.has(change.unit)) report.skipped.push(change);
      else report[late.includes(change) ? 'unconfirmed' : 'done'].push(change);
    }
    onProgress?.(report.done.length, changes.length);
    if (late.length > 0) break;
  }
  return { ...report, remaining: batches.slice(next).flat() };
}

/**
 * Hosts send to a chassis only once BFD to it is up, and they run BFD only towards members. So a new
 * primary first joins as the last standby. Returns `batch` itself if there is none.
 */
async function addNewcomers(batch: readonly GroupChange[], mover: Mover): Promise<readonly GroupChange[]> {
  const joins = batch.flatMap((change) => {
    const [primary] = change.to.keys();
    if (primary === undefined || change.from.size === 0 || change.from.has(primary)) return [];
    const list = [...change.from.keys(), primary];
    return { ...change, to: priorities(list, Math.max(list.length - 1, ...change.from.values())) };
  });
  if (joins.length === 0) return batch;
  const joined = new Map((await mover.write(joins)).map((change) => [change.unit, change.to]));
  return batch.map((change) => ({ ...change, from: joined.get(change.unit) ?? change.from }));
}

/** Returns the changes whose new primary has not claimed its ports in time. */
async function awaitClaims(
  changes: readonly GroupChange[],
  claimed: ReadonlySet<string>,
  mover: Mover,
  timeoutMs: number,
  signal: AbortSignal | undefined,
): Promise<GroupChange[]> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const late = changes.filter(({ bindings, to }) => {
      const [primary] = to.keys();
      return bindings.some((name) => claimed.has(name) && mover.claimantOf(name) !== primary);
    });
    if (late.length === 0 || performance.now() >= deadline || signal?.aborted) return late;
    await pause(POLL_MS, signal);
  }
}

async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}
