import type { Plan } from './plan.js';

/** The plan deletes so much, unasked, that the source may be the wrong database. Nothing was written. */
export class MassDeletionError extends Error {
  override readonly name = 'MassDeletionError';
}

const LIMITS = [
  { rows: 5, share: 0.5 },
  { rows: 50, share: 0.1 },
  { rows: 1000, share: 0 },
];

export function refuseMassDeletion({ unexplainedDeletions: count, ownedRows }: Plan): void {
  if (!LIMITS.some(({ rows, share }) => count > rows && count > ownedRows * share)) return;
  throw new MassDeletionError(
    `refusing to delete ${count} of ${ownedRows} rows that have no record of deletion: is this the right database?`,
  );
}
