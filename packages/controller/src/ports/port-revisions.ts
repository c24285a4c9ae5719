import { unitKey } from '@ovnkeeper/neutron';
import type { Controller } from '../controller.js';
import { did } from '../did.js';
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
    watch(context, enqueue) {
      context.ports.onChange((changes) => {
        for (const { before, after, revisionHeld } of changes) {
          const [from, to, host, fromHost] = [
            before.status,
            after.status,
            after.binding?.host,
            before.binding?.host,
          ];
          const fields = {
            port: after.id,
            ...(from !== to && { from, to }),
            host,
            ...(fromHost !== host && { fromHost }),
          };
          if (did(context, fields, 'update a port') && from !== to) counts[to] = (counts[to] ?? 0) + 1;
          if (!revisionHeld) enqueue(unitKey('port', after.id));
          else
            context.logger.warn(
              { port: after.id, revision: after.revision_number },
              'OVN has a later revision of this port, so its row and its revision are left alone: is SQL an old copy?',
            );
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
