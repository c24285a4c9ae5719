import { syncSegmentHosts } from '@ovnkeeper/neutron';
import type { Context } from '../context.js';
import { alignSegmentAggregates } from './placement/aggregates.js';

/** Brings these hosts' segment mappings, and the Nova aggregates that follow from them, in line. */
export async function alignSegmentHosts(context: Context, hosts: readonly string[]): Promise<void> {
  const { db, settings, logger } = context;
  const changes = await syncSegmentHosts({ db, settings, chassis: () => context.chassis() }, hosts);
  if (changes.length > 0) {
    const added = changes.filter(({ kind }) => kind === 'insert').length;
    const changed = [...new Set(changes.map(({ host }) => host))];
    logger.info({ hosts: changed, added, removed: changes.length - added }, 'Changed segment-host mappings');
  }
  await alignSegmentAggregates(context, hosts);
}
