// Inserts are read back, because their resource may have gone meanwhile. After a rebuild that costs as much as the
// plan did, so it is spared if the source has not changed at all.
import type { Model, UnitKey } from '../model.js';
import type { Change, Plan, Report, UnitPlan } from '../plan.js';
import { LARGEST_READ_BY_KEY } from '../planning/planner.js';

const MOST_FETCHED_BACK = 10;

/** Whether nearly all of the plan is unlikely to be read back, and the rest is few enough to fetch by key. */
export async function isQuietRebuild(
  plan: Plan,
  model: Model,
  version: string | undefined,
): Promise<boolean> {
  const isAdded = ({ changes, blocked, waitMs }: UnitPlan): boolean =>
    !blocked && !waitMs && onlyAdd(changes);
  const others = plan.units.filter((unit) => !isAdded(unit)).length;
  const added = plan.units.filter((unit) => unit.changes.length > 0).length - others;
  const isRebuild = added > Math.max(LARGEST_READ_BY_KEY, plan.ownedRows) && others <= MOST_FETCHED_BACK;
  return isRebuild && isStillAt(model, version);
}

/** The written units that need not be read back. `version` is the source's, as the plan read it. */
export async function certainlyRight(
  report: Report,
  model: Model,
  version: string | undefined,
): Promise<Set<UnitKey>> {
  const onlyAdded = report.units.filter(({ outcome, changes }) => outcome === 'applied' && onlyAdd(changes));
  const isSpared = onlyAdded.length > LARGEST_READ_BY_KEY && (await isStillAt(model, version));
  return new Set(isSpared ? onlyAdded.map(({ unit }) => unit) : []);
}

async function isStillAt(model: Model, version: string | undefined): Promise<boolean> {
  return version !== undefined && (await model.version?.()) === version;
}

function onlyAdd(changes: readonly Change[]): boolean {
  return changes.every(({ kind }) => kind === 'insert' || kind === 'link');
}
