// A failed live migration, or half a correction of one, can leave a port with two ACTIVE bindings.
import type { nb } from '@ovnkeeper/ovn';

/** The host on which OVN lets the port run. During a migration the target follows it. */
export function requestedHost(
  switchPort: Pick<nb.LogicalSwitchPort, 'options'> | undefined,
): string | undefined {
  return switchPort?.options['requested-chassis']?.split(',')[0];
}

/** The ACTIVE binding that counts: that of the host where the port is, else a bound one, else the first by host. */
export function chooseBinding<Binding extends { host: string | null; vif_type: string | null }>(
  active: readonly Binding[],
  presentHost?: string,
): Binding | undefined {
  if (active.length < 2) return active[0];
  const byHost = active.toSorted((left, right) => (String(left.host) < String(right.host) ? -1 : 1));
  return (
    byHost.find(({ host }) => host === presentHost) ??
    byHost.find(({ vif_type }) => vif_type !== 'unbound' && vif_type !== 'binding_failed') ??
    byHost[0]
  );
}
