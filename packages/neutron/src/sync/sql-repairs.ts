// The checks whose repairs are writes to Neutron's own tables.
import type { Observed, Reconciler } from '@ovnkeeper/revision-sync';
import { planSegmentHosts } from '../gateways/index.js';
import { networksOfUnits } from '../resources/networks-of-units.js';
import { idsOfKind } from '../resources/names.js';
import { stampsIn } from '../resources/stamps.js';
import { planFloatingIpStatus } from '../repairs/floating-ip-status.js';
import { planMetadataPorts } from '../repairs/metadata-ports.js';
import { planMigration } from '../repairs/migration.js';
import { auditPortStatus } from '../repairs/status-audit.js';
import type { Cloud } from './open-cloud.js';
import type { SqlPlan } from '../extension/sql-change.js';
import type { SyncRequest } from './sync-request.js';
import { runChecks } from './checks.js';
import { currentReleases } from './current-releases.js';
import { examine } from './examine.js';

export async function planSqlRepairs(cloud: Cloud, request: SyncRequest): Promise<SqlPlan> {
  const { mode, scope = 'all', side, signal } = request;
  const { db } = cloud;
  const plans: SqlPlan[] = [];
  const look: Reconciler['examine'] = (use, options) => examine(cloud, use, options);
  const { target } = await currentReleases(cloud);
  const { settings } = target;
  if (mode === 'migrate' && scope === 'all')
    plans.push(await planMigration(db, target, stampsIn(await cloud.sync.observe())));
  if (side !== 'southbound') {
    const networkIds = scope === 'all' ? scope : [...(await networksOfUnits(db, scope)).values()];
    const planPorts = (observed: Observed): Promise<SqlPlan> =>
      planMetadataPorts({ db, settings, observed, signal, networkIds });
    const ports = await examine(cloud, planPorts);
    // Such a repair watches NB while it waits.
    const isWatching = cloud.scoped && ports.changes.length > 0;
    plans.push(isWatching ? await planPorts(await cloud.sync.observe()) : ports);
    plans.push(await planFloatingIpStatus({ ...cloud, look }, idsOfKind(scope, 'floatingIp')));
    plans.push({ changes: [], findings: await runChecks(cloud, scope) });
    plans.push(await auditPortStatus({ ...cloud, settings, look }, idsOfKind(scope, 'port')));
  }
  if (side !== 'northbound' && scope === 'all') plans.push(await planSegmentHosts(cloud));
  return { changes: plans.flatMap((plan) => plan.changes), findings: plans.flatMap((plan) => plan.findings) };
}
