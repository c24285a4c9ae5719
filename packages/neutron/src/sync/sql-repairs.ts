// The checks whose repairs are writes to Neutron's own tables.
import { planSegmentHosts } from '../gateways/index.js';
import type { Cloud } from './open-cloud.js';
import type { SqlPlan } from './sql-change.js';
import type { SyncRequest } from './sync-request.js';

export async function planSqlRepairs(cloud: Cloud, { scope = 'all', side }: SyncRequest): Promise<SqlPlan> {
  const plans: SqlPlan[] = [];
  // Add here: metadata ports and the status audit (unless side is 'southbound'), and migration (mode 'migrate').
  if (side !== 'northbound' && scope === 'all') plans.push(await planSegmentHosts(cloud));
  return { changes: plans.flatMap((plan) => plan.changes), findings: plans.flatMap((plan) => plan.findings) };
}
