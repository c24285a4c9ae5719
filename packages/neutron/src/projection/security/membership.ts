import { ref, type DesiredRow, type Observed } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import type { Network, Port } from '../../resources/records.js';
import { hasPortSecurity, isTrusted } from '../../resources/port-kinds.js';
import { communityGroupName, DROP_GROUP, portGroupName, PVLAN_DROP_GROUP, pvlanGroupName } from './names.js';
import { isCommunityName, isPrivateVlan } from './pvlan.js';

/** The port groups that a port's row, of this `type`, belongs to. */
export function groupsOfPort(
  port: Port,
  network: Pick<Network, 'id' | 'pvlan'>,
  facts: Pick<Facts, 'settings' | 'observed'>,
  type: string,
): NonNullable<DesiredRow['memberOf']> {
  const { settings, observed } = facts;
  const groups: string[] = [];
  // `update_port` adds a VTEP port, and `create_port` does not. Doing it here would cut off its gateway.
  if (hasPortSecurity(port, settings) && (type !== 'vtep' || isInDropGroup(port, observed)))
    groups.push(DROP_GROUP);
  if (!isTrusted(port)) groups.push(...port.securityGroupIds.map(portGroupName));
  if (port.pvlanType && isPrivateVlan(network, settings))
    groups.push(PVLAN_DROP_GROUP, roleGroup(network.id, port.pvlanType, port.pvlanCommunity));
  return groups.map((group) => ({ holder: ref('Port_Group', group), column: 'ports' }));
}

function isInDropGroup(port: Port, observed: Observed): boolean {
  const uuid = observed.find('Logical_Switch_Port', port.id)?.row._uuid ?? '';
  return observed.holders('Port_Group', 'ports', uuid).some(({ key }) => key === DROP_GROUP);
}

function roleGroup(
  networkId: string,
  type: NonNullable<Port['pvlanType']>,
  community: string | undefined,
): string {
  if (type !== 'community') return pvlanGroupName(networkId, type);
  if (!isCommunityName(community))
    throw new Error(`${JSON.stringify(community ?? '')} cannot name a community in OVN`);
  return communityGroupName(networkId, community);
}
