import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { aclKey, allIpTraffic, priority } from './acl.js';
import { DROP_GROUP } from './names.js';

/** The ACLs of the common drop, at the priority of any release. */
export function commonDropAcls(observed: Observed): nb.ACL[] {
  return [priority.drop, priority.loggedDrop]
    .flatMap((rank) => allIpTraffic(DROP_GROUP, rank))
    .flatMap((acl) => observed.find<nb.ACL>('ACL', aclKey(DROP_GROUP, acl))?.row ?? []);
}
