import type { Plan } from '../plan.js';

/** The plan deletes so much, unasked, that the source may be the wrong database. Nothing was written. */
export class MassDeletionError extends Error {
  override readonly name = 'MassDeletionError';
}

const LIMITS = [
  { rows: 5, share: 0.5 },
  { rows: 50, share: 0.1 },
  { rows: 1000, share: 0 },
];

/** A writer in the middle of a change leaves a few. */
const MOST_UNITS_AHEAD = 5;

export function refuseMassDeletion({ unexplainedDeletions: count, ownedRows, unitsAhead }: Plan): void {
  if (LIMITS.some(({ rows, share }) => count > rows && count > ownedRows * share)) {
    throw new MassDeletionError(
      `refusing to make ${count} deletions among ${ownedRows} rows with no record of them: is this the right database?`,
    );
  }
  // To a backup or a lagging replica, every resource made since looks stale, however few they are.
  if (count > 0 && unitsAhead > MOST_UNITS_AHEAD) {
    throw new MassDeletionError(
      `refusing to delete, since ${unitsAhead} resources are newer than their records: is this the right database, and not an old copy?`,
    );
  }
}
