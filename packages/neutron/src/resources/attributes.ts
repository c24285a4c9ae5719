// Every resource has a row of standard attributes, whose revision rises with each change.
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { sql } from 'kysely';
import { chunks, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { Settings } from '../settings/index.js';
import { unitKey, type UnitKind } from './names.js';

/** Neighbouring ids are summed up together. */
export const BUCKET_SIZE = 1024;

export interface Attributes {
  id: number;
  resource_type: string;
  revision_number: number;
}

/** Ids are never used again and revisions only rise, so this moves with any change. */
const checksum = sql<string>`concat_ws(' ', count(*), sum(id), sum(revision_number))`.as('checksum');

export async function readChecksum(db: Database): Promise<string> {
  return (await db.selectFrom('standardattributes').select(checksum).executeTakeFirstOrThrow()).checksum;
}

export async function readBucketChecksums(db: Database): Promise<Map<number, string>> {
  const rows = await db
    .selectFrom('standardattributes')
    .select([sql<number>`id div ${sql.lit(BUCKET_SIZE)}`.as('bucket'), checksum])
    .groupBy('bucket')
    .execute();
  return new Map(rows.map((row) => [Number(row.bucket), row.checksum]));
}

export async function readAttributes(
  db: Database,
  buckets: readonly number[] | 'all',
): Promise<Attributes[]> {
  const query = db.selectFrom('standardattributes').select(['id', 'resource_type', 'revision_number']);
  if (buckets === 'all') return query.execute();
  const parts: Attributes[][] = [];
  for (const some of chunks(buckets, 100)) {
    const ranges = some.map(
      (at) => sql<boolean>`id between ${at * BUCKET_SIZE} and ${(at + 1) * BUCKET_SIZE - 1}`,
    );
    parts.push(await query.where((where) => where.or(ranges)).execute());
  }
  return parts.flat();
}

/** A table with standard attributes, the column of it that names a unit, and the kinds of that unit. */
type Owner = readonly [table: string, column: string, ...kinds: UnitKind[]];

const OWNERS: readonly Owner[] = [
  ['networks', 'id', 'network', 'dns', 'pvlan'],
  ['networksegments', 'network_id', 'network'],
  ['address_groups', 'id', 'addressGroup'],
  ['securitygroups', 'id', 'securityGroup'],
  ['securitygrouprules', 'security_group_id', 'securityGroup'],
  ['subnets', 'id', 'subnet'],
  ['ports', 'id', 'port'],
  ['routers', 'id', 'router'],
  ['floatingips', 'id', 'floatingIp'],
  ['portforwardings', 'floatingip_id', 'floatingIp'],
];
const SEGMENT_SWITCHES: Owner = ['networksegments', 'id', 'network', 'dns'];

/** Whether `readOwners` knows the `resource_type`. */
export function hasOwners(type: string): boolean {
  return OWNERS.some(([table]) => table === type);
}

/** By attribute id: the units that stand for each resource. Ports of one network come together. */
export async function readOwners(
  db: Database,
  { ovn }: Settings,
  attributes: readonly Attributes[] | 'all',
): Promise<Map<number, UnitKey[]>> {
  const owners = new Map<number, UnitKey[]>();
  for (const [table, column, ...kinds] of [
    ...OWNERS,
    ...(ovn.logical_switch_per_vlan_segment ? [SEGMENT_SWITCHES] : []),
  ]) {
    const query = db
      .selectFrom(table as 'ports')
      .select(['standard_attr_id', sql.ref<string>(column).as('id')])
      .$if(table === 'ports', (ports) => ports.orderBy('network_id'));
    const ids = attributes === 'all' ? attributes : idsOfType(attributes, table);
    for (const { standard_attr_id: at, id } of await rowsWhere(query, 'standard_attr_id', ids))
      owners.set(at, [...(owners.get(at) ?? []), ...kinds.map((kind) => unitKey(kind, id))]);
  }
  return owners;
}

/** The units whose rows follow from these trunks, QoS policies and logs, and whose own revisions do not rise with them. */
export async function readFollowers(db: Database, attributes: readonly Attributes[]): Promise<UnitKey[]> {
  const subports = db
    .selectFrom('subports')
    .innerJoin('trunks', 'trunks.id', 'trunk_id')
    .select('subports.port_id as id');
  const policies = db.selectFrom('qos_policies').select('id');
  const policyIds = (
    await rowsWhere(policies, 'standard_attr_id', idsOfType(attributes, 'qos_policies'))
  ).map(({ id }) => id);
  const bound = (table: string, column: string): Promise<{ id: string }[]> =>
    rowsWhere(
      db.selectFrom(table as 'qos_port_policy_bindings').select(sql.ref<string>(column).as('id')),
      'policy_id',
      policyIds,
    );
  const networkIds = (await bound('qos_network_policy_bindings', 'network_id')).map(({ id }) => id);
  const byKind: [UnitKind, { id: string }[]][] = [
    ['port', await rowsWhere(subports, 'standard_attr_id', idsOfType(attributes, 'trunks'))],
    ['port', await bound('qos_port_policy_bindings', 'port_id')],
    ['port', await rowsWhere(db.selectFrom('ports').select('id'), 'network_id', networkIds)],
    ['network', networkIds.map((id) => ({ id }))],
    ['router', await bound('qos_router_gw_policy_bindings', 'router_id')],
    ['floatingIp', await bound('qos_fip_policy_bindings', 'fip_id')],
    [
      'floatingIp',
      await rowsWhere(db.selectFrom('floatingips').select('id'), 'floating_network_id', networkIds),
    ],
  ];
  if (idsOfType(attributes, 'logs').length > 0)
    byKind.push(
      ['global', [{ id: '' }]],
      ['securityGroup', await db.selectFrom('securitygroups').select('id').execute()],
    );
  return byKind.flatMap(([kind, rows]) => rows.map(({ id }) => unitKey(kind, id)));
}

function idsOfType(attributes: readonly Attributes[], type: string): string[] {
  return attributes.filter(({ resource_type }) => resource_type === type).map(({ id }) => String(id));
}
