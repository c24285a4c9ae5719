// QoS rows, which limit or mark the traffic of a port, a floating IP or a router's gateway.
import type { nb } from '@ovnkeeper/ovn';
import { ref, type DesiredRow, type Observed, type UnitKey } from '@ovnkeeper/revision-sync';
import type { QosPolicy } from '../../resources/qos-policies.js';
import { externalId, unitKey } from '../../resources/names.js';
import { ownTable } from '../../extension/table.js';
import { adopting } from '../../extension/adoption.js';

const owners = {
  floatingIp: { marker: externalId.fipId, priority: 2003 },
  router: { marker: externalId.routerId, priority: 2002 },
  port: { marker: externalId.portId, priority: 2002 },
} as const;

export interface QosTarget {
  kind: keyof typeof owners;
  id: string;
  /** The switch that holds the rows. */
  switchName: string;
  /** The switch port whose traffic is matched: for a router or a floating IP, the gateway port. */
  portId: string;
  /** Narrows the match to one address, on the chassis that has `residentPort`. */
  floatingIp?: { address: string; residentPort: string };
}

const directions = [
  { direction: 'egress', ovnDirection: 'from-lport', port: 'inport', address: 'ip4.src' },
  { direction: 'ingress', ovnDirection: 'to-lport', port: 'outport', address: 'ip4.dst' },
] as const;

export function qosRows(target: QosTarget, policy: QosPolicy | undefined, observed: Observed): DesiredRow[] {
  if (!policy) return [];
  const { marker, priority } = owners[target.kind];
  return directions.flatMap(({ direction, ovnDirection, port, address }) => {
    const { maxKbps, burstKbits, dscp } = policy[direction];
    // OVN's schema has no room for a rate of zero.
    if (!maxKbps && dscp === undefined) return [];
    let match = `${port} == "${target.portId}"`;
    if (target.floatingIp)
      match += ` && ${address} == ${target.floatingIp.address} && is_chassis_resident("${target.floatingIp.residentPort}")`;
    const desired = qosTable.row(
      qosKey({ direction: ovnDirection, priority, match }),
      {
        direction: ovnDirection,
        priority,
        match,
        bandwidth: maxKbps ? { rate: maxKbps, burst: burstKbits } : {},
        action: { dscp },
        external_ids: { [marker]: target.id },
      },
      { parent: ref('Logical_Switch', target.switchName) },
    );
    // At another priority, only the very same limits are our job.
    return adopting(desired, observed, () =>
      observed
        .search('QoS', matchOf, match)
        .filter(
          ({ row }) =>
            row.direction === ovnDirection &&
            row.bandwidth.rate === (maxKbps || undefined) &&
            row.action.dscp === dscp,
        ),
    );
  });
}

function matchOf({ match }: nb.QoS): string[] {
  return [match];
}

/** What ovsdbapp's `qos_add` tells rows apart by. The match names a port, so it is unique across switches. */
function qosKey({ direction, priority, match }: Pick<nb.QoS, 'direction' | 'priority' | 'match'>): string {
  return `${direction} ${priority} ${match}`;
}

export const qosTable = ownTable('QoS', {
  parent: { table: 'Logical_Switch', column: 'qos_rules' },
  key: qosKey,
  unit: ownerOf,
  columns: ['direction', 'priority', 'match'],
  keys: {
    bandwidth: ['rate', 'burst'],
    action: ['dscp'],
    external_ids: Object.values(owners).map((owner) => owner.marker),
  },
});

function ownerOf(row: nb.QoS): UnitKey | undefined {
  for (const kind of ['floatingIp', 'router', 'port'] as const) {
    const id = row.external_ids[owners[kind].marker];
    if (id) return unitKey(kind, id);
  }
  return undefined;
}
