// ovn_revision_numbers says, for each resource, which revision OVN has. A row without a resource is a tombstone.
import type { Observed, Revision, RevisionStore, UnitKey } from '@ovnkeeper/revision-sync';
import { sql } from 'kysely';
import { chunks, groupBy, rowsWhere } from '../db/bulk.js';
import { sameText } from '../db/same-text.js';
import type { Database } from '../db/tables/index.js';
import { inSnapshot, inTransaction } from '../db/transactions.js';
import {
  externalId,
  idsOfKind,
  routerPortName,
  splitUnitKey,
  unitKey,
  type UnitKind,
} from '../resources/names.js';
import { findUnitsAhead, observedStamps } from '../resources/stamps.js';
import type { Untracked } from '../resources/untracked.js';
import { deleteByKey, updateByKey } from './by-key.js';
import { writeFloatingIpStatus } from './floating-ip-status.js';

const kindOfType: Readonly<Record<string, UnitKind>> = {
  networks: 'network',
  // Only segments with a switch of their own have a row, and that switch is a unit of its own.
  segments: 'network',
  subnets: 'subnet',
  ports: 'port',
  security_groups: 'securityGroup',
  security_group_rules: 'securityGroup',
  address_groups: 'addressGroup',
  routers: 'router',
  router_ports: 'router',
  floatingips: 'floatingIp',
};

/** An API worker may still be creating the row of a deleted port or floating IP for this long. Upstream: `delete_port`. */
const LATE_CREATE_SECONDS = 330;
const lateTables: Readonly<Record<string, string>> = { ports: 'Logical_Switch_Port', floatingips: 'NAT' };

interface OwedRow {
  type: string;
  id: string;
  /** Null for a tombstone. */
  revision: number | null;
  groupId: string | null;
  routerId: string | null;
  ageSeconds: number;
}

/** The kinds of unit that settle further values of `resource_type`. */
type MoreTypes = Readonly<Record<string, string>>;

/** The revisions that are behind or deleted, by the unit that settles them. */
export async function loadOwedRevisions(
  db: Database,
  scope: readonly UnitKey[] | 'all',
  observed: Observed,
  moreTypes: MoreTypes = {},
): Promise<Map<UnitKey, Revision[]>> {
  const rows = new Map((await readOwed(db, scope)).map((row) => [`${row.type} ${row.id}`, row]));
  const owed = new Map<UnitKey, Revision[]>();
  for (const row of rows.values()) {
    const kind = (moreTypes[row.type] as UnitKind | undefined) ?? kindOfType[row.type];
    if (!kind || awaitsLateCreate(row, observed)) continue;
    // A deleted child that left no trace falls to a unit named after itself, which has no rows.
    const parentId = row.groupId ?? row.routerId;
    const unit = (parentId ? undefined : unitOfTrace(row, observed)) ?? unitKey(kind, parentId ?? row.id);
    const revisions = owed.get(unit) ?? [];
    revisions.push({ type: row.type, id: row.id, revision: row.revision ?? 'deleted' });
    owed.set(unit, revisions);
  }
  return owed;
}

// A segment's row points at its network's attributes, which outlive the segment.
const isDeleted = sql`(ovn.standard_attr_id is null or (ovn.resource_type = 'segments' and not exists (
  select 1 from networksegments where ${sameText('networksegments.id', 'ovn.resource_uuid')})))`;

async function readOwed(db: Database, scope: readonly UnitKey[] | 'all'): Promise<OwedRow[]> {
  const query = db
    .selectFrom('ovn_revision_numbers as ovn')
    .leftJoin('standardattributes as resource', 'resource.id', 'ovn.standard_attr_id')
    .leftJoin('securitygrouprules as rule', 'rule.standard_attr_id', 'ovn.standard_attr_id')
    .leftJoin('ports', (join) =>
      join
        .onRef('ports.standard_attr_id', '=', 'ovn.standard_attr_id')
        .on('ovn.resource_type', '=', 'router_ports'),
    )
    .leftJoin('routerports', 'routerports.port_id', 'ports.id')
    .select([
      'ovn.resource_type as type',
      'ovn.resource_uuid as id',
      sql<number | null>`if(${isDeleted}, null, resource.revision_number)`.as('revision'),
      'rule.security_group_id as groupId',
      'routerports.router_id as routerId',
      sql<number>`timestampdiff(second, ovn.created_at, utc_timestamp())`.as('ageSeconds'),
    ])
    .where(sql<boolean>`(${isDeleted} or ovn.revision_number < resource.revision_number)`);
  if (scope === 'all') return query.execute();

  const groupIds = idsOfKind(scope, 'securityGroup');
  const routerIds = idsOfKind(scope, 'router');
  const hasChildren = groupIds.length + routerIds.length > 0;
  return [
    await rowsWhere(
      query,
      'ovn.resource_uuid',
      scope.map((unit) => splitUnitKey(unit).id),
    ),
    await rowsWhere(query, 'rule.security_group_id', groupIds),
    await rowsWhere(query, 'routerports.router_id', routerIds),
    // A tombstone does not say whose child it was.
    await rowsWhere(
      query.where('ovn.standard_attr_id', 'is', null),
      'ovn.resource_type',
      hasChildren ? ['security_group_rules', 'router_ports'] : [],
    ),
  ].flat();
}

