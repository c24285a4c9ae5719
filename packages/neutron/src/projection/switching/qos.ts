// QoS rows, which limit or mark the traffic of a port, a floating IP or a router's gateway.
import type { nb } from '@ovnkeeper/ovn';
import { running, writerOf, type Writer } from '../../releases/releases.js';
import { ref, type DesiredRow, type UnitKey } from '@ovnkeeper/revision-sync';
import type { QosPolicy } from '../../resources/qos-policies.js';
import { externalId, unitKey } from '../../resources/names.js';
import type { Facts } from '../../extension/extension.js';
import { ownTable } from '../../extension/table.js';
import { adopting } from '../../extension/adoption.js';
import { byKind, marked } from '../../extension/places.js';

const PRIORITY = 2002;

const markers = {
  floatingIp: externalId.fipId,
  router: externalId.routerId,
  port: externalId.portId,
} as const;

export interface QosTarget {
  kind: keyof typeof markers;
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

export function qosRows(
  target: QosTarget,
  policy: QosPolicy | undefined,
  { observed, releases }: Pick<Facts, 'observed' | 'releases'>,
): DesiredRow[] {
  if (!policy) return [];
  const priorityOf = ({ traits }: Writer): number =>
    target.kind === 'floatingIp' ? traits.floatingQosPriority : PRIORITY;
  return directions.flatMap(({ direction, ovnDirection, port, address }) => {
    const { maxKbps, burstKbits, dscp } = policy[direction];
    // OVN's schema has no room for a rate of zero.
    if (!maxKbps && dscp === undefined) return [];
    let match = `${port} == "${target.portId}"`;
    if (target.floatingIp)
      match += ` && ${address} == ${target.floatingIp.address} && is_chassis_resident("${target.floatingIp.residentPort}")`;
    const keyAt = (priority: number): string => qosKey({ direction: ovnDirection, priority, match });
    const priority = priorityOf(
      writerOf(running(releases), (writer) => observed.find('QoS', keyAt(priorityOf(writer))) !== undefined),
    );
    const desired = qosTable.row(
      keyAt(priority),
      {
        direction: ovnDirection,
        priority,
        match,
        bandwidth: maxKbps ? { rate: maxKbps, burst: burstKbits } : {},
        action: { dscp },
        external_ids: { [markers[target.kind]]: target.id },
      },
      { parent: ref('Logical_Switch', target.switchName) },
    );
    // At another priority, only the very same limits are our job.
    return adopting(desired, observed, () =>
      observed
        .search('QoS', matchOf, match, [[['match', '==', match]]])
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
  placesOfKey: (key) => [[['match', '==', key.split(' ').slice(2).join(' ')]]],
  placesOfUnit: byKind({
    floatingIp: (id) => [marked(markers.floatingIp, id)],
    router: (id) => [marked(markers.router, id)],
    port: (id) => [marked(markers.port, id)],
  }),
  columns: ['direction', 'priority', 'match'],
  keys: {
    bandwidth: ['rate', 'burst'],
    action: ['dscp'],
    external_ids: Object.values(markers),
  },
});

function ownerOf(row: nb.QoS): UnitKey | undefined {
  for (const kind of ['floatingIp', 'router', 'port'] as const) {
    const id = row.external_ids[markers[kind]];
    if (id) return unitKey(kind, id);
  }
  return undefined;
}
