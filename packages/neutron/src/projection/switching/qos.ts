// QoS rows, which limit or mark the traffic of a port, a floating IP or a router's gateway.
import type { nb } from '@ovnkeeper/ovn';
import { ref, type DesiredRow, type TableRule, type UnitKey } from '@ovnkeeper/revision-sync';
import { rowsWhere, type Selection } from '../../db/bulk.js';
import type { Database } from '../../db/tables/index.js';
import { externalId, unitKey } from '../../resources/names.js';

/** As seen from the instance. */
export type Direction = 'egress' | 'ingress';

export interface Limits {
  maxKbps?: number | undefined;
  burstKbits?: number | undefined;
  minKbps?: number | undefined;
  dscp?: number | undefined;
}

export type QosPolicy = Record<Direction, Limits>;

/** A policy without rules is left out. */
export async function loadQosPolicies(sql: Database, ids: Selection): Promise<Map<string, QosPolicy>> {
  const policies = new Map<string, QosPolicy>();
  function limits(policyId: string, direction: Direction): Limits {
    const policy = policies.get(policyId) ?? { egress: {}, ingress: {} };
    policies.set(policyId, policy);
    return policy[direction];
  }

  const maximums = sql.selectFrom('qos_bandwidth_limit_rules').selectAll();
  for (const rule of await rowsWhere(maximums, 'qos_policy_id', ids)) {
    limits(rule.qos_policy_id, rule.direction).maxKbps = rule.max_kbps ?? undefined;
    limits(rule.qos_policy_id, rule.direction).burstKbits = rule.max_burst_kbps || undefined;
  }
  const minimums = sql.selectFrom('qos_minimum_bandwidth_rules').selectAll();
  for (const rule of await rowsWhere(minimums, 'qos_policy_id', ids))
    limits(rule.qos_policy_id, rule.direction).minKbps = rule.min_kbps ?? undefined;
  const marks = sql.selectFrom('qos_dscp_marking_rules').selectAll();
  for (const rule of await rowsWhere(marks, 'qos_policy_id', ids))
    limits(rule.qos_policy_id, 'egress').dscp = rule.dscp_mark ?? undefined;
  return policies;
}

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

export function qosRows(target: QosTarget, policy: QosPolicy | undefined): DesiredRow[] {
  if (!policy) return [];
  const { marker, priority } = owners[target.kind];
  return directions.flatMap(({ direction, ovnDirection, port, address }) => {
    const { maxKbps, burstKbits, dscp } = policy[direction];
    // OVN's schema has no room for a rate of zero.
    if (!maxKbps && dscp === undefined) return [];
    let match = `${port} == "${target.portId}"`;
    if (target.floatingIp)
      match += ` && ${address} == ${target.floatingIp.address} && is_chassis_resident("${target.floatingIp.residentPort}")`;
    return {
      table: 'QoS',
      key: qosKey({ direction: ovnDirection, priority, match }),
      parent: ref('Logical_Switch', target.switchName),
      values: {
        direction: ovnDirection,
        priority,
        match,
        bandwidth: maxKbps ? { rate: maxKbps, burst: burstKbits } : {},
        action: { dscp },
        external_ids: { [marker]: target.id },
      },
    };
  });
}

/** What Neutron itself tells rows apart by. The match names a port, so it is unique across switches. */
function qosKey({ direction, priority, match }: Pick<nb.QoS, 'direction' | 'priority' | 'match'>): string {
  return `${direction} ${priority} ${match}`;
}

export const qosRule: TableRule<nb.QoS> = {
  parent: { table: 'Logical_Switch', column: 'qos_rules' },
  key: qosKey,
  unit: ownerOf,
  columns: ['direction', 'priority', 'match'],
  keys: {
    bandwidth: ['rate', 'burst'],
    action: ['dscp'],
    external_ids: Object.values(owners).map((owner) => owner.marker),
  },
};

function ownerOf(row: nb.QoS): UnitKey | undefined {
  for (const kind of ['floatingIp', 'router', 'port'] as const) {
    const id = row.external_ids[owners[kind].marker];
    if (id) return unitKey(kind, id);
  }
  return undefined;
}
