import { contentDifferences, northboundContent, type Content } from '@ovnkeeper/testbed';
import type { Test } from 'tap';
import { describeChange, faultsAfter } from '../api/upstream-faults.js';
import type { LiveCloud } from './live-cloud.js';

/** These change with every update and every ping. Python also closes the gaps between a group's priorities. */
const COUNTERS = [
  /^HA_Chassis\[.* priority$/,
  /external_ids:neutron:revision_number$/,
  /^NB_Global\[\] (\w+_cfg|\w+_timestamp|external_ids:neutron:liveness_check_at)$/,
];

/** On a router's switch port, Zed's `update_port` writes these keys and its `update_router_port` removes them. The later one wins. */
function racedByPython(content: Content): RegExp[] {
  return [...content].flatMap(([place, value]) => {
    const port = /^Logical_Switch_Port\[.* \| (.*)\] type$/.exec(place)?.[1];
    return port && value === 'router'
      ? new RegExp(`${port}\\] options:(mcast_flood_reports|requested-chassis)$`)
      : [];
  });
}

/** A repair would undo nothing that Python meant to write. */
export async function checkAudit(t: Test, cloud: LiveCloud): Promise<void> {
  const drift = await cloud.audit();
  const faultBehind = faultsAfter(cloud.api.calls);
  t.strictSame(drift.filter((change) => !faultBehind(change)).map(describeChange), [], 'all drift is real');
  for (const fault of new Set(drift.flatMap((change) => faultBehind(change) ?? []))) t.comment(fault);
}

/** After a repair, Python writes every resource again. Neither side may then have anything to change. */
export async function checkAgreement(t: Test, cloud: LiveCloud): Promise<void> {
  // The first time, these change SQL: they make the caller's default group, and give metadata ports IPv6 addresses.
  await cloud.touch(['subnets']);
  await cloud.api.list('security-groups', '');
  // `create_floatingip` overlooks the network's QoS policy, and the first update makes up for it.
  await cloud.touch(['floatingips']);
  await cloud.repair();
  await cloud.settled();
  const [before, since] = [await northboundContent(cloud.reference.nb), Date.now()];
  await cloud.touch();
  await cloud.settled();
  const after = await northboundContent(cloud.reference.nb);
  const raced = (await cloud.writers()).includes('Zed') ? racedByPython(after) : [];
  t.strictSame(contentDifferences(before, after, [...COUNTERS, ...raced]), [], 'Python undoes nothing');
  t.strictSame(await cloud.serverWritesSince(since), [], 'the server undoes nothing');
}
