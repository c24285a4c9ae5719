// OVN's match language has no dashes in the names of groups and sets, so ids appear with underscores.

/** Holds every port with port security. Its ACLs drop what no rule allows. @internal */
export const DROP_GROUP = 'neutron_pg_drop';
/** The same for the ports of private VLANs. */
export const PVLAN_DROP_GROUP = 'pvlan_pg_drop';

/** Text that becomes part of a name in a match must not be able to end that name. */
function symbol(text: string): string {
  if (!/^[\w.-]+$/.test(text)) throw new Error(`${JSON.stringify(text)} cannot be part of a name in OVN`);
  return text.replaceAll('-', '_');
}

export function portGroupName(securityGroupId: string): string {
  return `pg_${symbol(securityGroupId)}`;
}

export function addressSetName(addressGroupId: string, family: 'ip4' | 'ip6'): string {
  return `ag_${symbol(addressGroupId)}_${family}`;
}

export function pvlanGroupName(networkId: string, type: 'isolated' | 'promiscuous'): string {
  return `pvlan_${type}_${symbol(networkId)}`;
}

export function communityGroupName(networkId: string, community: string): string {
  return `pvlan_community_${symbol(community)}_${symbol(networkId)}`;
}

const SPELLED_ID = /_([\da-f]{8}(?:_[\da-f]{4}){3}_[\da-f]{12})(?:_ip[46])?$/;

/** The id that ends one of the names above. */
export function idInName(name: string): string | undefined {
  return SPELLED_ID.exec(name)?.[1]?.replaceAll('_', '-');
}
