// What suggests that the northbound database is a new one, or an old copy. Only a comparison with SQL can tell.
import { idOfOvnName, sampleDelivered, stampOn } from '@ovnkeeper/neutron';
import type { Change, Replica, Row } from '@ovnkeeper/ovsdb';
import { differs } from '@ovnkeeper/revision-sync';
import type { Context } from '../context.js';

const SAMPLE = 500;
const MOST_DELETIONS_REMEMBERED = 20_000;

type Stamped = Parameters<typeof stampOn>[0];

export function watchForSigns(nb: Replica, onSign: (sign: string, update: readonly Change[]) => void): void {
  const deleted = new Set<string>();
  // A file can only be put back while its server is down. At other times a forced repair or an undo looks the same.
  let isCatchingUp = false;
  nb.onReadyChange((ready) => {
    if (ready) setImmediate(() => (isCatchingUp = !nb.ready));
    else isCatchingUp = true;
  });
  nb.onUpdate((changes) => {
    const gone = changes.filter(({ kind }) => kind === 'delete');
    const sign = signOfWipe(nb, gone) ?? (isCatchingUp ? signOfRollback(changes, deleted) : undefined);
    for (const { kind, row } of changes) if (kind === 'insert') deleted.delete(row._uuid);
    for (const { row } of gone) deleted.add(row._uuid);
    for (const oldest of deleted) {
      if (deleted.size <= MOST_DELETIONS_REMEMBERED) break;
      deleted.delete(oldest);
    }
    if (sign !== undefined) onSign(sign, changes);
  });
}

function signOfWipe(nb: Replica, gone: readonly Change[]): string | undefined {
  if (gone.some(({ table }) => table === 'NB_Global')) return 'it has been made anew, or restored';
  const isNetwork = ({ name }: Row): boolean => idOfOvnName(name as string) !== undefined;
  const lostOne = gone.some(({ table, row }) => table === 'Logical_Switch' && isNetwork(row));
  return lostOne && !nb.rows('Logical_Switch').some(isNetwork) ? 'its last network has gone' : undefined;
}

function signOfRollback(changes: readonly Change[], deleted: ReadonlySet<string>): string | undefined {
  for (const { kind, table, row, previous } of changes) {
    if (kind === 'insert' && deleted.has(row._uuid)) return `a deleted ${table} row is back`;
    if (table === 'NB_Global' && Number(row.nb_cfg) < Number(previous?.nb_cfg))
      return 'its nb_cfg has gone back';
    if (
      previous?.external_ids &&
      stampOn(row as unknown as Stamped) < stampOn(previous as unknown as Stamped)
    )
      return `a ${table} row has gone back to an earlier revision`;
  }
  return undefined;
}

/** For a server that did not see it happen. A cloud that is years old lacks some rows, so it takes many. */
export async function signAtStart({ db, sync }: Pick<Context, 'db' | 'sync'>): Promise<string | undefined> {
  const delivered = await sampleDelivered(db, SAMPLE);
  const observed = await sync.observe();
  const bare = new Set(delivered.filter((unit) => observed.ownedBy(unit).length === 0));
  if (bare.size === 0) return undefined;
  // Some rightly have no row, such as an unbound port on a network with a switch for each segment.
  const { units } = await sync.plan([...bare]);
  const lacking = units.filter((plan) => bare.has(plan.unit) && differs(plan)).length;
  if (lacking <= Math.min(delivered.length / 2, SAMPLE / 10)) return undefined;
  return `it lacks ${lacking} of ${delivered.length} sampled resources that Neutron has written to it`;
}
