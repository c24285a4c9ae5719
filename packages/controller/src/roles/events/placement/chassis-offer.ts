import type { Chassis } from '@ovnkeeper/ovn';
import type { Inventory } from '../../../shared/placement/api.js';
import type { Bandwidth, Device, Driver } from '../../../shared/placement/providers.js';

export const ovnDriver: Driver = {
  agentType: 'OVN Controller agent',
  uuidNamespace: '5533233b-800c-11eb-b1f4-000056b2f5b8',
  vnicTypes: [
    'normal',
    'direct',
    'direct-physical',
    'macvtap',
    'vdpa',
    'remote-managed',
    'baremetal',
    'virtio-forwarder',
  ],
};

/** What the `resource_provider_*` entries of a chassis' `ovn-cms-options` say. */
export interface Offer {
  readonly devices: readonly (Device & { readonly hypervisor: string })[];
  readonly hypervisors: readonly string[];
  /** Entries that could not be used. While there is one, none of the chassis' providers is deleted. */
  readonly problems: readonly string[];
}

export function offerOf(chassis: Chassis, tunnelDevice: string): Offer {
  const problems: string[] = [];
  const read = <T>(
    option: string,
    parse: (name: string, values: string[]) => T | undefined,
  ): Map<string, T> => {
    const parsed = new Map<string, T>();
    for (const entry of (chassis.cmsOptions.get(option) ?? '').split(';').filter((each) => each.trim())) {
      const [name = '', ...values] = entry.split(':').map((part) => part.trim());
      const value = name && !parsed.has(name) ? parse(name, values) : undefined;
      if (value === undefined)
        problems.push(`${option} has a bad or repeated entry ${JSON.stringify(entry)}`);
      else parsed.set(name, value);
    }
    return parsed;
  };

  const inventoryDefaults: Inventory = Object.fromEntries(
    read('resource_provider_inventory_defaults', parseDefault),
  );
  // Without its `reserved` or ratio, a device would be offered with more than it has.
  const defaultsAreSound = problems.length === 0;
  const hypervisors = read('resource_provider_hypervisors', (_, [host, ...surplus]) =>
    host && surplus.length === 0 ? host : undefined,
  );
  const bandwidths = read('resource_provider_bandwidths', (_, values) => parseBandwidth(values));

  const devices = [...bandwidths].flatMap(([name, bandwidth]) => {
    const hypervisor = hypervisors.get(name);
    const physnets = chassis.physnets.filter((physnet) => chassis.bridgeMappings.get(physnet) === name);
    const carriesTunnels = name === tunnelDevice;
    if (hypervisor && (physnets.length > 0 || carriesTunnels)) {
      return [{ name, hypervisor, physnets, carriesTunnels, bandwidth, inventoryDefaults }];
    }
    const lacks = hypervisor ? 'ovn-bridge-mappings' : 'resource_provider_hypervisors';
    problems.push(`${JSON.stringify(name)} has a bandwidth, but is not in ${lacks}`);
    return [];
  });
  return {
    devices: defaultsAreSound ? devices : [],
    hypervisors: [...new Set(hypervisors.values())],
    problems,
  };
}

function parseBandwidth(values: readonly string[]): Bandwidth | undefined {
  if (values.length === 0) return {};
  if (values.length !== 2 || !values.every((value) => /^\d*$/.test(value))) return undefined;
  return { egress: Number(values[0]), ingress: Number(values[1]) };
}

function parseDefault(name: string, values: readonly string[]): number | undefined {
  const text = values.join(':');
  if (name === 'allocation_ratio') return /^(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : undefined;
  const known = ['min_unit', 'max_unit', 'reserved', 'step_size'].includes(name);
  return known && /^\d+$/.test(text) ? Number(text) : undefined;
}
