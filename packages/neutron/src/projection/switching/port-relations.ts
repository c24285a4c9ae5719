// Which other units a port refers to, and which a change to it can affect: by SQL now, and by OVN before.
import type { nb } from '@ovnkeeper/ovn';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import type { Database } from '../../db/tables/index.js';
import {
  externalId,
  idOfOvnName,
  ovnName,
  routerPortName,
  sortedWords,
  unitKey,
} from '../../resources/names.js';
import type { Port } from '../../resources/records.js';
import { loadDnsNames, type DnsName } from '../../resources/dns-names.js';
import { loadClaimedPorts } from '../../resources/port-details.js';
import { dnsRecordsOf, reverseName } from './dns-records.js';
import type { PortFacts } from './port-facts.js';
import { isMetadataPort } from '../../resources/port-kinds.js';
import { switchIdOf } from '../../resources/switch-layout.js';
import { marked } from '../../extension/places.js';

export function portNeeds(port: Port, facts: PortFacts): UnitKey[] {
  const network = facts.resources.network(port.networkId);
  return [
    'global',
    unitKey('network', switchIdOf(port, network, facts) ?? network.id),
    ...(network.pvlan ? [unitKey('pvlan', network.id)] : []),
    ...port.securityGroupIds.map((id) => unitKey('securityGroup', id)),
    ...port.fixedIps.map(({ subnetId }) => unitKey('subnet', subnetId)),
  ];
}

export async function loadPortRelations(
  sql: Database,
  ports: readonly Port[],
  facts: PortFacts,
): Promise<(portId: string) => UnitKey[]> {
  const named = ports.filter((port) => port.deviceId !== '').map((port) => port.id);
  const dnsNames = await loadDnsNames(sql, 'ports.id', named);
  const claimed = await loadClaimedPorts(
    sql,
    ports.filter((port) => facts.addressPairs.has(port.id)),
  );
  return (portId) => {
    const port = facts.resources.ports.get(portId);
    return [
      ...(port ? presentRelations(port, facts) : []),
      ...(claimed.get(portId) ?? []).map(({ claimedId }) => unitKey('port', claimedId ?? portId)),
      ...formerRelations(portId, facts),
      ...staleDnsUnits(portId, dnsNames.get(portId), facts),
    ];
  };
}

function presentRelations(port: Port, facts: PortFacts): UnitKey[] {
  const network = facts.resources.network(port.networkId);
  const routerId = facts.routers.get(port.id)?.routerId;
  return [
    ...(network.pvlan ? [unitKey('pvlan', network.id)] : []),
    ...(routerId ? [unitKey('router', routerId)] : []),
    ...(facts.floatingIps.get(port.id) ?? []).map(({ id }) => unitKey('floatingIp', id)),
    ...(isMetadataPort(port) ? network.subnets.map(({ id }) => unitKey('subnet', id)) : []),
  ];
}

function formerRelations(portId: string, { observed }: PortFacts): UnitKey[] {
  const switchPort = observed.find('Logical_Switch_Port', portId);
  const groups = switchPort ? observed.holders('Port_Group', 'ports', switchPort.row._uuid) : [];
  return [
    observed.find('Logical_Router_Port', routerPortName(portId)),
    ...observed.search('Logical_Switch_Port', parentsOf, portId, [[['type', '==', 'virtual']]]),
    ...observed.search('NAT', portOfFloatingIp, portId, [marked(externalId.fipPortId, portId)]),
    ...groups.filter(({ unit }) => unit?.startsWith('pvlan:')),
  ].flatMap((entry) => entry?.unit ?? []);
}

function parentsOf({ type, options }: nb.LogicalSwitchPort): string[] {
  return type === 'virtual' ? (options['virtual-parents']?.split(',') ?? []) : [];
}

function portOfFloatingIp({ external_ids }: nb.NAT): string[] {
  const portId = external_ids[externalId.fipPortId];
  return portId ? [portId] : [];
}

/** A DNS unit costs as much as its network has ports, so a mere change of status must not bring it in. */
function staleDnsUnits(portId: string, dns: DnsName | undefined, facts: PortFacts): UnitKey[] {
  const { observed, resources, settings } = facts;
  const port = resources.ports.get(portId);
  const network = port && resources.network(port.networkId);
  const switchId = port && network && switchIdOf(port, network, facts);
  const formerName = observed.find('Logical_Switch_Port', portId)?.parent?.key;
  const formerId = formerName && idOfOvnName(formerName);
  const hasLeft = formerId && formerId !== switchId && observed.find('DNS', formerName);
  const stale = hasLeft ? [unitKey('dns', formerId)] : [];
  if (!port || !network || !switchId) return stale;

  const present = observed.find<nb.DNS>('DNS', ovnName(switchId))?.row.records;
  const isCurrent = dns
    ? dnsRecordsOf(port, dns, network, settings).every(
        ([name, value]) => sortedWords(present?.[name] ?? '') === sortedWords(value),
      )
    : !present || port.fixedIps.every(({ address }) => present[reverseName(address)] === undefined);
  return isCurrent ? stale : [...stale, unitKey('dns', switchId)];
}
