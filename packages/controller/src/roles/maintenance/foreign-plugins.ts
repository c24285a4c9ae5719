import type { Settings } from '@ovnkeeper/neutron';

/** The service plugins that ship with Neutron. None of them adds jobs to its maintenance worker. */
const IN_TREE = new Set(
  (
    'auto_allocate conntrack_helper dummy evpn flavors local_ip log loki metering ndp_proxy network_ip_availability ' +
    'network_segment_range ovn-bgp ovn-router placement port_forwarding pvlan qos revisions router segments tag timestamp trunk'
  ).split(' '),
);

/** Plugins of other projects, which may run jobs only in the Python worker that holds the maintenance lock. */
export function foreignPlugins({ DEFAULT }: Settings): string[] {
  return DEFAULT.service_plugins.filter(
    (name) => name !== '' && !IN_TREE.has(name) && !name.startsWith('neutron.'),
  );
}
