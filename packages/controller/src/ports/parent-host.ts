import { isBound, type PortEdit, type PortState } from '@ovnkeeper/neutron';

/** Records the host that answers for a virtual port. Upstream: `update_virtual_port_parent_host`. */
export function withParentHost(port: PortState, host: string): PortEdit | undefined {
  // A real binding is a server's, and must never be replaced.
  if (!port.binding || isBound(port) || (port.binding.vif_details.parent_hostname ?? '') === host)
    return undefined;
  const vif_details = { parent_hostname: host };
  return {
    binding: { host: '', vif_type: 'unbound', vnic_type: 'normal', profile: {}, vif_details, levels: [] },
  };
}
