// The names are Neutron's, so that either agent can take over from the other.

export const NAMESPACE_PREFIX = 'ovnmeta-';
export const METADATA_IPV4 = '169.254.169.254';
export const METADATA_IPV6 = 'fe80::a9fe:a9fe';

export function namespaceName(networkId: string): string {
  return NAMESPACE_PREFIX + networkId;
}

/** `outer` is plugged into the bridge, and `inner` is in the namespace. */
export function vethNames(networkId: string): { outer: string; inner: string } {
  const stem = `tap${networkId.slice(0, 10)}`;
  return { outer: `${stem}0`, inner: `${stem}1` };
}

/** Whether an id can stand unquoted in file names, `ip` commands and haproxy's configuration. */
export function isUsableId(networkId: string): boolean {
  return /^\w[\w-]{0,63}$/.test(networkId);
}
