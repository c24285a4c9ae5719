/**
 * A floating IP's `external_mac`, which moves the address to its port's chassis. As in `_update_dnat_entry_if_needed`,
 * it is set when the port comes up and then stays, so that traffic does not swing to the gateway and back.
 * @internal
 */
export function wantedExternalMac(floatingIp: {
  distributed: boolean;
  isUp: boolean;
  mac: string | undefined;
  present: string | undefined;
}): string | undefined {
  const { distributed, isUp, mac, present } = floatingIp;
  if (!distributed || !mac) return distributed ? present : undefined;
  return isUp || present === mac ? mac : undefined;
}
