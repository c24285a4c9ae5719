// A port's switch port, with its own DHCP rows, its QoS rows and its place in port groups.
import { oneOf, ref, type Desired } from '@ovnkeeper/revision-sync';
import { vlanTag } from './vlan-tag.js';
import { running, since } from '../../releases/releases.js';
import type { Selection } from '../../db/bulk.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import { prefixLengthOf } from '../../resources/addresses.js';
import { deviceOwner, externalId, ovnName } from '../../resources/names.js';
import type { Network, Port } from '../../resources/records.js';
import { groupsOfPort } from '../security/membership.js';
import {
  isExternal,
  parseBindingProfile,
  type BindingProfile,
  type Trunk,
} from '../../resources/binding-profile.js';
import { portAddresses } from './port-addresses.js';
import { loadPortFacts, type PortFacts } from './port-facts.js';
import { foreignDhcp, portDhcp } from './port-dhcp.js';
import {
  isHealthMonitorPort,
  isMetadataPort,
  isTrusted,
  mayBeOldLocalPort,
  routerOwners,
} from '../../resources/port-kinds.js';
import { addChassisOptions, baseOptions, copiedMtu, routerOptions, type Options } from './port-options.js';
import { portQos } from './port-qos.js';
import { loadPortRelations, portNeeds } from './port-relations.js';
import { checkLayout, switchIdOf } from '../../resources/switch-layout.js';
import { stampOn } from '../../resources/stamps.js';
import { virtualRole } from './virtual-ports.js';
import { switchPortOf, switchPortTable, type SwitchPortValues } from './tables.js';
import type { Wanted } from '../../extension/table.js';
import { dhcpOptionWarnings } from './extra-dhcp-options.js';

export async function loadPortUnits(ids: Selection, source: Source): Promise<Units> {
  const { resources } = source;
  await resources.loadPorts(ids);
  const ports =
    ids === 'all' ? [...resources.ports.values()] : ids.flatMap((id) => resources.ports.get(id) ?? []);
  const facts = await loadPortFacts(ids, ports, source);
  const relatedTo = await loadPortRelations(source.sql, ids === 'all' ? [] : ports, facts);
  return {
    ids: () => ports.filter(hasSwitchPort).map((port) => port.id),
    project(id) {
      const port = resources.ports.get(id);
      const related = (): ReturnType<typeof relatedTo> => relatedTo(id);
      if (!port) return { ...nothing, related };
      const { name, changedAt } = port;
      return {
        name,
        changedAt,
        rows: portRows(port, facts),
        warnings: portWarnings(port, facts),
        related,
        needs: () => portNeeds(port, facts),
      };
    },
  };
}

function hasSwitchPort(port: Port): boolean {
  return port.deviceOwner !== deviceOwner.floatingIp;
}

export function portWarnings(port: Port, facts: PortFacts): string[] {
  const warnings = dhcpOptionWarnings(
    facts.extraDhcpOptions.get(port.id) ?? [],
    port.vnicType === 'baremetal',
  );
  if (port.rivalHosts) {
    warnings.push(
      `it has ACTIVE bindings on ${[port.host, ...port.rivalHosts].join(' and ')}; that on ${port.host} counts. ` +
        'Delete the wrong one from ml2_port_bindings',
    );
  }
  return warnings;
}

