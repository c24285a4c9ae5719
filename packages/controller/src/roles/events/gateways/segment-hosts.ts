import { isDeepStrictEqual } from 'node:util';
import { chassisFacts } from '@ovnkeeper/ovn';
import type { Controller } from '../../../controller.js';
import { lostTogether } from '../../../shared/lost-chassis.js';
import { alignSegmentHosts } from '../../../shared/segment-hosts.js';

/** Keeps `segmenthostmappings`, and the Nova aggregates of routed segments. Its keys are host names. */
export function segmentHostController(): Controller {
  return {
    name: 'segment-hosts',
    yieldsToPython: true,
    southbound: { Chassis: ['name', 'hostname', 'other_config'] },

    watch({ sb, logger }, enqueue) {
      lostTogether({ sb });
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
