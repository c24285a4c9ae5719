import { rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';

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
