// A port is virtual when other ports, its parents, list its address among their allowed address pairs.
//
// Neutron has two rules, and whichever ran last decided. When a parent changes, `_set_unset_virtual_port_type`
// marks an unbound port anywhere on the network. When the port itself changes,
// `get_port_type_virtual_and_parents` looks for parents in the port's subnet, bound or not.
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import type { Port } from '../../resources/records.js';
import type { Claim } from '../../resources/port-details.js';
import { switchPortOf } from './tables.js';

export interface VirtualRole {
  address: string;
  parentIds: string[];
}

/** `claims` are in the order of the port's addresses. */
export function virtualRole(
  port: Port,
  claims: readonly Claim[],
  observed: Observed,
): VirtualRole | undefined {
  const [first] = claims;
  if (!first) return undefined;

  // Where both rules agree, there is no doubt. The first does not run for a parent that is itself virtual.
  const isUnbound = port.vifType === 'unbound';
  const certain = claims.filter(
    (claim) =>
      isUnbound && claim.sharesSubnet && switchPortOf(claim.parentId, { observed })?.type !== 'virtual',
  );
  const present = switchPortOf(port.id, { observed });
  const role = present && presentRole(present);
  if (role && isPossible(role, claims, certain)) return role;
  if (present && !role && present.type !== 'virtual' && certain.length === 0) return undefined;

  // A bound port that turned virtual would lose its binding, and its instance the network.
  if (!isUnbound) return undefined;
  const { address } = claims.find((claim) => claim.sharesSubnet) ?? first;
  const parentIds = claims.filter((claim) => claim.address === address).map((claim) => claim.parentId);
  return { address, parentIds };
}

function presentRole({ options }: nb.LogicalSwitchPort): VirtualRole | undefined {
  const { 'virtual-ip': address, 'virtual-parents': parents } = options;
  return address && parents ? { address, parentIds: parents.split(',') } : undefined;
}

function isPossible(role: VirtualRole, claims: readonly Claim[], certain: readonly Claim[]): boolean {
  const listed = new Set(role.parentIds);
  const claimants = new Set(claims.map((claim) => claim.parentId));
  return (
    claims.some((claim) => claim.address === role.address) &&
    role.parentIds.every((id) => claimants.has(id)) &&
    certain.every((claim) => claim.address !== role.address || listed.has(claim.parentId))
  );
}
