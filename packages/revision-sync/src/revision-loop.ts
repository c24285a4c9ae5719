import { setTimeout as delay } from 'node:timers/promises';
import type { UnitKey } from './model.js';
import type { Report } from './plan.js';
import type { Reconciler } from './reconciler.js';

export interface RevisionLoopOptions {
  reconciler: Pick<Reconciler, 'pending' | 'reconcile'> & Partial<Pick<Reconciler, 'checkBrake'>>;
  /** The pause between looks at the revision store. Default 5 s. */
  intervalMs?: number | undefined;
  /** The longest pause before a unit that stays owed is tried again. Default 300 s. */
  maxBackoffMs?: number | undefined;
  /** When a unit that was given new rows is checked once more. Default 60 s. */
  recheckMs?: number | undefined;
  /** A lock that each transaction asserts. */
  lock?: string | undefined;
  /** Names the job in each transaction's comment. */
  job?: string | undefined;
  onReport?: ((report: Report) => void) | undefined;
  /** Hears of a pass that failed as a whole. The loop goes on. */
  onError?: ((error: unknown) => void) | undefined;
}

/** Does the work that the source's revisions say is owed, until `signal` aborts. */
export async function runRevisionLoop(options: RevisionLoopOptions, signal: AbortSignal): Promise<void> {
  const { reconciler, intervalMs = 5000, maxBackoffMs = 300_000, recheckMs = 60_000, lock, job } = options;
  const backoffs = new Map<UnitKey, { tries: number; notBefore: number }>();
  const rechecks = new Map<UnitKey, number>();

  async function pass(): Promise<void> {
    await reconciler.checkBrake?.(signal);
    const owed = new Set(await reconciler.pending());
    const now = performance.now();
    for (const [unit, dueAt] of rechecks) if (dueAt <= now) owed.add(unit);
    for (const unit of backoffs.keys()) if (!owed.has(unit)) backoffs.delete(unit);
    const due = [...owed].filter((unit) => (backoffs.get(unit)?.notBefore ?? 0) <= now);
    if (due.length === 0) return;

    // Set beforehand, in case the pass fails as a whole.
    for (const unit of due) {
      const tries = (backoffs.get(unit)?.tries ?? 0) + 1;
      backoffs.set(unit, {
        tries,
        notBefore: now + Math.min(intervalMs * (2 ** (tries - 1) - 1), maxBackoffMs),
      });
    }
    const onSettled = (units: UnitKey[]): void => units.forEach((unit) => backoffs.delete(unit));
    const report = await reconciler.reconcile(due, { lock, job, signal, onSettled, skipRefused: true });
    for (const unit of due) rechecks.delete(unit);
    for (const { unit, outcome, changes, waitMs = 0 } of report.units) {
      if (outcome === 'deferred') {
        backoffs.delete(unit);
        rechecks.set(unit, now + waitMs);
      } else if (outcome === 'applied' && changes.some(({ kind }) => kind === 'insert')) {
        rechecks.set(unit, now + recheckMs);
      }
    }
    options.onReport?.(report);
  }

  while (!signal.aborted) {
    await pass().catch((error: unknown) => signal.aborted || options.onError?.(error));
    await delay(intervalMs, undefined, { signal }).catch(() => {});
  }
}
