import { candidates } from '@ovnkeeper/l3-scheduler';
import { ineligibleMembers, isUnhosted, type Group, type Pool } from './group-scheduler.js';

/** What is wrong with a group as it is now. */
export function warningsAbout(group: Group, pool: Pool): string[] {
  if (group.foreign) return ['its gateway uses an HA chassis group of another owner, which is left alone'];
  const gateway = group.port ? `its gateway ${group.port}` : 'its gateway';
  if (isUnhosted(group, pool)) {
    const subject =
      group.serves === 'ports' ? 'no chassis serves its external ports' : `${gateway} is unhosted`;
    const cause = whyNoCandidate(group, pool);
    return [cause ? `${subject}: ${cause}` : subject];
  }
  const ineligible = ineligibleMembers(group, pool);
  if (ineligible.length === 0) return [];
  const subject = group.isList ? `the list of ${gateway}` : 'its HA chassis group';
  return [`${subject} has members that are gone or not eligible: ${ineligible.join(', ')}`];
}

/** Undefined if some chassis could take the group. */
export function whyNoCandidate(
  { needs, serves, isUnplaced }: Group,
  { kind, chassis }: Pool,
): string | undefined {
  if (isUnplaced)
    return 'the Neutron release that made it gives no chassis to a gateway on a tunnelled network';
  const open = chassis.filter((one) => !one.drained);
  if (candidates(needs, open).length > 0) return undefined;
  if (candidates(needs, chassis).length > 0) return 'every eligible chassis is drained';

  const conditions: string[] = [];
  if (needs.physnet) conditions.push(`maps ${needs.physnet}`);
  if (needs.zoneHints.length > 0) conditions.push(`is in zone ${needs.zoneHints.join(' or ')}`);
  else if (serves !== 'gateway')
    conditions.push('is without a zone, as it must be where there are no zone hints');
  const subject = kind === 'port' ? 'other external-port host' : 'gateway chassis';
  if (chassis.length === 0 || conditions.length === 0) {
    return `there is no ${subject}${chassis.length > 0 ? ' that maps its physical networks' : ''}`;
  }
  return `no ${subject} ${conditions.join(' and ')}`;
}
