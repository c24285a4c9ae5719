// A whole sync: OVN's rows, and the few repairs that are writes to Neutron's own tables.
import {
  refuseMassDeletion,
  withoutDeletions,
  type Change,
  type ChangeFilter,
  type Plan,
  type RepairOptions,
  type UnitKey,
  type UnitResult,
} from '@ovnkeeper/revision-sync';
import { DatabaseError } from '../db/index.js';
import type { Cloud } from './open-cloud.js';
import type { Finding, SqlChange } from '../extension/sql-change.js';
import { planSqlRepairs } from './sql-repairs.js';
import type { SyncRequest } from './sync-request.js';

export interface SyncPlan {
  readonly request: SyncRequest;
  readonly northbound: Plan;
  readonly sql: readonly SqlChange[];
  /** Repairs that the mode or the saved plan does not allow. */
  readonly withheldSql: readonly SqlChange[];
  readonly findings: readonly Finding[];
}

export interface SyncReport {
  readonly northbound: readonly UnitResult[];
  readonly sql: readonly { change: SqlChange; error?: string }[];
}

/** Finds every difference, and writes nothing. */
export async function planSync(cloud: Cloud, request: SyncRequest): Promise<SyncPlan> {
  const northbound = await planNorthbound(cloud, request, new Set());
  const { changes, findings } = await planSqlRepairs(cloud, request);
  const isAllowed = (change: SqlChange): boolean =>
    !(request.mode === 'add' && change.kind === 'delete') &&
    (request.savedPlan?.admitsSourceChange(change) ?? true);
  return {
    request,
    northbound,
    sql: changes.filter(isAllowed),
    withheldSql: changes.filter((change) => !isAllowed(change)),
    findings: [...findings, ...(await unknownUnits(cloud, request, northbound))],
  };
}

/** A mistyped id would otherwise pass for a resource that is in sync. */
async function unknownUnits(cloud: Cloud, { scope = 'all' }: SyncRequest, plan: Plan): Promise<Finding[]> {
  if (scope === 'all') return [];
  const observed = await cloud.sync.observe();
  const reported = new Set(plan.units.map(({ unit }) => unit));
  return scope
    .filter((unit) => !reported.has(unit) && observed.ownedBy(unit).length === 0)
    .map((unit) => ({
      unit,
      severity: 'warning',
      message: 'it has no rows in OVN and needs none: is the id right?',
    }));
}

/** Carries out a plan. It throws `MassDeletionError` before any write; a unit that fails holds up no other. */
export async function applySync(
  cloud: Cloud,
  plan: SyncPlan,
  options: RepairOptions = {},
): Promise<SyncReport> {
  if (!options.allowMassDeletion) refuseMassDeletion(plan.northbound);

  const sql: SyncReport['sql'][number][] = [];
  const write = async (changes: readonly SqlChange[]): Promise<Set<UnitKey>> => {
    const changed = new Set<UnitKey>();
    for (const change of changes) {
      options.signal?.throwIfAborted();
      try {
        for (const unit of (await change.apply()) ?? []) changed.add(unit);
        sql.push({ change });
      } catch (error) {
        if (error instanceof DatabaseError) throw error;
        sql.push({ change, error: error instanceof Error ? error.message : String(error) });
      }
    }
    return changed;
  };

  // Most of SQL goes first, since OVN's rows follow from it.
  const changed = await write(plan.sql.filter((change) => !change.followsOvn));
  const isOutdated = changed.size > 0 || (plan.request.mode === 'migrate' && sql.length > 0);
  const northbound = isOutdated ? await planNorthbound(cloud, plan.request, changed) : plan.northbound;
  const { units } = await cloud.sync.repair(northbound, options);

  const revised = await write(plan.sql.filter((change) => change.followsOvn));
  if (revised.size === 0) return { sql, northbound: units };
  // Those writes have raised revisions, which are now owed in their turn.
  const again = await cloud.sync.repair(await planNorthbound(cloud, plan.request, revised), options);
  const more = again.units.filter(({ outcome, changes }) => outcome === 'applied' && changes.length > 0);
  return { sql, northbound: [...units, ...more] };
}

async function planNorthbound(
  cloud: Cloud,
  request: SyncRequest,
  ownChanges: ReadonlySet<UnitKey>,
): Promise<Plan> {
  const { mode, scope = 'all', side, savedPlan, force, signal, onProgress } = request;
  const filters: ChangeFilter[] = [];
  if (mode === 'add') filters.push(withoutDeletions);
  if (side === 'southbound') filters.push(isPlacement);
  if (savedPlan) filters.push((change, unit) => savedPlan.admits(change, unit) || ownChanges.has(unit));

  const filter: ChangeFilter = (change, unit) => filters.every((admits) => admits(change, unit));
  return cloud.sync.plan(scope === 'all' ? scope : [...scope, ...ownChanges], {
    filter: filters.length > 0 ? filter : undefined,
    force,
    ownChanges,
    signal,
    onProgress,
  });
}

const PLACEMENT_TABLES = ['HA_Chassis_Group', 'HA_Chassis', 'Gateway_Chassis'];
const PLACEMENT_FIELDS = ['ha_chassis_group', 'options:chassis'];

export function isPlacement(change: Change): boolean {
  return (
    PLACEMENT_TABLES.includes(change.table) ||
    (change.kind === 'update' && PLACEMENT_FIELDS.includes(change.field))
  );
}
