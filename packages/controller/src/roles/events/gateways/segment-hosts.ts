import { isDeepStrictEqual } from 'node:util';
import { syncSegmentHosts } from '@ovnkeeper/neutron';
import { chassisFacts } from '@ovnkeeper/ovn';
import type { Context } from '../../../context.js';
import type { Controller } from '../../../controller.js';
import { alignSegmentAggregates } from '../../../shared/placement/aggregates.js';

/** Keeps `segmenthostmappings`, and the Nova aggregates of routed segments. Its keys are host names. */
export function segmentHostController(): Controller {
  return {
    name: 'segment-hosts',
    yieldsToPython: true,
    southbound: { Chassis: ['name', 'hostname', 'other_config'] },

    watch({ sb, logger }, enqueue) {
      sb.onChange('Chassis', ({ kind, row, previous }) => {
        const [now, before] = [row, previous ?? row].map((each) => {
          const { hostname, physnets, problems } = chassisFacts(each);
          return { hostname, physnets, problems };
        });
        if (kind === 'update' && isDeepStrictEqual(now, before)) return;
        if (kind !== 'delete' && now?.problems.length) {
          logger.warn({ chassis: row.name, problems: now.problems }, 'Some bridge mappings are ignored');
        }
        for (const host of new Set([row.hostname, previous?.hostname])) if (host) enqueue(host, row);
      });
    },

    // Only a chassis that is seen to go loses its mappings: any other host may be another driver's.
    keys: (context) => new Set(context.chassis().flatMap(({ hostname }) => hostname || [])),
    reconcile: (hosts, turn) => alignSegmentHosts(turn, hosts),
  };
}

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
