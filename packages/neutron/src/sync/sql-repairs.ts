// The checks whose repairs are writes to Neutron's own tables.
import { planSegmentHosts } from '../gateways/index.js';
import { idsOfKind } from '../resources/names.js';
import { planMetadataPorts } from '../repairs/metadata-ports.js';
import { planMigration } from '../repairs/migration.js';
import { auditPortStatus } from '../repairs/status-audit.js';
import type { Cloud } from './open-cloud.js';
import type { SqlPlan } from '../extension/sql-change.js';
import type { SyncRequest } from './sync-request.js';

export async function planSqlRepairs(cloud: Cloud, request: SyncRequest): Promise<SqlPlan> {
  const { mode, scope = 'all', side, signal } = request;
  const { db, settings } = cloud;
  const plans: SqlPlan[] = [];
  if (mode === 'migrate' && scope === 'all') plans.push(await planMigration(db));
  if (side !== 'southbound') {
    const observed = await cloud.sync.observe();
    plans.push(
      await planMetadataPorts({ db, settings, observed, signal, networkIds: idsOfKind(scope, 'network') }),
    );
    plans.push(await auditPortStatus(db, () => cloud.sync.observe(), idsOfKind(scope, 'port')));
  }
  if (side !== 'northbound' && scope === 'all') plans.push(await planSegmentHosts(cloud));
  return { changes: plans.flatMap((plan) => plan.changes), findings: plans.flatMap((plan) => plan.findings) };
}
