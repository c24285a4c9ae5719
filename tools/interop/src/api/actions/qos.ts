import type { Dice } from '../dice.js';
import type { Resource } from '../neutron-api.js';
import type { Action, Tenant } from '../tenant.js';

const RULE_VALUES: Record<string, (dice: Dice) => object> = {
  bandwidth_limit: (dice) => ({
    max_kbps: dice.between(10_000, 90_000),
    max_burst_kbps: dice.pick([0, 800]),
    direction: dice.pick(['ingress', 'egress']),
  }),
  dscp_marking: (dice) => ({ dscp_mark: dice.pick([0, 14, 46]) }),
  minimum_bandwidth: (dice) => ({ min_kbps: dice.between(1, 9000), direction: 'egress' }),
};

const rulesOf = (policy: Resource, kind: string): string => `qos/policies/${policy.id}/${kind}_rules`;

function addRule(tenant: Tenant, policy: Resource): Promise<Resource> {
  const { dice } = tenant;
  const kind = dice.pick(['bandwidth_limit', 'bandwidth_limit', ...Object.keys(RULE_VALUES)]);
  return tenant.create(rulesOf(policy, kind), RULE_VALUES[kind]?.(dice) ?? {});
}

export async function createPolicy(tenant: Tenant): Promise<Resource> {
  const policy = await tenant.create('qos/policies', { name: tenant.dice.name(), shared: true });
  await addRule(tenant, policy);
  return policy;
}

function changeRule(tenant: Tenant): Promise<unknown> {
  const { dice } = tenant;
  const policy = tenant.pick('qos/policies');
  const rules = Object.entries(RULE_VALUES).flatMap(([kind, values]) =>
    tenant.all(rulesOf(policy, kind)).map((rule) => ({ collection: rulesOf(policy, kind), rule, values })),
  );
  const { collection, rule, values } = dice.pick(rules);
  return dice.chance(60) ? tenant.update(collection, rule, values(dice)) : tenant.delete(collection, rule);
}

export const qosActions: Action[] = [
  { weight: 1, run: createPolicy },
  { weight: 2, run: (tenant) => addRule(tenant, tenant.pick('qos/policies')) },
  { weight: 1.5, run: changeRule },
  { weight: 0.5, run: (tenant) => tenant.delete('qos/policies', tenant.pick('qos/policies')) },
];