function awaitsLateCreate(row: OwedRow, observed: Observed): boolean {
  const isYoungTombstone = row.revision === null && row.ageSeconds < LATE_CREATE_SECONDS;
  const table = lateTables[row.type];
  return table !== undefined && isYoungTombstone && !observed.find(table, row.id);
}

/** The unit of the row that a deleted rule or router port left behind. */
function unitOfTrace({ type, id }: OwedRow, observed: Observed): UnitKey | undefined {
  if (type === 'router_ports') return observed.find('Logical_Router_Port', routerPortName(id))?.unit;
  if (type === 'security_group_rules')
    return observed.search('ACL', ruleIdsOf, id, [
      [['external_ids', 'includes', { [externalId.securityGroupRuleId]: id }]],
    ])[0]?.unit;
  return undefined;
}

function ruleIdsOf(acl: { external_ids: Readonly<Record<string, string>> }): string[] {
  const id = acl.external_ids[externalId.securityGroupRuleId];
  return id ? [id] : [];
}

/** Every resource has standard attributes, whose id is never used again and whose revision only rises. */
export async function readVersion(db: Database): Promise<string> {
  // A rule loses its revision row before its deletion is committed.
  const { rows } = await sql<{ version: string }>`
    select concat_ws(' ', count(*), max(id), sum(revision_number),
      (select count(standard_attr_id) from ovn_revision_numbers)) as version
    from standardattributes`.execute(db);
  return String(rows[0]?.version);
}

/** Neutron's own record of the work that is owed to OVN. */
export function sqlRevisionStore(db: Database, moreTypes: MoreTypes = {}): RevisionStore {
  return {
    pending: async (observed) => [...(await loadOwedRevisions(db, 'all', observed, moreTypes)).keys()],
    suspects: (observed) => inSnapshot(db, (snapshot) => findUnitsAhead(snapshot, observedStamps(observed))),
    async settle(revisions) {
      for (const alike of groupBy(revisions, ({ type, revision }) => `${type} ${revision}`).values())
        for (const some of chunks(alike)) await inTransaction(db, (tx) => settleAlike(tx, some));
    },
  };
}

/** The revisions all have one type and one number. */
async function settleAlike(tx: Database, revisions: readonly Revision[]): Promise<void> {
  const [first] = revisions;
  if (!first) return;
  const { type, revision } = first;
  const ids = revisions.map(({ id }) => id);
  const keys = { resource_uuid: ids, resource_type: type };
  if (revision === 'deleted')
    return deleteByKey(
      tx,
      'ovn_revision_numbers',
      keys,
      type === 'segments' ? undefined : sql`standard_attr_id is null`,
    );

  // Whoever delivers a floating IP's revision sets its status. In one transaction, neither can be lost alone.
  if (type === 'floatingips') await writeFloatingIpStatus(tx, ids, revision, () => revision);
  const raised = sql`updated_at = if(revision_number < ${revision}, utc_timestamp(), updated_at),
    revision_number = greatest(revision_number, ${revision})`;
  await updateByKey(tx, 'ovn_revision_numbers', keys, raised);
}

/** Upstream: `create_initial_revision`. Each is owed from then on. One that is gone, or has its row by now, is skipped. */
export async function startRevisionRows(tx: Database, resources: readonly Untracked[]): Promise<void> {
  const initial = { revision_number: -1, created_at: sql<Date>`utc_timestamp()` };
  const rows = resources.map(({ type, id, standard_attr_id }) => ({
    ...initial,
    resource_type: type,
    resource_uuid: id,
    standard_attr_id,
  }));
  await tx.insertInto('ovn_revision_numbers').ignore().values(rows).execute();
}
