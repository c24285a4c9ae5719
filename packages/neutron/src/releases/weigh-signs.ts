// What the signs in NB and the workers in the ring say of the code that runs, and of the code that ran before.
import { nodeId } from '@ovnkeeper/hashring';
import type { Writer } from './releases.js';
import { countRows, isBlank, signs, type Rows, type Sign } from './signs.js';

/** An API worker's row in `ovn_hash_ring`. */
export interface ApiWorker {
  readonly id: string;
  readonly group: string;
  readonly host: string;
  readonly isLive: boolean;
}

/** The versions of one release, oldest first. */
export type Versions = readonly [Writer, ...Writer[]];

/** One sign may be damage, or an operator's doing. */
const ENOUGH_SIGNS = 2;

function isNumbered({ id, group, host }: ApiWorker): boolean {
  return id === nodeId(group, host, 1);
}

/** Before `ringIdsFromPid`, each host has a random id or that of uWSGI's first worker (`node_uuid`). */
export function oldWorkers(workers: readonly ApiWorker[]): ApiWorker[] {
  return workers.filter((worker) => worker.id.includes('-') || isNumbered(worker));
}

function signsBetween([before]: Versions, [after]: Versions): Sign[] {
  return signs.filter(({ isNew }) => isNew(after) && !isNew(before));
}

function weightOf(rows: Rows, seen: readonly Sign[]): number {
  const uuids = seen.some(({ isUuid }) => isUuid) ? 1 : 0;
  const weights = seen.map((sign) =>
    sign.isUuid ? 0 : sign.isSure && countRows(rows, sign, 'old') > 1 ? 2 : 1,
  );
  return weights.reduce((sum: number, weight) => sum + weight, uuids);
}

/** A lone old row among new ones is as likely to be damage. */
function hasOldRows(rows: Rows, sign: Sign): boolean {
  const old = countRows(rows, sign, 'old');
  return old > 1 || (old === 1 && countRows(rows, sign, 'new') === 0);
}

function isMostlyOld(rows: Rows, sign: Sign): boolean {
  const old = countRows(rows, sign, 'old');
  return old > 0 && countRows(rows, sign, 'new') < (sign.isRare ? 1 : old);
}

export interface Finding {
  /** An index into the releases. */
  readonly at: number;
  readonly because: readonly string[];
}

/**
 * The oldest of the releases that may still run, if it is not the last. Going back from the last, a release has not
 * taken over while most of what its tasks convert is still old.
 */
export function oldestRunning(
  releases: readonly Versions[],
  rows: Rows,
  workers: readonly ApiWorker[],
): Finding | undefined {
  const because: string[] = [];
  let [weight, oldest] = [0, releases.length - 1];
  for (let at = oldest; at > 0; at--) {
    const [before, after] = releases.slice(at - 1) as [Versions, Versions];
    const changed = signsBetween(before, after);
    const converted = changed.filter(({ isConverted }) => isConverted);
    const waiting = converted.filter((sign) => isMostlyOld(rows, sign));
    const lasting = (): Sign[] => changed.filter((sign) => !sign.isConverted && hasOldRows(rows, sign));

    if (after[0].traits.ringIdsFromPid && !before[0].traits.ringIdsFromPid) {
      const old = oldWorkers(workers);
      if (old.length === 0 && workers.some(({ isLive }) => isLive)) break;
      const hasHistory = (): boolean => waiting.length > 0 || weightOf(rows, lasting()) >= ENOUGH_SIGNS;
      // A dead worker beside new ones is only a host that has been retired.
      const ranLast = (worker: ApiWorker): boolean => worker.isLive || old.length === workers.length;
      const witness = old.find((worker) =>
        hasHistory() ? worker.isLive : isNumbered(worker) && ranLast(worker) && isBlank(rows),
      );
      if (witness) {
        because.push(`an older API worker on ${witness.host}`);
        [weight, oldest] = [ENOUGH_SIGNS, at - 1];
        continue;
      }
      if (old.length > 0 && waiting.length > 0) weight++;
    }

    const isDone = (sign: Sign): boolean =>
      !waiting.includes(sign) && !before.some(sign.isNew) && countRows(rows, sign, 'new') > 0;
    const hasNoTasks = converted.length === 0 && weight > 0 && lasting().length > 0;
    if (hasNoTasks || (waiting.length > 0 && waiting.length > converted.filter(isDone).length)) {
      because.push(...(hasNoTasks ? lasting() : waiting).map(({ what }) => what));
      [weight, oldest] = [weight + weightOf(rows, [...waiting, ...lasting()]), at - 1];
    } else if (converted.some(isDone)) break;
  }
  return weight >= ENOUGH_SIGNS && because.length > 0 ? { at: oldest, because } : undefined;
}

/** The oldest of the releases that has left rows which no task converts, if it is not the last. */
export function oldestRemaining(releases: readonly Versions[], rows: Rows): Finding | undefined {
  const lasting = releases
    .slice(1)
    .map((after, at) => signsBetween(releases[at] as Versions, after).filter((sign) => !sign.isConverted));
  // UUIDs alone are never enough, and cost the most to read.
  if (!lasting.flat().some((sign) => !sign.isUuid && hasOldRows(rows, sign))) return undefined;
  const seen = lasting.map((some) => some.filter((sign) => hasOldRows(rows, sign)));
  if (weightOf(rows, seen.flat()) < ENOUGH_SIGNS) return undefined;
  return { at: seen.findIndex((some) => some.length > 0), because: seen.flat().map(({ what }) => what) };
}

/** Those of a release's versions that Python's own rows allow. */
export function possibleVersions(versions: Versions, rows: Rows): Writer[] {
  let possible: Writer[] = [...versions];
  for (const sign of signs) {
    if (possible.every(sign.isNew) || !possible.some(sign.isNew)) continue;
    const [old, young] = [countRows(rows, sign, 'old'), countRows(rows, sign, 'new', true)];
    if (young > old) possible = possible.filter(sign.isNew);
    else if (old > 1 && young === 0) possible = possible.filter((writer) => !sign.isNew(writer));
  }
  return possible;
}