export function portRows(port: Port, facts: PortFacts): Desired['rows'] {
  const network = facts.resources.network(port.networkId);
  checkLayout(network, facts);
  const switchId = switchIdOf(port, network, facts);
  if (!switchId || !hasSwitchPort(port)) return [];

  const profile = parseBindingProfile(port);
  const { type, options } = typeAndOptions(port, network, profile, facts);
  const extras = facts.extraDhcpOptions.get(port.id) ?? [];
  const dhcp4 = portDhcp(port, 4, extras, facts);
  const dhcp6 = portDhcp(port, 6, extras, facts);
  const qos = isExternal(port, profile) ? undefined : portQos(port, network, facts);
  const { addresses, portSecurity } =
    type === 'router' || type === 'vtep'
      ? { addresses: [type === 'router' ? 'router' : 'unknown'], portSecurity: [] }
      : portAddresses(port, type, Boolean(dhcp4 ?? dhcp6), facts);

  const trunk = profile.trunk ?? trunkWithoutProfile(port, facts);
  const { tag, tag_request } = vlanTag(port.id, trunk?.tag, facts);
  if (qos?.options) Object.assign(options, qos.options);

  const switchPort = switchPortTable.row(
    port.id,
    {
      name: port.id,
      ...(halfAttached(port, facts) ?? { type, addresses }),
      port_security: portSecurity,
      enabled: port.adminStateUp,
      parent_name: trunk?.parentId,
      tag,
      tag_request,
      dhcpv4_options: dhcp4?.target ?? foreignDhcp(port, 4, facts),
      dhcpv6_options: dhcp6?.target ?? foreignDhcp(port, 6, facts),
      ha_chassis_group: facts.haGroups.groupOfSwitchPort(port.id),
      options,
      external_ids: externalIds(port, type, switchId, profile, facts),
    },
    {
      parent: ref('Logical_Switch', ovnName(switchId)),
      revision: stampFor(port, type, facts),
      // The driver of a flavoured router may have taken the port out of OVN.
      optional:
        port.deviceOwner !== deviceOwner.routerGateway && Boolean(facts.routers.get(port.id)?.flavorId),
      memberOf: groupsOfPort(port, network, facts, type),
    },
  );
  const rows = [switchPort];
  if (dhcp4?.row) rows.unshift(dhcp4.row);
  if (dhcp6?.row) rows.unshift(dhcp6.row);
  return qos ? rows.concat(qos.rows) : rows;
}

/** A port that is being added to a router has the type in OVN before SQL links the two. Taking it away would make the port flap. */
function halfAttached(
  port: Port,
  facts: PortFacts,
): { type: string; addresses: readonly string[] } | undefined {
  if (!routerOwners.includes(port.deviceOwner) || facts.routers.has(port.id)) return undefined;
  const row = switchPortOf(port.id, facts);
  if (row?.type !== 'router' || row.options['router-port']) return undefined;
  return { type: row.type, addresses: row.addresses };
}

/** northd copies a stamp to SB. Where that makes Python raise the revision, each new stamp would call for another. */
function stampFor(port: Port, type: string, facts: PortFacts): number {
  const staysAsItIs =
    type === 'virtual' && facts.releases.writers.some(({ traits }) => traits.rebindsVirtualPorts);
  const present = staysAsItIs ? stampOn(switchPortOf(port.id, facts)) : NaN;
  return present < port.revision ? present : port.revision;
}

/** The first trunk driver wrote the parent and the tag to OVN alone, and not to the binding profile. */
function trunkWithoutProfile(port: Port, facts: PortFacts): Trunk | undefined {
  const trunk = facts.trunks.get(port.id);
  return trunk && switchPortOf(port.id, facts)?.parent_name === trunk.parentId ? trunk : undefined;
}

function typeAndOptions(
  port: Port,
  network: Network,
  profile: BindingProfile,
  facts: PortFacts,
): { type: string; options: Options } {
  if (facts.routers.get(port.id)?.flavorId === null) return { type: 'router', options: routerOptions(port) };

  const options = baseOptions();
  let type = intrinsicType(port, profile, facts);
  if (profile.vtep) {
    options['vtep-physical-switch'] = profile.vtep.physicalSwitch;
    options['vtep-logical-switch'] = profile.vtep.logicalSwitch;
  }
  const role = profile.vtep ? undefined : virtualRole(port, facts.claims.get(port.id) ?? [], facts.observed);
  if (role) {
    type ||= 'virtual';
    options['virtual-ip'] = role.address;
    options['virtual-parents'] = role.parentIds.join(',');
  }
  if (profile.representor) {
    options['vif-plug-type'] = 'representor';
    options['vif-plug-mtu-request'] = copiedMtu(port, network);
    options['vif-plug:representor:pf-mac'] = profile.representor.pfMac;
    options['vif-plug:representor:vf-num'] = String(profile.representor.vfNumber);
  }
  // An HA chassis group binds an external port.
  if (type !== 'external') addChassisOptions(options, port, type, profile, facts);
  if (facts.releases.target.traits.floodsReportsToPorts && type !== 'vtep' && type !== 'localport')
    options.mcast_flood_reports = since(running(facts.releases), 'floodsReportsToPorts', () => 'true');
  return { type, options };
}

