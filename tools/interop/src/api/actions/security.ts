import type { Resource } from '../neutron-api.js';
import type { Action, Tenant } from '../tenant.js';

const PREFIXES = {
  IPv4: ['0.0.0.0/0', '10.9.8.7/8', '10.1.1.1/8', '192.0.2.1', '198.51.100.64/26'],
  IPv6: ['::/0', '2001:DB8:0:0::1/32', '2001:db8::7', '::ffff:192.0.2.0/120', '2001:0:0:1:0:0:0:0/64'],
};
const ADDRESSES = [...PREFIXES.IPv4, ...PREFIXES.IPv6].filter((prefix) => prefix.includes('/'));

export async function createGroup(tenant: Tenant): Promise<Resource> {
  const { dice } = tenant;
  const group = await tenant.create('security-groups', { name: dice.name(), stateful: dice.chance(90) });
  for (const rule of group.security_group_rules as Resource[]) tenant.remember('security-group-rules', rule);
  return group;
}

function ruleFields(tenant: Tenant, group: Resource): object {
  const { dice } = tenant;
  const ethertype = dice.pick(['IPv4', 'IPv4', 'IPv6'] as const);
  const port = dice.between(1, 60_000);
  const range = (port_range_min: number | null, port_range_max: number | null): object => ({
    port_range_min,
    port_range_max,
  });
  const transport = {
    protocol: dice.pick(['tcp', 'UDP', 'sctp', 6, '17', '132', 'dccp', 'udplite']),
    ...dice.pick([{}, range(port, port), range(port, port + 99), range(1, 65_535)]),
  };
  const icmp = {
    protocol: dice.pick(ethertype === 'IPv4' ? ['icmp', '1'] : ['icmp', 'icmpv6', 'ipv6-icmp', '58']),
    ...dice.pick([{}, range(0, null), range(0, 0), range(port % 256, 3)]),
  };
  const other = { protocol: dice.pick([null, 'any', 'gre', 'ah', 'ipip', 'ospf', '0', 'ip', '255']) };
  return {
    security_group_id: group.id,
    direction: dice.pick(['ingress', 'ingress', 'egress']),
    ethertype,
    ...dice.pick([transport, transport, icmp, other]),
    ...dice.pick([
      { remote_ip_prefix: dice.pick(PREFIXES[ethertype]) },
      { remote_ip_prefix: dice.pick(PREFIXES[ethertype]) },
      { remote_group_id: tenant.idOrNull('security-groups') },
      { remote_address_group_id: tenant.idOrNull('address-groups') },
    ]),
  };
}

async function createRulesInBulk(tenant: Tenant): Promise<void> {
  const group = tenant.pick('security-groups');
  const rules = [1, 2, 3].map(() => ({ project_id: tenant.projectId, ...ruleFields(tenant, group) }));
  const reply = await tenant.api.request<{ security_group_rules: Resource[] }>(
    'POST',
    'security-group-rules',
    {
      security_group_rules: rules,
    },
  );
  for (const rule of reply.security_group_rules) tenant.remember('security-group-rules', rule);
}

async function deleteGroup(tenant: Tenant): Promise<void> {
  const used = new Set(tenant.all('ports').flatMap((port) => port.security_groups as string[]));
  const group = tenant.pick('security-groups', ({ id }) => !used.has(id));
  await tenant.delete('security-groups', group);
  for (const rule of tenant.all('security-group-rules')) {
    if ([rule.security_group_id, rule.remote_group_id].includes(group.id))
      tenant.forget('security-group-rules', rule);
  }
}

async function changeAddresses(tenant: Tenant): Promise<void> {
  const { dice } = tenant;
  const group = tenant.pick('address-groups');
  const [verb, address] = dice.chance(60)
    ? ['add', dice.pick(ADDRESSES)]
    : ['remove', dice.pick(group.addresses as string[])];
  const path = `address-groups/${group.id}/${verb}_addresses`;
  const reply = await tenant.api.request<{ address_group: Resource }>('PUT', path, { addresses: [address] });
  tenant.remember('address-groups', reply.address_group);
}

function createLog(tenant: Tenant): Promise<Resource> {
  const { dice } = tenant;
  const ofGroup = (): object => ({ resource_id: tenant.pick('security-groups').id });
  const ofPort = (): object => ({
    target_id: tenant.pick('ports', (port) => port['binding:vif_type'] === 'ovs').id,
  });
  const ofCloud = (): object => ({});
  return tenant.create('log/logs', {
    name: dice.name(),
    resource_type: 'security_group',
    event: dice.pick(['ALL', 'ACCEPT', 'DROP']),
    enabled: dice.chance(85),
    ...dice.pick([ofGroup, ofGroup, ofGroup, ofGroup, ofPort, ofPort, ofCloud])(),
  });
}

export const securityActions: Action[] = [
  { weight: 3, run: createGroup },
  { weight: 1.5, run: deleteGroup },
  {
    weight: 1,
    run: (tenant) => {
      const group = tenant.pick('security-groups');
      return tenant.update(
        'security-groups',
        group,
        tenant.dice.pick([{ name: 'new' }, { stateful: !group.stateful }]),
      );
    },
  },
  {
    weight: 7,
    run: (tenant) =>
      tenant.create('security-group-rules', ruleFields(tenant, tenant.pick('security-groups'))),
  },
  { weight: 1, run: createRulesInBulk },
  { weight: 4, run: (tenant) => tenant.delete('security-group-rules', tenant.pick('security-group-rules')) },
  {
    weight: 1,
    run: (tenant) =>
      tenant.create('address-groups', {
        name: tenant.dice.name(),
        addresses: tenant.dice.some(ADDRESSES, 4),
      }),
  },
  { weight: 1.5, run: changeAddresses },
  { weight: 0.5, run: (tenant) => tenant.delete('address-groups', tenant.pick('address-groups')) },
  { weight: 2, run: createLog },
  {
    weight: 1,
    run: (tenant) => {
      const log = tenant.pick('log/logs');
      return tenant.update('log/logs', log, { enabled: !log.enabled });
    },
  },
  { weight: 1, run: (tenant) => tenant.delete('log/logs', tenant.pick('log/logs')) },
];
