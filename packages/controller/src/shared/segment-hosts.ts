import { syncSegmentHosts } from '@ovnkeeper/neutron';
import { did } from '@ovnkeeper/runtime';
import type { Context } from '../context.js';
import { lostTogether } from './lost-chassis.js';
import { alignSegmentAggregates } from './placement/aggregates.js';

const HOSTS_LOGGED = 10;

/** Brings these hosts' segment mappings, and the Nova aggregates that follow from them, in line. */
export async function alignSegmentHosts(context: Context, hosts: readonly string[]): Promise<void> {
  const { db, settings } = context;
  const awaitedHosts = [...lostTogether(context).values()];
  const changes = await syncSegmentHosts(
    { db, settings, chassis: () => context.chassis(), awaitedHosts },
    hosts,
  );
  if (changes.length > 0) {
    const added = changes.filter(({ kind }) => kind === 'insert').length;
    const changed = [...new Set(changes.map(({ host }) => host))];
    const fields = {
      hosts: changed.slice(0, HOSTS_LOGGED),
      hostCount: changed.length,
      added,
      removed: changes.length - added,
    };
    did(context, fields, 'change segment-host mappings');
  }
  await alignSegmentAggregates(context, hosts);
}
