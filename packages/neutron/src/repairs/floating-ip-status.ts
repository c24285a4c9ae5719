import { differs, type Reconciler } from '@ovnkeeper/revision-sync';
import type { Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { inSnapshot, inTransaction } from '../db/transactions.js';
import type { SqlChange, SqlPlan } from '../extension/sql-change.js';
import { findWrongFloatingIpStatus } from '../resources/floating-ip-status.js';
import { unitKey } from '../resources/names.js';
import { stampsIn } from '../resources/stamps.js';
import { hasServicePlugin, type Settings } from '../settings/index.js';
import { writeFloatingIpStatus } from '../store/floating-ip-status.js';

export async function planFloatingIpStatus(
  {
    db,
    settings,
    sync,
    look,
  }: { db: Database; settings: Settings; sync: Pick<Reconciler, 'plan'>; look: Reconciler['examine'] },
  ids: Selection,
): Promise<SqlPlan> {
  if (!hasServicePlugin(settings, 'ovn-router') || ids.length === 0) return { changes: [], findings: [] };
  const graceMs = settings.ovnkeeper.grace_period * 1000;
  // The API sets the status a moment after its commit.
  const wrong = await inSnapshot(db, async (sql, now) =>
    (await findWrongFloatingIpStatus(sql, ids)).filter(
      ({ changedAt }) => graceMs === 0 || now - changedAt >= graceMs,
    ),
  );
  const changes = wrong.map(({ id, address, wanted, revision }): SqlChange => {
    const unit = unitKey('floatingIp', id);
    return {
      unit,
      name: address,
      kind: 'update',
      table: 'floatingips',
      summary: `set its status to ${wanted}`,
      followsOvn: true,
      async apply() {
        const { units } = await sync.plan([unit]);
        if (units.some(differs)) throw new Error('its status waits until its rows in OVN are right');
        const stamp = await look((observed) => stampsIn(observed)(id));
        await inTransaction(db, (tx) => writeFloatingIpStatus(tx, [id], revision, () => stamp));
        return [unit];
      },
    };
  });
  return { changes, findings: [] };
}
