// Which other units a change to a network or a subnet can affect. Only scoped runs ask.
import type { nb } from '@ovnkeeper/ovn';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { groupBy, rowsWhere } from '../../db/bulk.js';
import type { Facts, Source } from '../../extension/extension.js';
import { deviceOwner, externalId, ovnName, unitKey } from '../../resources/names.js';
import type { Network } from '../../resources/records.js';
import { dhcpKey, servesDhcp } from './dhcp-syntax.js';
import { routerOwners } from '../../resources/port-kinds.js';
import { switchIdsOf } from '../../resources/switch-layout.js';
import { marked } from '../../extension/places.js';

interface Device {
  id: string;
  device_owner: string;
  device_id: string;
}

export async function loadNetworkRelations(
  networks: readonly Network[],
  source: Source,
): Promise<(network: Network) => UnitKey[]> {
  const ports = source.sql.selectFrom('ports').select(['network_id', 'id', 'device_owner', 'device_id']);
  const infrastructure = ports.where('device_owner', 'in', [...routerOwners, deviceOwner.distributed]);
  const byReach = groupBy(networks, (network) => affectsEveryPort(network, source));
  const ids = (all: boolean): string[] => byReach.get(all)?.map(({ id }) => id) ?? [];
  const devices = groupBy(
    [
      ...(await rowsWhere(ports, 'network_id', ids(true))),
      ...(await rowsWhere(infrastructure, 'network_id', ids(false))),
    ],
    (port) => port.network_id,
  );
  return (network) => [
    ...switchIdsOf(network, source.settings).flatMap((id) => [unitKey('network', id), unitKey('dns', id)]),
    unitKey('pvlan', network.id),
    ...network.subnets.map(({ id }) => unitKey('subnet', id)),
    ...(devices.get(network.id) ?? []).flatMap(unitsOfDevice),
  ];
}

/** A lost switch took its ports with it, and ports inherit a network's QoS policy. */
function affectsEveryPort(network: Network, { observed, settings }: Facts): boolean {
  if (network.qosPolicyId) return true;
  return switchIdsOf(network, settings).some((id) => {
    const present = observed.find<nb.LogicalSwitch>('Logical_Switch', ovnName(id));
    if (!present || present.row.qos_rules.length > 0) return true;
    const parentKey = ovnName(id);
    return observed
      .search('Logical_Switch_Port', networkOfGuaranteedPort, ovnName(network.id), [{ parentKey }])
      .some(({ parent }) => parent?.key === parentKey);
  });
}

function networkOfGuaranteedPort({ options, external_ids }: nb.LogicalSwitchPort): string[] {
  return options.qos_min_rate === undefined ? [] : [external_ids[externalId.networkName] ?? ''];
}

export async function loadSubnetRelations(
  ids: readonly string[],
  { sql, observed, resources }: Source,
): Promise<(subnetId: string) => UnitKey[]> {
  const ports = sql
    .selectFrom('ipallocations')
    .innerJoin('ports', 'ports.id', 'ipallocations.port_id')
    .select(['subnet_id', 'id', 'device_owner', 'device_id']);
  // Ports refer to the subnet's row, so all of them care when it comes or goes.
  const byReach = groupBy(ids, (id) => {
    const subnet = resources.subnets.get(id);
    return Boolean(subnet && servesDhcp(subnet)) !== Boolean(observed.find('DHCP_Options', dhcpKey(id)));
  });
  const devices = groupBy(
    [
      ...(await rowsWhere(ports, 'subnet_id', byReach.get(true) ?? [])),
      ...(await rowsWhere(
        ports.where('device_owner', 'in', routerOwners),
        'subnet_id',
        byReach.get(false) ?? [],
      )),
    ],
    (port) => port.subnet_id,
  );
  return (subnetId) => [
    ...(devices.get(subnetId) ?? []).flatMap(unitsOfDevice),
    ...observed
      .search('DHCP_Options', subnetOfPortsRow, subnetId, [marked('subnet_id', subnetId)])
      .flatMap((entry) => entry.unit ?? []),
  ];
}

function subnetOfPortsRow({ external_ids: { subnet_id, port_id } }: nb.DHCPOptions): string[] {
  return subnet_id && port_id ? [subnet_id] : [];
}

function unitsOfDevice({ id, device_owner, device_id }: Device): UnitKey[] {
  if (device_owner === deviceOwner.floatingIp) return [unitKey('floatingIp', device_id)];
  const port = unitKey('port', id);
  return routerOwners.includes(device_owner) && device_id ? [port, unitKey('router', device_id)] : [port];
}
