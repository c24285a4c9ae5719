// Which host answers for a virtual port: where each release records that.
import { externalId, isBound, type PortEdit, type PortState, type Release } from '@ovnkeeper/neutron';

type Traits = Release['traits'];

/** The key of the switch port that names the host. Zed has none. */
export function parentHostKey({ parentHostname, hostIdKey }: Traits): string | undefined {
  if (parentHostname) return externalId.parentHostname;
  return hostIdKey ? externalId.hostId : undefined;
}

/**
 * Upstream: `update_virtual_port_parent_host`, and before it `update_virtual_port_host`. `olderRecord` is the holder
 * that the switch port names in the older form, which shows that the binding's host is not the port's own.
 */
export function withParentHost(
  port: PortState,
  host: string,
  traits: Traits,
  olderRecord?: string,
): PortEdit | undefined {
  // A real binding is a server's, and must never be replaced.
  if (!port.binding || isBound(port)) return undefined;
  const [inHost, inDetails] = [port.binding.host, port.binding.vif_details.parent_hostname ?? ''];
  const isRight = traits.parentHostname
    ? inDetails === host && (inHost === '' || inHost !== olderRecord)
    : inHost === host && inDetails === '';
  if (isRight) return undefined;
  const record = traits.parentHostname
    ? { host: '', vif_details: { parent_hostname: host } }
    : { host, vif_details: {} };
  return { binding: { ...record, vif_type: 'unbound', vnic_type: 'normal', profile: {}, levels: [] } };
}
