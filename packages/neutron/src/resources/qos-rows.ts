// QoS policies and rules with Neutron's own column names, as agents pull them.
import { rowsWhere } from '../db/bulk.js';
import { rowsLike, type Filters } from '../db/conditions.js';
import type { Database, Tables } from '../db/tables/index.js';

interface QosPolicyRow {
  id: string;
  name: string | null;
  project_id: string | null;
  /** Set if it is its project's default. */
  defaultId: string | null;
  description: string | null;
  revision_number: number;
  created_at: Date | null;
  updated_at: Date | null;
}

/** @internal */
export function readQosPolicyRows(db: Database, filters: Filters): Promise<QosPolicyRow[]> {
  const query = db
    .selectFrom('qos_policies as policy')
    .innerJoin('standardattributes as attributes', 'attributes.id', 'policy.standard_attr_id')
    .leftJoin('qos_policies_default as chosen', 'chosen.qos_policy_id', 'policy.id')
    .select(['policy.id', 'policy.name', 'policy.project_id', 'chosen.qos_policy_id as defaultId'])
    .select(['attributes.description', 'attributes.revision_number'])
    .select(['attributes.created_at', 'attributes.updated_at']);
  return rowsLike(query, 'policy', filters);
}

/** Every column of each rule. @internal */
export function readQosRuleRows(
  db: Database,
  table: keyof Tables & `qos_${string}_rules`,
  policyIds: readonly string[],
): Promise<{ qos_policy_id: string | null }[]> {
  return rowsWhere(db.selectFrom(table).selectAll(), 'qos_policy_id', policyIds);
}
