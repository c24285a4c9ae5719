// What suggests that the northbound database is a new one, or an old copy. Only a comparison with SQL can tell.
import { sampleDelivered, stampOn } from '@ovnkeeper/neutron';
import type { Change, Replica } from '@ovnkeeper/ovsdb';
import type { Context } from '../context.js';

const SAMPLE = 500;
/** Someone may lower a few by hand. */
const MOST_LOWERED_STAMPS = 5;

type Stamped = NonNullable<Parameters<typeof stampOn>[0]>;

/** For one update of the replica. `isCatchingUp` is for the one that follows a reconnection. */
export function signInUpdate(
  nb: Replica,
  changes: readonly Change[],
  isCatchingUp: boolean,
): string | undefined {
  let [loweredStamps, lostSwitches] = [0, 0];
  for (const { kind, table, row, previous } of changes) {
    if (table === 'NB_Global' && kind === 'delete') return 'it has been made anew, or restored';
    if (table === 'NB_Global' && isCatchingUp && Number(row.nb_cfg) < Number(previous?.nb_cfg))
      return 'its nb_cfg has gone back';
    if (table === 'Logical_Switch' && kind === 'delete') lostSwitches++;
    if (
      previous?.external_ids &&
      stampOn(row as unknown as Stamped) < stampOn(previous as unknown as Stamped)
    )
      loweredStamps++;
  }
  if (loweredStamps > (isCatchingUp ? 0 : MOST_LOWERED_STAMPS))
    return `${loweredStamps} of its rows have gone back to earlier revisions`;
  if (lostSwitches > Math.max(1, nb.count('Logical_Switch'))) return 'most of its switches went at once';
  return undefined;
}

/** For a server that did not see it happen. A cloud that is years old lacks some rows, so it takes many. */
export async function signAtStart({ db, sync }: Pick<Context, 'db' | 'sync'>): Promise<string | undefined> {
  const delivered = await sampleDelivered(db, SAMPLE);
  const observed = await sync.observe();
  const lacking = delivered.filter((unit) => observed.ownedBy(unit).length === 0).length;
  if (lacking <= Math.min(delivered.length / 2, SAMPLE / 10)) return undefined;
  return `it lacks ${lacking} of ${delivered.length} sampled resources that Neutron has written to it`;
}
