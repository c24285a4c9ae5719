import type { nb } from '@ovnkeeper/ovn';
import { wantedExternalMac } from './external-mac.js';
import { isCentral } from './router-ports.js';
import { asWritten, running, since, type Writer } from '../../releases/releases.js';
import { ref, type DesiredRow, type Entry, type Observed } from '@ovnkeeper/revision-sync';
import { externalId, ovnName } from '../../resources/names.js';
import type { Port } from '../../resources/records.js';
import type { FloatingIp } from '../../resources/floating-ip-records.js';
import type { Router } from '../../resources/router-records.js';
import { natTable } from './tables.js';
import type { RoutingFacts } from './facts.js';
import { presentRow } from '../../extension/adoption.js';
import { switchPortOf } from '../switching/tables.js';
import { natGatewayPort } from './nat-gateway.js';
import { withUuids } from '../../extension/places.js';

/** The row of a floating IP that is associated with a port. */
export function floatingNatRows(floatingIp: FloatingIp, router: Router, facts: RoutingFacts): DesiredRow[] {
  const { id, portId, fixedAddress, mac } = floatingIp;
  if (!portId || !fixedAddress) return [];
  const { settings, resources, observed } = facts;
  const releases = running(facts.releases);
  const { address, networkId } = floatingIp;
  const distributed = settings.ovn.enable_distributed_floating_ip;
  const port = resources.port(portId);
  const parent = ref('Logical_Router', ovnName(router.id));
  const present = presentRow({ table: 'NAT', key: id, parent }, observed, () =>
    unmarkedRowsFor(address, observed),
  )?.row;
  const isHeld = distributed && isHeldByBalancer(present, port, fixedAddress, observed);
  // A port that is being rebuilt has no state in OVN yet.
  const isUp = switchPortOf(portId, facts)?.up ?? (!present && port.status === 'ACTIVE');
  const row = natTable.row(
    id,
    {
      type: 'dnat_and_snat',
      logical_ip: fixedAddress,
      external_ip: address,
      logical_port: isHeld ? undefined : portId,
      external_mac: isHeld
        ? undefined
        : wantedExternalMac({ distributed, isUp, mac, present: present?.external_mac }),
      gateway_port: asWritten(releases, (writer) =>
        natGatewayPort(router, { address, networkId, named: namedGateway(router, writer, facts) }, facts),
      ),
      options: {
        stateless: since(releases, 'statelessOption', (writer) =>
          String(writer.settings.ovn.stateless_nat_enabled),
        ),
      },
      external_ids: {
        [externalId.fipId]: id,
        [externalId.fipPortId]: portId,
        [externalId.routerName]: ovnName(router.id),
        [externalId.fipExternalMac]: mac,
        [externalId.fipNetworkId]: networkId,
      },
    },
    // `get_floatingip` looks a row up by the floating IP's id as its UUID first.
    { uuid: present?._uuid ?? id, parent, revision: floatingIp.revision },
  );
  return [row];
}

/** The port that `_create_or_update_floatingip` names. */
function namedGateway(router: Router, { traits, settings }: Writer, facts: RoutingFacts): Port | undefined {
  const { primary } = router;
  const isNamed = {
    never: false,
    always: true,
    central: primary && isCentral(primary, router, facts),
    distributed: settings.ovn.enable_distributed_floating_ip,
  }[traits.namesNatGateway];
  return isNamed ? primary : undefined;
}

/** Early releases wrote floating IPs without `external_ids`, and so does `ovn-nbctl lr-nat-add`. */
function unmarkedRowsFor(address: string, observed: Observed): Entry<nb.NAT>[] {
  return observed.search('NAT', addressOfUnmarked, address, [[['external_ip', '==', address]]]);
}

function addressOfUnmarked({ type, external_ip, external_ids }: nb.NAT): string[] {
  return type === 'dnat_and_snat' && !external_ids[externalId.fipId] ? [external_ip] : [];
}

/** Unmarked rows on Neutron's routers that translate the address, and that none of the `wanted` rows takes over. */
export function strayNatWarnings(
  { address }: FloatingIp,
  wanted: readonly DesiredRow[],
  observed: Observed,
): string[] {
  return unmarkedRowsFor(address, observed)
    .filter(({ row, parent }) => parent?.unit && !wanted.some(({ uuid }) => uuid === row._uuid))
    .map(
      ({ row, parent }) =>
        `the NAT row ${row._uuid} of ${parent?.key} translates it to ${row.logical_ip}, and has no marker of Neutron's: delete it if it is a leftover`,
    );
}

/**
 * Replies of a member must pass the gateway if its balancer has a floating IP. `_is_lb_member_fip` centralises any member
 * whose address it writes, and Octavia only those that need it, so for the others the present row decides.
 */
function isHeldByBalancer(nat: nb.NAT | undefined, port: Port, address: string, observed: Observed): boolean {
  const subnetId = port.fixedIps.find((ip) => ip.address === address)?.subnetId;
  const portSwitch = observed.find<nb.LogicalSwitch>('Logical_Switch', ovnName(port.networkId));
  const balancers = observed
    .search('Load_Balancer', membersOf, `${address} ${subnetId}`, withUuids(portSwitch?.row.load_balancer))
    .filter(({ row }) => portSwitch?.row.load_balancer.includes(row._uuid));
  if (balancers.length === 0) return false;
  if (balancers.some(({ row }) => hasFloatingIp(row, observed))) return true;
  return nat?.logical_port === undefined;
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
