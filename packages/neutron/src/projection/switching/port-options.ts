// The `options` column of a switch port.
import { keep, keepIf, oneOf } from '@ovnkeeper/revision-sync';
import { asWritten, running } from '../../releases/releases.js';
import type { Facts } from '../../extension/extension.js';
import { deviceOwner, routerPortName } from '../../resources/names.js';
import type { Network, Port } from '../../resources/records.js';
import type { BindingProfile } from '../../resources/binding-profile.js';
import type { Wanted } from '../../extension/table.js';
import { instanceKeys, type SwitchPortValues } from './tables.js';
import type { Chassis } from '@ovnkeeper/ovn';

export type Options = { -readonly [Key in keyof Owned]: Owned[Key] };
type Owned = NonNullable<SwitchPortValues['options']>;

const UNTOUCHED = keep<string>();

/** Multicast flooding is ours on localnet ports alone. Earlier releases set it on every port. */
export function baseOptions(): Options {
  return { mcast_flood: UNTOUCHED, mcast_flood_reports: UNTOUCHED };
}

export function routerOptions(port: Port): Options {
  const options = baseOptions();
  for (const key of instanceKeys) options[key] = UNTOUCHED;
  options['router-port'] = routerPortName(port.id);
  if (port.deviceOwner === deviceOwner.routerGateway) {
    options['nat-addresses'] = 'router';
    options['exclude-lb-vips-from-garp'] = 'true';
  }
  return options;
}

/** Where the port may be bound: on its host, and during a live migration on the target too. */
export function addChassisOptions(
  options: Options,
  port: Port,
  type: string,
  profile: BindingProfile,
  facts: Facts,
): void {
  const { releases } = facts;
  // The ARP of a parent binds a virtual port. `update_virtual_port_host` changes its host without a write to its row.
  const host =
    type === 'virtual' ? '' : port.vnicType === 'remote-managed' ? smartNicHost(profile, facts) : port.host;
  if (!host) {
    const unbound = type === 'virtual' ? oneOf<string>(port.host, '') : '';
    options['requested-chassis'] = asWritten(releases, ({ traits }) =>
      traits.chassisOnEveryPort ? unbound : undefined,
    );
    return;
  }
  options['requested-chassis'] = profile.migratingTo
    ? `${host},${profile.migratingTo}`
    : keepIf((present) => namesChassisOf(host, present, facts), host);
  if (!profile.migratingTo) return;
  // OVN cannot yet activate a DPDK port by RARP (`_configure_requested_chassis_options`).
  options['activation-strategy'] = asWritten(running(releases), ({ traits, settings }) =>
    port.vifType !== 'vhostuser' || traits.chassisOnEveryPort
      ? settings.ovn.live_migration_activation_strategy || undefined
      : undefined,
  );
}

/** OVN knows a chassis by its name or its host name. Where Nova has a host in or out of its domain, operators correct that by hand. */
function namesChassisOf(host: string, present: unknown, { chassis }: Facts): boolean {
  if (present === host) return true;
  const named = (text: unknown): Chassis | undefined =>
    chassis.find(({ name, hostname }) => text === name || text === hostname);
  const [wanted, meant] = [named(host), named(present)];
  if (wanted || !meant) return meant !== undefined && meant === wanted;
  return meant.hostname.startsWith(`${host}.`) || host.startsWith(`${meant.hostname}.`);
}

function smartNicHost({ representor }: BindingProfile, { chassis }: Facts): string | undefined {
  if (!representor) return undefined;
  const card = chassis.find(({ cardSerial }) => cardSerial === representor.cardSerial);
  if (!card)
    throw new Error(`no chassis has the card serial number ${JSON.stringify(representor.cardSerial)}`);
  return card.hostname;
}

/** `_get_port_options` copies the MTU, and does not come back when the network's changes. */
export function copiedMtu(port: Port, network: Network): Wanted<string> {
  const mtu = String(network.mtu);
  // Creation accounts for one revision, and so does each subnet.
  const wasUpdated = network.revision > 1 + network.subnets.length && network.changedAt >= port.changedAt;
  return wasUpdated ? keepIf(isMtu, mtu) : mtu;
}

function isMtu(present: unknown): boolean {
  return (
    typeof present === 'string' && /^\d+$/.test(present) && Number(present) >= 68 && Number(present) <= 65_535
  );
}
