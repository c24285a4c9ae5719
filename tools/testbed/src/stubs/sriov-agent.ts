/** What the SR-IOV agent of a host with one card on physnet1 reports. Versions come only at its start. */
export function sriovAgentState(
  host: string,
  { starting = true, devices = 0 }: { starting?: boolean; devices?: number } = {},
): Record<string, unknown> {
  return {
    binary: 'neutron-sriov-nic-agent',
    host,
    topic: 'N/A',
    agent_type: 'NIC Switch agent',
    configurations: {
      device_mappings: { physnet1: ['ens1'] },
      resource_provider_bandwidths: { ens1: { egress: 10_000_000, ingress: null } },
      resource_provider_inventory_defaults: { allocation_ratio: 1, min_unit: 1, step_size: 1, reserved: 0 },
      resource_provider_hypervisors: { ens1: host },
      extensions: ['qos'],
      devices,
    },
    ...(starting && { start_flag: true, resource_versions: { QosPolicy: '1.10', Port: '1.11' } }),
  };
}
