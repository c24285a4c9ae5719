import type { nb } from '@ovnkeeper/ovn';
import { ref, type DesiredRow, type Observed } from '@ovnkeeper/revision-sync';
import { externalId, ovnName, routerPortName } from '../../resources/names.js';
import type { Port } from '../../resources/records.js';
import type { FloatingIp } from '../../resources/floating-ip-records.js';
import type { Router } from '../../resources/router-records.js';
import { natTable } from './tables.js';
import type { RoutingFacts } from './facts.js';

/** The row of a floating IP that is associated with a port. */
export function floatingNatRows(floatingIp: FloatingIp, router: Router, facts: RoutingFacts): DesiredRow[] {
  const { id, portId, fixedAddress, mac } = floatingIp;
  if (!portId || !fixedAddress) return [];
  const { settings, resources, observed, haGroups } = facts;
  const distributed = settings.ovn.enable_distributed_floating_ip;
  const gatewayId = distributed ? router.primary?.id : undefined;
  const isCentral = distributed && isHeldByBalancer(id, resources.port(portId), fixedAddress, observed);
  return [
    natTable.row(
      id,
      {
        type: 'dnat_and_snat',
        logical_ip: fixedAddress,
        external_ip: floatingIp.address,
        logical_port: isCentral ? undefined : portId,
        external_mac: isCentral ? undefined : externalMac(floatingIp, resources.port(portId), facts),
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
      {
        // `get_floatingip` looks the row up by this UUID.
        uuid: id,
        parent: ref('Logical_Router', ovnName(router.id)),
        revision: floatingIp.revision,
      },
    ),
  ];
}

/**
 * A floating IP's `external_mac`, which moves the address to its port's chassis. As in `_update_dnat_entry_if_needed`,
 * it is set when the port comes up and then stays, so that traffic does not swing to the gateway and back.
 * @internal
 */
export function wantedExternalMac(floatingIp: {
  distributed: boolean;
  isUp: boolean;
  mac: string | undefined;
  present: string | undefined;
}): string | undefined {
  const { distributed, isUp, mac, present } = floatingIp;
  if (!distributed || !mac) return distributed ? present : undefined;
  return isUp || present === mac ? mac : undefined;
}

function externalMac(
  { id, mac }: FloatingIp,
  port: Port,
  { settings, observed }: RoutingFacts,
): string | undefined {
  const up = observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', port.id)?.row.up;
  const nat = observed.find<nb.NAT>('NAT', id)?.row;
  // A port that is being rebuilt has no state in OVN yet.
  const isUp = up ?? (!nat && port.status === 'ACTIVE');
  return wantedExternalMac({
    distributed: settings.ovn.enable_distributed_floating_ip,
    isUp,
    mac,
    present: nat?.external_mac,
  });
}

/**
 * Replies of a member must pass the gateway if its balancer has a floating IP. `_is_lb_member_fip` centralises any member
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
