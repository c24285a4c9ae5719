// A whole sync: OVN's rows, and the few repairs that are writes to Neutron's own tables.
import {
  MassDeletionError,
  refuseMassDeletion,
  withoutDeletions,
  type Change,
  type ChangeFilter,
  type Plan,
  type Reconciler,
  type RepairOptions,
  type UnitKey,
  type UnitResult,
} from '@ovnkeeper/revision-sync';
import { DatabaseError } from '../db/index.js';
import { widened } from './checks.js';
import type { Cloud } from './open-cloud.js';
import type { Finding, SqlChange } from '../extension/sql-change.js';
import { planSqlRepairs } from './sql-repairs.js';
import type { SyncRequest } from './sync-request.js';
import { refuseForeignPlan, unknownUnits } from './unknown-units.js';

export interface SyncPlan {
  readonly request: SyncRequest;
  readonly northbound: Plan;
  readonly sql: readonly SqlChange[];
  /** Repairs that the mode or the saved plan does not allow. */
  readonly withheldSql: readonly SqlChange[];
  readonly findings: readonly Finding[];
  /** Units of the scope that neither Neutron nor OVN has. Each is among the findings too. */
  readonly unknown?: readonly UnitKey[];
}

export interface SyncReport {
  readonly northbound: readonly UnitResult[];
  readonly sql: readonly { change: SqlChange; error?: string }[];
}

/** Finds every difference, and writes nothing. */
export async function planSync(cloud: Cloud, asked: SyncRequest): Promise<SyncPlan> {
  const request = asked.scope ? { ...asked, scope: await widened(cloud, asked.scope) } : asked;
  const northbound = await planNorthbound(cloud, request, new Set());
  if (request.savedPlan) await refuseForeignPlan(cloud, request.savedPlan, northbound);
  const { changes, findings } = await planSqlRepairs(cloud, request);
  const isAllowed = (change: SqlChange): boolean =>
    !(request.mode === 'add' && change.kind === 'delete') &&
    (request.savedPlan?.admitsSourceChange(change) ?? true);
  const { scope = 'all' } = asked;
  const unknown = scope === 'all' ? [] : await unknownUnits(cloud, scope, northbound);
  const message = 'neither Neutron nor OVN has it: is the id right?';
  const sql = changes.filter(isAllowed);
  dropSuperseded(northbound, sql);
  return {
    request,
    northbound,
    sql,
    withheldSql: changes.filter((change) => !isAllowed(change)),
    findings: [...findings, ...unknown.map((unit): Finding => ({ unit, severity: 'problem', message }))],
    unknown,
  };
}

/** What a repair of SQL is about to make obsolete is no difference of its own. */
function dropSuperseded(plan: Plan, sql: readonly SqlChange[]): void {
  const repairs = sql.filter(({ supersedes }) => supersedes);
  if (repairs.length === 0) return;
  plan.units = plan.units.flatMap((entry) => {
    const isLeft = (change: Change): boolean =>
      !repairs.some((each) => each.supersedes?.(change, entry.unit));
    const [changes, withheld] = [entry.changes.filter(isLeft), entry.withheld.filter(isLeft)];
    const isEmpty = changes.length + withheld.length + entry.warnings.length === 0 && !entry.blocked;
    return isEmpty ? [] : [{ ...entry, changes, withheld }];
  });
}

async function applyBrakes(
  sync: Cloud['sync'] & Partial<Pick<Reconciler, 'refuseMassDeletion'>>,
  { request, northbound }: SyncPlan,
): Promise<void> {
  if (sync.refuseMassDeletion) await sync.refuseMassDeletion(northbound);
  else refuseMassDeletion(northbound);
  const { scope = 'all', force, signal } = request;
  if (scope === 'all' || northbound.unexplainedDeletions === 0) return;

  // A command remembers nothing of its earlier runs, and a few units cannot show that SQL is the wrong one.
  const whole = await sync.plan('all', { force, signal });
  try {
    refuseMassDeletion(whole);
  } catch (error) {
    if (error instanceof MassDeletionError) error.message = `judging by the whole cloud, ${error.message}`;
    throw error;
  }
}

/** Carries out a plan. It throws `MassDeletionError` before any write; a unit that fails holds up no other. */
export async function applySync(
  cloud: Cloud,
  plan: SyncPlan,
  options: RepairOptions = {},
): Promise<SyncReport> {
  if (!options.allowMassDeletion) await applyBrakes(cloud.sync, plan);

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
  const isOutdated =
    changed.size > 0 ||
    plan.sql.some(({ supersedes }) => supersedes) ||
    (plan.request.mode === 'migrate' && sql.length > 0);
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