/** The type that a port has whatever other ports say of it. */
function intrinsicType(port: Port, profile: BindingProfile, facts: PortFacts): string {
  if (profile.vtep) return 'vtep';
  if (isExternal(port, profile)) return 'external';
  if (isMetadataPort(port)) return 'localport';
  const { healthMonitorOwner } = facts.releases.target.traits;
  // The first versions of Zed take the newer owner for an instance's.
  if (isHealthMonitorPort(port))
    return !healthMonitorOwner && switchPortOf(port.id, facts)?.type === '' ? '' : 'localport';
  if (!healthMonitorOwner && port.deviceOwner === deviceOwner.distributed) return 'localport';
  // Earlier releases gave metadata and health-monitor ports other owners. One that they made must go on working.
  return mayBeOldLocalPort(port) && switchPortOf(port.id, facts)?.type === 'localport' ? 'localport' : '';
}

function externalIds(
  port: Port,
  type: string,
  switchId: string,
  profile: BindingProfile,
  facts: PortFacts,
): SwitchPortValues['external_ids'] {
  const cidrs: string[] = [];
  const addressScopes: Record<number, string> = {};
  for (const { address, subnetId } of profile.vtep ? [] : port.fixedIps) {
    const { cidr, ipVersion, addressScopeId } = facts.resources.subnet(subnetId);
    cidrs.push(`${address}/${prefixLengthOf(cidr)}`);
    if (addressScopeId) addressScopes[ipVersion] = addressScopeId;
  }
  const segmentId = switchId === port.networkId ? undefined : switchId;
  const releases = running(facts.releases);
  const detail = (value: string): Wanted<string> => since(releases, 'portDetailKeys', () => value);
  return {
    [externalId.portName]: port.name,
    [externalId.deviceId]: port.deviceId,
    [externalId.deviceOwner]: port.deviceOwner,
    [externalId.projectId]: port.projectId,
    [externalId.networkName]: ovnName(port.networkId),
    [externalId.cidrs]: cidrs.join(' '),
    [externalId.addressScope4]: detail(addressScopes[4] ?? ''),
    [externalId.addressScope6]: detail(addressScopes[6] ?? ''),
    [externalId.securityGroupIds]: isTrusted(port) ? '' : port.securityGroupIds.join(' '),
    [externalId.vnicType]: detail(port.vnicType),
    [externalId.portCapabilities]: detail(profile.capabilities.join(';')),
    [externalId.mtu]: since(facts.releases, 'portDetailKeys', ({ traits }) =>
      (type === 'localport' && traits.localPortMtu) || profile.representor
        ? mtuOf(port, segmentId, facts)
        : '',
    ),
    [externalId.portSegmentId]: segmentId,
    [externalId.portFip]: floatingAddress(port, facts),
  };
}

function mtuOf(port: Port, segmentId: string | undefined, { resources }: PortFacts): Wanted<string> {
  const network = resources.network(port.networkId);
  // `_get_port_options` has no network at hand for a segment's new metadata port. The first update mends that.
  if (segmentId && port.revision <= 1) return oneOf(String(network.mtu), 'None');
  return copiedMtu(port, network);
}

/** With several floating IPs the last one written wins, and `_delete_floatingip` of any removes the key. */
function floatingAddress(port: Port, { floatingIps }: PortFacts): Wanted<string> {
  const all = floatingIps.get(port.id);
  if (!all) return undefined;
  const addresses = all.map(({ address }) => address);
  const mayHaveLostOne = port.fixedIps.some(
    ({ address }) => !address.includes(':') && !all.some(({ fixedAddress }) => fixedAddress === address),
  );
  return mayHaveLostOne ? oneOf(...addresses, undefined) : oneOf(...addresses);
}
