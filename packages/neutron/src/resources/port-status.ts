// When a port becomes ACTIVE or DOWN, given what OVN says of it. The server applies these rules, and the audit reports by them.
import type { nb } from '@ovnkeeper/ovn';
import type { Settings } from '../settings/index.js';
import { interfaceOwners } from './port-kinds.js';
import { isBound, isMigrating, type PortBinding, type PortState } from './port-state.js';

/** What a port should have. What is left out, or is so already, is not written. */
export interface PortEdit {
  status?: string;
  /** The whole list. */
  blocks?: readonly string[];
  /** Replaces the ACTIVE binding and its levels. */
  binding?: PortBinding | undefined;
  /** Raises the revision by two, as ML2's `_commit_port_binding` does. @internal */
  countsTwice?: boolean;
  /** Tells Nova this even if the status stays as it is. */
  announce?: 'plugged' | 'unplugged' | undefined;
}

/** These are never bound to a host. */
const ROUTER_INTERFACES = ['network:router_interface', 'network:router_ha_interface'];
const DISTRIBUTED_INTERFACE = 'network:router_interface_distributed';
const SUBPORT = 'trunk:subport';
/** The drivers that OVN takes over from. A port's binding levels name them until it is next bound. */
const REPLACED_DRIVERS = ['openvswitch', 'linuxbridge'];
/** Nova changes a port as a live migration starts and ends. A failed one can leave `migrating_to` for good. */
const LONGEST_MIGRATION_MS = 86_400_000;

/** A server saw the port go up or down, or move. Nova may be waiting for that even if the status stays. @internal */
export interface Flip {
  /** It was this server's to handle at once. Otherwise Python or another server should have done so. */
  firstHand: boolean;
  /** The revision that OVN had then. If SQL still has it, nobody has recorded the flip. */
  revision: number;
  /** Nova is told of a plug even if Python has recorded it, since Python's own event may have been lost. */
  repeatsPlug?: boolean;
}

/** @internal */
export interface Evidence {
  live: boolean;
  flip: Flip | undefined;
  /** The name and hostname of the chassis that holds the port, or has only just let it go. */
  heldBy: readonly string[] | undefined;
  /** `[ovn] ovs_create_tap`. */
  createsTap: boolean;
  /** `[ml2] mechanism_drivers`. */
  drivers?: readonly string[];
}

type SwitchPort = Pick<nb.LogicalSwitchPort, 'type' | 'up' | 'enabled'>;

/** A port carries traffic only if a chassis has claimed it and its owner has not disabled it. @internal */
export function isLive(row: SwitchPort): boolean {
  return row.up === true && row.enabled !== false;
}

/** What a switch port says of its port's status: nothing, while northd has yet to look at it. @internal */
export function evidenceIn(
  row: SwitchPort | undefined,
  { ovn, ml2 }: Settings,
  { flip, heldBy }: Pick<Evidence, 'flip' | 'heldBy'>,
): Evidence | undefined {
  if (!row || (row.up === undefined && row.enabled !== false)) return undefined;
  return {
    live: isLive(row),
    flip,
    // Other kinds of port are served by a chassis that is not their host.
    heldBy: row.type === '' ? heldBy : undefined,
    createsTap: ovn.ovs_create_tap,
    drivers: ml2.mechanism_drivers,
  };
}

/** @internal */
export function statusEdit(port: PortState, evidence: Evidence): PortEdit | undefined {
  const { live, flip } = evidence;
  const witnessed = flip !== undefined && (flip.firstHand || flip.revision === port.revision_number);
  // Python leaves blocks on some ACTIVE ports. They do no harm, so a sweep has nothing to write.
  const isRight = live && port.status === 'ACTIVE';
  if (!witnessed && !canInferStatus(port, evidence)) return undefined;
  if (!witnessed && isRight)
    return flip?.repeatsPlug && isInstancePort(port) ? { announce: 'plugged' } : undefined;

  const edit = live ? comeUp(port, evidence) : goDown(port, evidence);
  // The status of such a port follows from its bindings on many hosts, which OVN does not use.
  if (port.device_owner === DISTRIBUTED_INTERFACE) return { ...edit, status: port.status };
  // OVN has yet to hear that the port is disabled. No change of status would ever take a plug back.
  if (live && !port.admin_state_up && port.status !== 'ACTIVE') return edit;
  // At second hand, repeat only what a hard reboot waits for.
  const tellsNova =
    witnessed && isInstancePort(port) && (flip.firstHand || (live && edit.status === 'ACTIVE'));
  return tellsNova ? { ...edit, announce: live ? 'plugged' : 'unplugged' } : edit;
}

