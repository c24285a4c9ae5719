import { unitKey } from '@ovnkeeper/neutron';
import { did, reconcileUnits } from '@ovnkeeper/runtime';
import type { Context } from '../context.js';
import type { Controller } from '../controller.js';

/**
 * Logs each port that this server changed, and carries its new revision to OVN. The whole unit is
 * written: a bare stamp would make OVN refuse an earlier update that Python has not delivered yet.
 */
export function portRevisions(): Controller {
  const counts: Record<string, number> = { ACTIVE: 0, DOWN: 0 };
  return {
    name: 'port-revisions',
    whileNorthboundIsLost: 'waits',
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
        }
        const held = changes.filter(({ revisionHeld }) => revisionHeld).map(({ after }) => after.id);
        if (held.length > 0) reportHeld(context, held);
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

function reportHeld({ sync, logger }: Context, portIds: readonly string[]): void {
  logger.warn(
    { ports: portIds.slice(0, 10), count: portIds.length },
    "OVN is ahead of SQL, so these ports' rows and revisions are left alone: is SQL an old copy?",
  );
  // A plan writes nothing, and shows the brake how many resources are ahead.
  sync
    .plan(portIds.map((id) => unitKey('port', id)))
    .catch((err: unknown) => logger.warn({ err }, 'cannot compare those ports with OVN'));
}
