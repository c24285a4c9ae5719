import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import type { Network, Port } from '../model/records.js';
import type { Settings } from '../settings/index.js';
import { hasPortSecurity } from '../switching/port-addresses.js';
import { isTrusted } from '../switching/port-kinds.js';
import { communityGroupName, DROP_GROUP, portGroupName, PVLAN_DROP_GROUP, pvlanGroupName } from './names.js';
import { isCommunityName, isPrivateVlan } from './pvlan.js';

/** The port groups that a port's row belongs to. */
export function groupsOfPort(
  port: Port,
  network: Pick<Network, 'id' | 'pvlan'>,
  settings: Settings,
): NonNullable<DesiredRow['memberOf']> {
  const groups: string[] = [];
  if (hasPortSecurity(port, settings)) groups.push(DROP_GROUP);
  if (!isTrusted(port)) groups.push(...port.securityGroupIds.map(portGroupName));
  if (port.pvlanType && isPrivateVlan(network, settings))
    groups.push(PVLAN_DROP_GROUP, roleGroup(network.id, port.pvlanType, port.pvlanCommunity));
  return groups.map((group) => ({ holder: ref('Port_Group', group), column: 'ports' }));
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
