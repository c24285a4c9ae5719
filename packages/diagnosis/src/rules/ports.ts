import { evidenceIn, isBound, statusEdit, type Settings } from '@ovnkeeper/neutron';
import type { Chassis } from '@ovnkeeper/ovn';
import type { Finding } from '../finding.js';
import { isOnHost, type HostsNow } from '../state/hosts.js';
import type { Inspector } from '../state/inspector.js';
import { requestedHosts, seePorts, type SeenPort } from '../state/ports.js';
import { label } from '../words.js';
import { deadChassisFinding, missingChassisFinding } from './chassis.js';
import { NORTHD_ADVICE } from './northd.js';

/** Why each of these ports carries no traffic, or is not ACTIVE. What is `critical` stops its traffic. */
export async function portFindings(inspector: Inspector, ids: readonly string[]): Promise<Finding[]> {
  const ports = await seePorts(inspector.sources, ids);
  const hosts = (await inspector.hosts()).now();
  return ports.flatMap((port) => portFault(port, hosts, inspector.sources.settings) ?? []);
}

/** The first thing that is wrong on a port's way to ACTIVE. A switch port that is missing is the audit's to report. */
export function portFault(port: SeenPort, hosts: HostsNow, settings: Settings): Finding | undefined {
  const { state, switchPort, binding } = port;
  const name = label('port', state.id, port.name);
  const fault = (
    code: string,
    message: string,
    advice: string,
    severity: Finding['severity'] = 'critical',
  ): Finding => ({
    code,
    severity,
    resource: `port:${state.id}`,
    message: `${name} ${message}`,
    advice,
  });
  const host = state.binding?.host ?? '';
  const claimant = hosts.withUuid(binding?.chassis);

  if (!state.admin_state_up)
    return fault(
      'port-disabled',
      'is administratively down',
      `Its owner can enable it: openstack port set --enable ${state.id}`,
    );
  // These exist on every chassis, so none claims them.
  if (switchPort && !['', 'external', 'virtual'].includes(switchPort.type)) return undefined;
  if (state.binding?.vif_type === 'binding_failed')
    return fault(
      'port-binding-failed',
      `could not be bound to ${host}${hosts.on(host).length > 0 ? '' : ', which has no chassis'}`,
      "See that the host has a live chassis that maps the network's physnet; then reboot the instance hard, or attach the port again. The API's log has the reason.",
    );
  if (!switchPort) return undefined;
  if (!binding)
    return fault('northd-behind', 'is in NB, and ovn-northd has not carried it to SB', NORTHD_ADVICE);

  if (!claimant) {
    if (switchPort.type === 'virtual')
      return fault(
        'port-unclaimed',
        'is a virtual address that none of its parents has announced',
        'Bring the address up in one of the instances that have it as an allowed address pair.',
      );
    if (switchPort.type === 'external')
      return fault(
        'port-unclaimed',
        'is external, and no chassis has claimed it to answer its DHCP',
        "See that a live gateway chassis or external-port host maps the network's physnet.",
      );
    if (!isBound(state)) return fault('port-unbound', 'is bound to no host', 'Attach it to an instance.');
    const [chassis, another] = hosts.on(host);
    if (host && !chassis && state.binding?.vnic_type !== 'remote-managed')
      return { ...missingChassisFinding(host, `${name} is`), severity: 'critical' };
    if (chassis && !another && hosts.isChassisDead(chassis.name))
      return deadChassisFinding(chassis.name, hosts);
    return fault(
      'port-unclaimed',
      `is bound to ${host || "its trunk's host"}, which has not claimed it`,
      `Start its instance. If that runs, look on the host: ovs-vsctl find Interface external_ids:iface-id=${state.id}`,
    );
  }

  if (isMisplaced(port, claimant))
    return fault(
      'port-wrong-chassis',
      `is bound to ${host} and claimed by ${claimant.hostname}`,
      'Find where the instance runs. Remove the leftover interface on the other host, or correct the binding of a failed migration.',
    );
  if (hosts.isChassisDead(claimant.name)) return deadChassisFinding(claimant.name, hosts);

  const evidence = evidenceIn(switchPort, settings, {
    flip: undefined,
    heldBy: [claimant.name, claimant.hostname],
  });
  const edit =
    evidence?.live && isBound(state) && state.status !== 'ACTIVE' ? statusEdit(state, evidence) : undefined;
  if (!edit || state.blocks.length === 0) return undefined;
  return fault(
    'provisioning-block',
    `is up in OVN, and stays ${state.status} for its provisioning block ${state.blocks.join(' and ')}`,
    edit.status === 'ACTIVE'
      ? 'No server has handled its coming up: run ovnkeeper-server with the role events, which does so and tells Nova.'
      : `Find the agent or driver that is to lift ${edit.blocks?.join(' and ')}. If it is gone, delete that row of provisioningblocks, and the server makes the port ACTIVE.`,
    'warning',
  );
}

function isMisplaced({ state: { binding }, switchPort }: SeenPort, claimant: Chassis): boolean {
  if (switchPort?.type !== '' || !binding?.host) return false;
  // The chassis of such a port is its SmartNIC's, which only the switch port names.
  const allowed =
    binding.vnic_type === 'remote-managed'
      ? requestedHosts(switchPort)
      : [binding.host, binding.profile.migrating_to];
  return allowed.length > 0 && !allowed.some((host) => typeof host === 'string' && isOnHost(claimant, host));
}
