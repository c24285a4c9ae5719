import { unitKey } from '@ovnkeeper/neutron';
import type { Controller } from '../controller.js';
import { reconcileUnits } from './reconcile-units.js';

/**
 * Logs each port that this server changed, and carries its new revision to OVN. The whole unit is
 * written: a bare stamp would make OVN refuse an earlier update that Python has not delivered yet.
 */
export function portRevisions(): Controller {
  const counts: Record<string, number> = { ACTIVE: 0, DOWN: 0 };
  return {
    name: 'port-revisions',
    runsOn: 'every-server',
    watch({ ports, logger, dryRun }, enqueue) {
      ports.onChange((changes) => {
        for (const { before, after } of changes) {
          const fields = { port: after.id, from: before.status, to: after.status, host: after.binding?.host };
          logger.info(fields, dryRun ? 'would update a port' : 'updated a port');
          if (before.status !== after.status) counts[after.status] = (counts[after.status] ?? 0) + 1;
          enqueue(unitKey('port', after.id));
        }
      });
    },
    reconcile: reconcileUnits,
    metrics: () => [
      {
        name: 'ovnkeeper_port_status_changes_total',
        help: 'Changes of port status that this server made.',
        type: 'counter',
        value: Object.entries(counts).map(([status, value]) => ({ labels: { status }, value })),
      },
    ],
  };
}
