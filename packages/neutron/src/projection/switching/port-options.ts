// The `options` column of a switch port.
import { keep, keepIf, type Choice } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import { deviceOwner, routerPortName } from '../../resources/names.js';
import type { Network, Port } from '../../resources/records.js';
import type { BindingProfile } from '../../resources/binding-profile.js';

export type Options = Record<string, string | Choice | undefined>;

/** Neutron's paths disagree on whether a router's port has these, and OVN does not read them there. */
const instanceKeys = [
  'requested-chassis',
  'activation-strategy',
  'virtual-ip',
  'virtual-parents',
  'vtep-physical-switch',
  'vtep-logical-switch',
  'vif-plug-type',
  'vif-plug-mtu-request',
  'vif-plug:representor:pf-mac',
  'vif-plug:representor:vf-num',
  'qos_max_rate',
  'qos_burst',
  'qos_min_rate',
];
const routerKeys = ['router-port', 'nat-addresses', 'exclude-lb-vips-from-garp'];
const localnetKeys = ['network_name', 'mcast_flood', 'mcast_flood_reports', 'localnet_learn_fdb', 'ethtype'];

export const ownedOptionKeys: readonly string[] = [...instanceKeys, ...routerKeys, ...localnetKeys];

const UNTOUCHED = keep();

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
export function addChassisOptions(options: Options, port: Port, profile: BindingProfile, facts: Facts): void {
  const host = port.vnicType === 'remote-managed' ? smartNicHost(profile, facts) : port.host;
  if (!host) return;
  options['requested-chassis'] = profile.migratingTo ? `${host},${profile.migratingTo}` : host;
  // OVN cannot yet activate a DPDK port by RARP.
  if (profile.migratingTo && port.vifType !== 'vhostuser')
    options['activation-strategy'] = facts.settings.ovn.live_migration_activation_strategy || undefined;
}

function smartNicHost({ representor }: BindingProfile, { chassis }: Facts): string | undefined {
  if (!representor) return undefined;
  const card = chassis.find(({ cardSerial }) => cardSerial === representor.cardSerial);
  if (!card)
    throw new Error(`no chassis has the card serial number ${JSON.stringify(representor.cardSerial)}`);
  return card.hostname;
}

/** Neutron copies the MTU when it writes the port, and does not come back when the network's changes. */
export function copiedMtu(port: Port, network: Network): string | Choice {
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
