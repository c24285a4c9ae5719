import type { nb } from '@ovnkeeper/ovn';

/** @internal */
export const priority = {
  drop: 1000,
  loggedDrop: 1001,
  allow: 1002,
  pvlanDrop: 1010,
  pvlanAllow: 1011,
  community: 1012,
} as const;

/** What tells one ACL of a group from another. */
export type AclIdentity = Pick<nb.ACL, 'direction' | 'priority' | 'match'>;

export function aclKey(group: string, acl: AclIdentity): string {
  return `${group} ${acl.direction} ${acl.priority} ${acl.match}`;
}

/** The two ACLs that match all IP traffic from and to a group's ports. */
export function allIpTraffic(group: string, rank: number): AclIdentity[] {
  return [
    { direction: 'from-lport', priority: rank, match: `inport == @${group} && ip` },
    { direction: 'to-lport', priority: rank, match: `outport == @${group} && ip` },
  ];
}
