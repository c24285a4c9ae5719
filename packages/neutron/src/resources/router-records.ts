import { groupBy, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import type { Reader, Resources } from './resources.js';
import { parseZoneHints } from './load-networks.js';
import { deviceOwner, ovnName } from './names.js';
import type { Port, Resource } from './records.js';
import { hasServicePlugin } from '../settings/index.js';
import { interfaceOwners } from './port-kinds.js';

export interface Router extends Resource {
  name: string;
  adminStateUp: boolean;
  snat: boolean;
  ecmp: boolean;
  bfd: boolean;
  zoneHints: string[];
  qosPolicyId: string | undefined;
  /** The one of `gateways` that the API calls the router's gateway. */
  primary: Port | undefined;
  gateways: Port[];
  interfaces: Port[];
}

/** The routers that OVN implements. Their ports and networks enter the resources. */
export async function loadRouterRecords(ids: Selection, source: Reader): Promise<Map<string, Router>> {
  const { sql, resources, settings, observed } = source;
  const query = sql
    .selectFrom('routers')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .leftJoin('router_extra_attributes as extra', 'extra.router_id', 'routers.id')
    .leftJoin('qos_router_gw_policy_bindings as qos', 'qos.router_id', 'routers.id')
    .select([
      'routers.id',
      'name',
      'admin_state_up',
      'gw_port_id',
      'enable_snat',
      'availability_zone_hints',
      'enable_default_route_ecmp',
      'enable_default_route_bfd',
      'policy_id',
      ...revisionColumns,
    ])
    // A router with a flavour belongs to another driver.
    .where('flavor_id', 'is', null);
  // Under another L3 plugin no router is created, and none is taken away either.
  const rows = (await rowsWhere(query, 'routers.id', ids)).filter(
    ({ id }) => hasServicePlugin(settings, 'ovn-router') || observed.find('Logical_Router', ovnName(id)),
  );
  const links = await rowsWhere(sql.selectFrom('routerports').selectAll(), 'router_id', ids);
  await resources.loadPorts(links.map((link) => link.port_id));
  const linksOf = groupBy(links, (link) => link.router_id);

  const routers = new Map<string, Router>();
  for (const row of rows) {
    const gateways = portsOfType([deviceOwner.routerGateway], linksOf.get(row.id), resources);
    routers.set(row.id, {
      id: row.id,
      revision: row.revision,
      changedAt: row.changedAt,
      name: row.name ?? '',
      adminStateUp: Boolean(row.admin_state_up),
      snat: Boolean(row.enable_snat),
      ecmp: Boolean(row.enable_default_route_ecmp),
      bfd: Boolean(row.enable_default_route_bfd),
      zoneHints: parseZoneHints(row.availability_zone_hints),
      qosPolicyId: row.policy_id ?? undefined,
      primary: gateways.find((port) => port.id === row.gw_port_id),
      gateways,
      interfaces: portsOfType(interfaceOwners, linksOf.get(row.id), resources),
    });
  }
  return routers;
}

function portsOfType(
  types: readonly (string | null)[],
  links: readonly { port_id: string; port_type: string | null }[] = [],
  resources: Resources,
): Port[] {
  return links
    .filter((link) => types.includes(link.port_type))
    .flatMap((link) => resources.ports.get(link.port_id) ?? []);
}
