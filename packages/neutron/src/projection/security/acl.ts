import type { nb } from '@ovnkeeper/ovn';
import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';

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

export function aclRow(group: string, acl: AclIdentity, values: DesiredRow['values']): DesiredRow {
  return {
    table: 'ACL',
    key: aclKey(group, acl),
    parent: ref('Port_Group', group),
    values: { direction: acl.direction, priority: acl.priority, match: acl.match, ...values },
  };
}

/** The two ACLs that match all IP traffic from and to a group's ports. */
export function allIpTraffic(group: string, rank: number): AclIdentity[] {
  return [
    { direction: 'from-lport', priority: rank, match: `inport == @${group} && ip` },
    { direction: 'to-lport', priority: rank, match: `outport == @${group} && ip` },
  ];
}

export function portGroupRow(name: string, externalIds: Record<string, string> = {}): DesiredRow {
  return { table: 'Port_Group', key: name, values: { name, external_ids: externalIds } };
}
