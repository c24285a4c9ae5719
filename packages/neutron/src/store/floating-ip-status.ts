import { sql } from 'kysely';
import type { Database } from '../db/tables/index.js';
import { findWrongFloatingIpStatus } from '../resources/floating-ip-status.js';
import type { StampOf } from '../resources/stamps.js';
import { updateByKey } from './by-key.js';
import { lockResources, revise } from './revise.js';

/**
 * Corrects the status of floating IPs that OVN has at this revision. One that has changed since is left to
 * whoever delivers that change. It locks, so call it before the transaction reads anything.
 */
export async function writeFloatingIpStatus(
  tx: Database,
  ids: readonly string[],
  revision: number,
  stampOf: StampOf,
): Promise<void> {
  const locked = await lockResources(tx, 'floatingips', ids);
  const wrong = (await findWrongFloatingIpStatus(tx, ids)).filter((each) => each.revision === revision);
  for (const { id, wanted } of wrong)
    await updateByKey(tx, 'floatingips', { id: [id] }, sql`status = ${wanted}`);
  const changed = new Set(wrong.map(({ id }) => id));
  await revise(
    tx,
    locked.filter(({ id }) => changed.has(id)),
    stampOf,
  );
}
