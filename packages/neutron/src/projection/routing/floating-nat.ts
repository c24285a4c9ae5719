import type { nb } from '@ovnkeeper/ovn';
import { oneOf, ref, type DesiredRow, type Observed } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import { externalId, ovnName, routerPortName } from '../../resources/names.js';
import type { Port } from '../../resources/records.js';
import type { FloatingIp } from '../../resources/floating-ip-records.js';
import type { Router } from '../../resources/router-records.js';

/** The row of a floating IP that is associated with a port. */
export function floatingNatRows(floatingIp: FloatingIp, router: Router, facts: Facts): DesiredRow[] {
  const { id, portId, fixedAddress, mac } = floatingIp;
  if (!portId || !fixedAddress) return [];
  const { settings, resources, observed, haGroups } = facts;
  const distributed = settings.ovn.enable_distributed_floating_ip;
  const gatewayId = distributed ? router.primary?.id : undefined;
  const isCentral = distributed && isHeldByBalancer(id, resources.port(portId), fixedAddress, observed);
  return [
    {
      table: 'NAT',
      key: id,
      // The API looks the row up by this UUID.
      uuid: id,
      parent: ref('Logical_Router', ovnName(router.id)),
      revision: floatingIp.revision,
      values: {
        type: 'dnat_and_snat',
        logical_ip: fixedAddress,
        external_ip: floatingIp.address,
        logical_port: isCentral ? undefined : portId,
        external_mac:
          distributed && !isCentral ? externalMac(mac, resources.port(portId), observed) : undefined,
        gateway_port:
          gatewayId && haGroups.isHosted(gatewayId)
            ? ref('Logical_Router_Port', routerPortName(gatewayId))
            : undefined,
        options: { stateless: String(settings.ovn.stateless_nat_enabled) },
        external_ids: {
          [externalId.fipId]: id,
          [externalId.fipPortId]: portId,
          [externalId.routerName]: ovnName(router.id),
          [externalId.fipExternalMac]: mac,
          [externalId.fipNetworkId]: floatingIp.networkId,
        },
      },
    },
  ];
}

/** The MAC moves the address to the port's chassis. It is set when the port comes up, and then stays. */
function externalMac(mac: string, port: Port, observed: Observed): unknown {
  const up = observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', port.id)?.row.up;
  if (up) return mac;
  // A port that is being rebuilt has no state in OVN yet.
  return up === undefined && port.status === 'ACTIVE' ? oneOf(mac, undefined) : oneOf(undefined, mac);
}

/**
 * Replies of a member must pass the gateway if its balancer has a floating IP. Neutron centralises any member
 * whose address it writes, and Octavia only those that need it, so for the others the present row decides.
 */
function isHeldByBalancer(id: string, port: Port, address: string, observed: Observed): boolean {
  const subnetId = port.fixedIps.find((ip) => ip.address === address)?.subnetId;
  const portSwitch = observed.find<nb.LogicalSwitch>('Logical_Switch', ovnName(port.networkId));
  const balancers = observed
    .search('Load_Balancer', membersOf, `${address} ${subnetId}`)
    .filter(({ row }) => portSwitch?.row.load_balancer.includes(row._uuid));
  if (balancers.length === 0) return false;
  if (balancers.some(({ row }) => hasFloatingIp(row, observed))) return true;
  return observed.find<nb.NAT>('NAT', id)?.row.logical_port === undefined;
}

function hasFloatingIp({ external_ids }: nb.LoadBalancer, observed: Observed): boolean {
  if (external_ids['neutron:vip_fip']) return true;
  const vipPortId = external_ids['neutron:vip_port_id'] ?? '';
  const vipPort = observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', vipPortId);
  return vipPort?.row.external_ids[externalId.portFip] !== undefined;
}

/** Octavia lists each pool's members as `member_<id>_<address>:<port>_<subnet id>`. */
function membersOf({ external_ids }: nb.LoadBalancer): string[] {
  return Object.entries(external_ids)
    .filter(([key]) => key.startsWith('pool_'))
    .flatMap(([, members]) => [...members.matchAll(/_([\d.]+):\d+_([\da-f-]+)/g)])
    .map(([, address, subnetId]) => `${address} ${subnetId}`);
}
