// QoS policies as oslo's versioned objects, which the SR-IOV agent's QoS extension pulls.
import { readQosPolicyRows, readQosRuleRows, type Database } from '@ovnkeeper/neutron';
import { RemoteError, type Endpoint } from '@ovnkeeper/oslo-messaging';
import * as v from 'valibot';
import { anyOf, checked } from './checked.js';
import { withoutNulls } from './python-values.js';

const POLICY_VERSIONS = ['1.8', '1.9', '1.10'];
const RULE_VERSION = '1.5';

/** In Neutron's order. `since` is the first version of the policy whose readers know the rule. */
const ruleKinds = [
  { table: 'qos_bandwidth_limit_rules', name: 'QosBandwidthLimitRule', since: '1.8' },
  { table: 'qos_dscp_marking_rules', name: 'QosDscpMarkingRule', since: '1.8' },
  { table: 'qos_minimum_bandwidth_rules', name: 'QosMinimumBandwidthRule', since: '1.8' },
  { table: 'qos_minimum_packet_rate_rules', name: 'QosMinimumPacketRateRule', since: '1.10' },
  { table: 'qos_packet_rate_limit_rules', name: 'QosPacketRateLimitRule', since: '1.9' },
] as const;

const policyFilters = v.strictObject({
  id: anyOf(v.string()),
  name: anyOf(v.string()),
  project_id: anyOf(v.string()),
});
type PolicyFilters = v.InferOutput<typeof policyFilters>;

export function resourceEndpoint(db: Database): Endpoint {
  const wanted = { resource_type: v.string(), version: v.string() };
  return {
    version: '1.1',
    methods: {
      pull: checked(v.object({ ...wanted, resource_id: v.string() }), async (args) => {
        checkServed(args.resource_type, args.version);
        return (await readPolicies(db, { id: [args.resource_id] }, args.version))[0];
      }),
      bulk_pull: checked(v.object({ ...wanted, filter_kwargs: v.nullish(policyFilters) }), (args) => {
        checkServed(args.resource_type, args.version);
        return readPolicies(db, args.filter_kwargs ?? {}, args.version);
      }),
    },
  };
}

function checkServed(type: string, version: string): void {
  if (type !== 'QosPolicy') {
    throw new RemoteError(`only QosPolicy can be pulled, not ${type}`, {
      type: 'CallbackNotFound',
      module: 'neutron.api.rpc.callbacks.exceptions',
      kwargs: { resource_type: type },
    });
  }
  if (!POLICY_VERSIONS.includes(version)) {
    throw new RemoteError(`QosPolicy is served in versions ${POLICY_VERSIONS.join(', ')}, not ${version}`, {
      type: 'InvalidTargetVersion',
      module: 'oslo_versionedobjects.exception',
      kwargs: { version },
    });
  }
}

async function readPolicies(
  db: Database,
  filters: Partial<PolicyFilters>,
  version: string,
): Promise<object[]> {
  const policies = await readQosPolicyRows(db, filters);
  if (policies.length === 0) return [];

  const ids = policies.map(({ id }) => id);
  const rules = await readRules(db, ids, version);

  return policies.map(({ defaultId, created_at, updated_at, ...policy }) =>
    versionedObject('QosPolicy', version, {
      ...policy,
      created_at: objectTime(created_at),
      updated_at: objectTime(updated_at),
      is_default: defaultId !== null,
      // Neutron tells every agent so, whatever the API says.
      shared: false,
      rules: rules.filter(({ policyId }) => policyId === policy.id).map(({ rule }) => rule),
    }),
  );
}

async function readRules(
  db: Database,
  policyIds: string[],
  version: string,
): Promise<{ policyId: string | null; rule: object }[]> {
  const known = ruleKinds.filter(
    ({ since }) => POLICY_VERSIONS.indexOf(since) <= POLICY_VERSIONS.indexOf(version),
  );
  const byKind = known.map(async ({ table, name }) => {
    const rows = await readQosRuleRows(db, table, policyIds);
    return rows.map((row) => ({
      policyId: row.qos_policy_id,
      rule: versionedObject(name, RULE_VERSION, row),
    }));
  });
  return (await Promise.all(byKind)).flat();
}

function versionedObject(name: string, version: string, data: object): object {
  return {
    'versioned_object.name': name,
    'versioned_object.namespace': 'versionedobjects',
    'versioned_object.version': version,
    'versioned_object.data': withoutNulls(data),
  };
}

function objectTime(time: Date | null): string | null {
  return time && time.toISOString().replace(/\.\d+Z$/, 'Z');
}
