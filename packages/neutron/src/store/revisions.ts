// ovn_revision_numbers says, for each resource, which revision OVN has. A row without a resource is a tombstone.
import type { Observed, Revision, RevisionStore, UnitKey } from '@ovnkeeper/revision-sync';
import { sql } from 'kysely';
import { chunks, groupBy, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import {
  externalId,
  idsOfKind,
  routerPortName,
  splitUnitKey,
  unitKey,
  type UnitKind,
} from '../resources/names.js';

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

/** An API worker may still be creating the row of a deleted port or floating IP for this long. */
const LATE_CREATE_SECONDS = 330;
const lateTables: Readonly<Record<string, string>> = { ports: 'Logical_Switch_Port', floatingips: 'NAT' };

interface OwedRow {
  type: string;
  id: string;
  /** Null for a tombstone. */
  revision: number | null;
  parentId: string | null;
  ageSeconds: number;
}

/** The revisions that are behind or deleted, by the unit that settles them. */
export async function loadOwedRevisions(
  db: Database,
  scope: readonly UnitKey[] | 'all',
  observed: Observed,
): Promise<Map<UnitKey, Revision[]>> {
  const rows = new Map((await readOwed(db, scope)).map((row) => [`${row.type} ${row.id}`, row]));
  const owed = new Map<UnitKey, Revision[]>();
  for (const row of rows.values()) {
    const kind = kindOfType[row.type];
    if (!kind || awaitsLateCreate(row, observed)) continue;
    // A deleted child that left no trace falls to a unit named after itself, which has no rows.
    const unit =
      (row.parentId ? undefined : unitOfTrace(row, observed)) ?? unitKey(kind, row.parentId ?? row.id);
    const revisions = owed.get(unit) ?? [];
    revisions.push({ type: row.type, id: row.id, revision: row.revision ?? 'deleted' });
    owed.set(unit, revisions);
  }
  return owed;
}

// A segment's row points at its network's attributes, which outlive the segment.
const isDeleted = sql`(ovn.standard_attr_id is null or (ovn.resource_type = 'segments' and segment.id is null))`;

async function readOwed(db: Database, scope: readonly UnitKey[] | 'all'): Promise<OwedRow[]> {
  const query = db
    .selectFrom('ovn_revision_numbers as ovn')
    .leftJoin('standardattributes as resource', 'resource.id', 'ovn.standard_attr_id')
    .leftJoin('networksegments as segment', 'segment.id', 'ovn.resource_uuid')
    .leftJoin('securitygrouprules as rule', 'rule.id', 'ovn.resource_uuid')
    .leftJoin('routerports', (join) =>
      join
        .onRef('routerports.port_id', '=', 'ovn.resource_uuid')
        .on('ovn.resource_type', '=', 'router_ports'),
    )
    .select([
      'ovn.resource_type as type',
      'ovn.resource_uuid as id',
      sql<number | null>`if(${isDeleted}, null, resource.revision_number)`.as('revision'),
      sql<string | null>`coalesce(rule.security_group_id, routerports.router_id)`.as('parentId'),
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
  if (type === 'security_group_rules') return observed.search('ACL', ruleIdsOf, id)[0]?.unit;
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
export function sqlRevisionStore(db: Database): RevisionStore {
  return {
    pending: async (observed) => [...(await loadOwedRevisions(db, 'all', observed)).keys()],
    async settle(revisions) {
      for (const alike of groupBy(revisions, ({ type, revision }) => `${type} ${revision}`).values())
        for (const some of chunks(alike)) await inTransaction(db, (tx) => settleAlike(tx, some));
    },
  };
}

/** The revisions all have one type and one number. */
async function settleAlike(db: Database, revisions: readonly Revision[]): Promise<void> {
  const [first] = revisions;
  if (!first) return;
  const ids = revisions.map(({ id }) => id);
  if (first.revision === 'deleted') {
    await db
      .deleteFrom('ovn_revision_numbers')
      .where('resource_type', '=', first.type)
      .where('resource_uuid', 'in', ids)
      .$if(first.type !== 'segments', (query) => query.where('standard_attr_id', 'is', null))
      .execute();
  } else {
    await db
      .updateTable('ovn_revision_numbers')
      .set({ revision_number: first.revision, updated_at: sql`utc_timestamp()` })
      .where('resource_type', '=', first.type)
      .where('resource_uuid', 'in', ids)
      .where('revision_number', '<', first.revision)
      .execute();
  }
}