function isInstancePort(port: PortState): boolean {
  return port.device_owner.startsWith('compute:');
}

/** Whether OVN's present state alone says what the status should be. */
function canInferStatus(port: PortState, evidence: Evidence): boolean {
  const { live, heldBy } = evidence;
  const { binding } = port;
  const isAnothers = ({ driver }: { driver: string | null }): boolean =>
    driver !== 'ovn' && !wasReplaced(driver, evidence);
  if (isStillMigrating(port) || binding?.levels.some(isAnothers)) return false;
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

function wasReplaced(driver: string | null, { drivers = [] }: Evidence): boolean {
  return driver !== null && REPLACED_DRIVERS.includes(driver) && !drivers.includes(driver);
}

function isStillMigrating(port: PortState): boolean {
  if (!isMigrating(port) || port.binding?.profile.migrating_to === port.binding?.host) return false;
  return port.updated_at === null || Date.now() - port.updated_at.getTime() < LONGEST_MIGRATION_MS;
}

/** `entity` has wired the port. If nobody else is still to do so, a bound and enabled port turns ACTIVE. */
export function provisioned(port: PortState, entity = 'L2'): PortEdit {
  // Upstream: `provisioning_complete`, then `_port_provisioned`.
  const blocks = port.blocks.filter((block) => block !== entity);
  const ready = blocks.length === 0 && isBound(port) && port.admin_state_up;
  return { blocks, status: ready ? 'ACTIVE' : port.status };
}

/** The port is DOWN, and nobody but `entity` can make it ACTIVE again. */
export function unprovisioned(port: PortState, entity = 'L2'): PortEdit {
  return { blocks: [...new Set([...port.blocks, entity])], status: 'DOWN' };
}

/** Upstream: `set_port_status_up`. */
function comeUp(port: PortState, evidence: Evidence): PortEdit {
  // The DHCP agents went with that driver, so nobody will lift their block.
  const predatesOvn = port.binding?.levels.some(({ driver }) => wasReplaced(driver, evidence));
  const edit = provisioned({
    ...port,
    blocks: port.blocks.filter((block) => !predatesOvn || block !== 'DHCP'),
  });
  return ROUTER_INTERFACES.includes(port.device_owner) ? { ...edit, status: 'ACTIVE' } : edit;
}

/** Upstream: `set_port_status_down`. */
function goDown(port: PortState, { createsTap }: Evidence): PortEdit {
  // Such a migration has no other signal to wait for, so Neutron holds the port ACTIVE throughout.
  const heldActive =
    isStillMigrating(port) && isBound(port) && (!createsTap || port.binding?.vif_type === 'vhostuser');
  return heldActive ? { ...unprovisioned(port), status: port.status } : unprovisioned(port);
}

/** @internal */
export function isRouterInterface(deviceOwner: string | undefined): boolean {
  return interfaceOwners.includes(deviceOwner ?? '');
}

/** The `neutron:host_id` that a switch port should have. `present` is kept where nothing is known. Upstream: `update_lsp_host_info`. @internal */
export function wantedHostId(
  port: PortState,
  { up, live }: { up: boolean; live: boolean },
  present: string | undefined,
): string | undefined {
  if (port.device_owner === SUBPORT || isRouterInterface(port.device_owner)) return present;
  if (live || port.device_owner === 'network:router_gateway') return port.binding?.host || present;
  return up ? present : undefined;
}
