// What a port's row in SQL should be, given what OVN says of it. Pure.
import {
  isBound,
  isMigrating,
  provisioned,
  unprovisioned,
  type PortEdit,
  type PortState,
} from '@ovnkeeper/neutron';

/** These are never bound to a host. */
const ROUTER_INTERFACES = ['network:router_interface', 'network:router_ha_interface'];
const DISTRIBUTED_INTERFACE = 'network:router_interface_distributed';
const REPLICATED_INTERFACE = 'network:ha_router_replicated_interface';
const SUBPORT = 'trunk:subport';

/** A server saw the port go up or down, or move. Nova may be waiting for that even if the status stays. */
export interface Flip {
  /** It was this server's to handle at once. Otherwise Python or another server should have done so. */
  firstHand: boolean;
  /** The revision that OVN had then. If SQL still has it, nobody has recorded the flip. */
  revision: number;
  /** Nova is told of a plug even if Python has recorded it, since Python's own event may have been lost. */
  repeatsPlug?: boolean;
}

export interface Evidence {
  live: boolean;
  flip: Flip | undefined;
  /** The name and hostname of the chassis that holds the port, or has only just let it go. */
  heldBy: readonly string[] | undefined;
  /** `[ovn] ovs_create_tap`. */
  createsTap: boolean;
}

export function statusEdit(port: PortState, evidence: Evidence): PortEdit | undefined {
  const { live, flip } = evidence;
  const witnessed = flip !== undefined && (flip.firstHand || flip.revision === port.revision_number);
  // Python leaves blocks on some ACTIVE ports. They do no harm, so a sweep has nothing to write.
  const isRight = live && port.status === 'ACTIVE';
  if (!witnessed && !canInferStatus(port, evidence)) return undefined;
  if (!witnessed && isRight)
    return flip?.repeatsPlug && isServers(port) ? { announce: 'plugged' } : undefined;

  const edit = live ? comeUp(port) : goDown(port, evidence);
  // The status of such a port follows from its bindings on many hosts, which OVN does not use.
  if (port.device_owner === DISTRIBUTED_INTERFACE) return { ...edit, status: port.status };
  // OVN has yet to hear that the port is disabled. No change of status would ever take a plug back.
  if (live && !port.admin_state_up && port.status !== 'ACTIVE') return edit;
  // At second hand, repeat only what a hard reboot waits for.
  const tellsNova = witnessed && isServers(port) && (flip.firstHand || (live && edit.status === 'ACTIVE'));
  return tellsNova ? { ...edit, announce: live ? 'plugged' : 'unplugged' } : edit;
}

function isServers(port: PortState): boolean {
  return port.device_owner.startsWith('compute:');
}

/** Whether OVN's present state alone says what the status should be. */
function canInferStatus(port: PortState, { live, heldBy }: Evidence): boolean {
  const { binding } = port;
  if (isMigrating(port) || binding?.levels.some(({ driver }) => driver !== 'ovn')) return false;
  if (
    !live ||
    !heldBy ||
    !binding?.host ||
    binding.vnic_type === 'remote-managed' ||
    port.device_owner === SUBPORT
  )
    return true;
  // A port that was just bound to a new host is still up on the old one. That is not the plug that Nova awaits.
  return heldBy.some((name) => name.toLowerCase() === binding.host.toLowerCase());
}

function comeUp(port: PortState): PortEdit {
  const edit = provisioned(port);
  return ROUTER_INTERFACES.includes(port.device_owner) ? { ...edit, status: 'ACTIVE' } : edit;
}

function goDown(port: PortState, { createsTap }: Evidence): PortEdit {
  // Such a migration has no other signal to wait for, so Neutron holds the port ACTIVE throughout.
  const heldActive =
    isMigrating(port) && isBound(port) && (!createsTap || port.binding?.vif_type === 'vhostuser');
  return heldActive ? { ...unprovisioned(port), status: port.status } : unprovisioned(port);
}

export function isRouterInterface(deviceOwner: string | undefined): boolean {
  return [...ROUTER_INTERFACES, DISTRIBUTED_INTERFACE, REPLICATED_INTERFACE].includes(deviceOwner ?? '');
}

/** The `neutron:host_id` that a switch port should have. `present` is kept where nothing is known. */
export function wantedHostId(
  port: PortState,
  { up, live }: { up: boolean; live: boolean },
  present: string | undefined,
): string | undefined {
  if (port.device_owner === SUBPORT || isRouterInterface(port.device_owner)) return present;
  if (live || port.device_owner === 'network:router_gateway') return port.binding?.host || present;
  return up ? present : undefined;
}
