import type { nb } from '@ovnkeeper/ovn';
import { TextPool } from '@ovnkeeper/ovsdb';
import type { Observed } from '@ovnkeeper/revision-sync';
import { groupBy, narrowed, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { FixedIp, Port } from './records.js';
import { chooseBinding, requestedHost } from './active-binding.js';

export async function loadPorts(sql: Database, ids: Selection, observed?: Observed): Promise<Iterable<Port>> {
  const query = sql
    .selectFrom('ports')
    .innerJoin('standardattributes', 'standardattributes.id', 'ports.standard_attr_id')
    .leftJoin('ml2_port_bindings as binding', (join) =>
      join.onRef('binding.port_id', '=', 'ports.id').on('binding.status', '=', 'ACTIVE'),
    )
    .leftJoin('portsecuritybindings as security', 'security.port_id', 'ports.id')
    .leftJoin('portpvlan', 'portpvlan.port_id', 'ports.id')
    .leftJoin('qos_port_policy_bindings as qos', 'qos.port_id', 'ports.id')
    .select(['ports.id', 'name', 'network_id', 'project_id', 'mac_address', 'admin_state_up', 'ports.status'])
    .select([
      'device_id',
      'device_owner',
      'host',
      'vif_type',
      'vnic_type',
      'profile',
      'port_security_enabled',
    ])
    .select(['pvlan_type', 'pvlan_community', 'policy_id', ...revisionColumns]);
  const ports = new Map<string, Port>();
  const pool = new TextPool();
  for (const [id, bindings] of groupBy(await rowsWhere(query, 'ports.id', ids), (row) => row.id)) {
    const present =
      bindings.length > 1 ? observed?.find<nb.LogicalSwitchPort>('Logical_Switch_Port', id) : undefined;
    const row = chooseBinding(bindings, requestedHost(present?.row));
    if (!row) continue;
    const port: Port = {
      id: row.id,
      revision: row.revision,
      changedAt: row.changedAt,
      name: row.name ?? '',
      networkId: pool.share(row.network_id),
      projectId: pool.share(row.project_id ?? ''),
      mac: row.mac_address,
      adminStateUp: Boolean(row.admin_state_up),
      status: pool.share(row.status),
      deviceId: row.device_id,
      deviceOwner: pool.share(row.device_owner),
      fixedIps: [],
      portSecurity: row.port_security_enabled === null ? undefined : Boolean(row.port_security_enabled),
      securityGroupIds: [],
      host: pool.share(row.host ?? ''),
      vifType: pool.share(row.vif_type ?? 'unbound'),
      vnicType: pool.share(row.vnic_type ?? 'normal'),
      bindingProfile: row.profile ?? '',
      pvlanType: row.pvlan_type ?? undefined,
      pvlanCommunity: row.pvlan_community ?? undefined,
      qosPolicyId: row.policy_id ?? undefined,
    };
    if (bindings.length > 1)
      port.rivalHosts = bindings.flatMap((each) => (each === row ? [] : (each.host ?? '')));
    ports.set(id, port);
  }

  const found = narrowed(ids, () => ports.keys());
  const addresses = sql.selectFrom('ipallocations').select(['port_id', 'ip_address', 'subnet_id']);
  for (const row of await rowsWhere(addresses, 'port_id', found)) {
    const port = ports.get(row.port_id ?? '');
    if (port)
      port.fixedIps = withItem(port.fixedIps, {
        address: row.ip_address,
        subnetId: pool.share(row.subnet_id),
      });
  }
  for (const port of ports.values()) if (port.fixedIps.length > 1) port.fixedIps.sort(byAddress);

  const groups = sql.selectFrom('securitygroupportbindings').selectAll();
  for (const row of await rowsWhere(groups, 'port_id', found)) {
    const port = ports.get(row.port_id);
    if (port) port.securityGroupIds = withItem(port.securityGroupIds, pool.share(row.security_group_id));
  }
  return ports.values();
}

/** `push` would make room for 16 more, and most ports have one or two. */
function withItem<Item>(items: Item[], item: Item): Item[] {
  if (items.length < 4) return items.concat([item]);
  items.push(item);
  return items;
}

function byAddress(left: FixedIp, right: FixedIp): number {
  return left.address < right.address ? -1 : 1;
}
