import { sql as raw } from 'kysely';
import type { Database } from '../db/tables/index.js';
import type { Writer } from '../releases/releases.js';
import { hasServicePlugin } from '../settings/index.js';
import { loadNetworks } from './load-networks.js';
import { deviceOwner } from './names.js';
import { routerOwners } from './port-kinds.js';
import { hasSwitchPerSegment, switchIdsOf } from './switch-layout.js';

export interface Untracked {
  type: string;
  id: string;
  standard_attr_id: number;
}

/** The resources for which upstream calls `create_initial_revision`, and that have no row in `ovn_revision_numbers`. */
export async function findUntracked(sql: Database, { settings, traits }: Writer): Promise<Untracked[]> {
  const columns = ['id', 'standard_attr_id'] as const;
  const networks = await sql.selectFrom('networks').select(columns).execute();
  const attributesOf = new Map(networks.map((row) => [row.id, row.standard_attr_id]));
  // Where each segment has a switch, the segments have the rows, and these point at the network's attributes.
  const split = (await loadNetworks(sql, 'all')).filter((network) => hasSwitchPerSegment(network, settings));
  const splitIds = new Set(split.map(({ id }) => id));
  const segments = split.flatMap((network) =>
    switchIdsOf(network, settings).map((id) => ({
      id,
      standard_attr_id: attributesOf.get(network.id) ?? 0,
    })),
  );

  const byType = {
    networks: networks.filter(({ id }) => !splitIds.has(id)),
    segments,
    subnets: await sql.selectFrom('subnets').select(columns).execute(),
    ports: await sql
      .selectFrom('ports')
      .select(columns)
      .where('device_owner', '!=', deviceOwner.floatingIp)
      .execute(),
    security_groups: await sql.selectFrom('securitygroups').select(columns).execute(),
    security_group_rules: await sql.selectFrom('securitygrouprules').select(columns).execute(),
    address_groups: traits.addressGroupRevisions
      ? await sql.selectFrom('address_groups').select(columns).execute()
      : [],
    ...(hasServicePlugin(settings, 'ovn-router') && (await readRouting(sql))),
  };
  const rows = await sql
    .selectFrom('ovn_revision_numbers')
    .select(['resource_type', 'resource_uuid'])
    .execute();
  const tracked = new Set(rows.map((row) => `${row.resource_type} ${row.resource_uuid}`));
  return Object.entries(byType).flatMap(([type, resources]) =>
    resources.filter(({ id }) => !tracked.has(`${type} ${id}`)).map((resource) => ({ type, ...resource })),
  );
}

/** A router with a flavour belongs to another driver, and so do its ports and floating IPs. */
async function readRouting(sql: Database): Promise<Record<string, Omit<Untracked, 'type'>[]>> {
  const gateway = deviceOwner.routerGateway;
  const isOvns = ['routers.flavor_id', 'is', null] as const;
  return {
    routers: await sql
      .selectFrom('routers')
      .select(['id', 'standard_attr_id'])
      .where(...isOvns)
      .execute(),
    router_ports: await sql
      .selectFrom('routerports')
      .innerJoin('routers', 'routers.id', 'routerports.router_id')
      .innerJoin('ports', 'ports.id', 'routerports.port_id')
      .select(['ports.id', 'ports.standard_attr_id'])
      .where('port_type', 'in', routerOwners)
      // `add_external_gateways` starts no rows, so where a router has several gateways they have none.
      .where(
        raw<boolean>`(port_type != ${gateway} or 1 = (select count(*) from routerports as other
        where other.router_id = routers.id and other.port_type = ${gateway}))`,
      )
      .where(...isOvns)
      .execute(),
    floatingips: await sql
      .selectFrom('floatingips')
      .innerJoin('routers', 'routers.id', 'floatingips.router_id')
      .select(['floatingips.id', 'floatingips.standard_attr_id'])
      .where(...isOvns)
      .execute(),
  };
}
