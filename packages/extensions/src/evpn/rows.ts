// The rows of `CreateEVPNRouterCommand`. Those on the switch show only the VNI, and the group only the router, so they are two units.
import { hash } from 'node:crypto';
import {
  byKind,
  idOfOvnName,
  named,
  ovnName,
  ownTable,
  underParent,
  type OwnedTable,
  type Source,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import { keepIf, ref, type Desired, type Entry, type UnitKey } from '@ovnkeeper/revision-sync';
import type { Instance } from './instances.js';

const GROUP_PREFIX = 'evpn-hcg-';
const MAC = /^[\da-f]{2}(:[\da-f]{2}){5}$/i;

const inherited = (kind: string, parent: Entry | undefined): UnitKey | undefined =>
  parent?.unit?.startsWith(`${kind}:`) ? parent.unit : undefined;

const switches = ownTable('Logical_Switch', {
  key: (row) => row.name,
  unit({ name }) {
    const [, vni] = /^evpn-ls-(\d+)$/.exec(name) ?? [];
    return vni ? `evpnSwitch:${vni}` : undefined;
  },
  placesOfKey: named,
  placesOfUnit: byKind({ evpnSwitch: (vni) => named(`evpn-ls-${vni}`) }),
  columns: ['name'],
  keys: {
    other_config: [
      'dynamic-routing-vni',
      'dynamic-routing-bridge-ifname',
      'dynamic-routing-vxlan-ifname',
      'dynamic-routing-advertise-ifname',
    ],
  },
  lookup: ['name'],
});

const switchPorts = ownTable('Logical_Switch_Port', {
  parent: { table: 'Logical_Switch', column: 'ports' },
  key: (row) => row.name,
  unit: ({ name }, parent) => (name.startsWith('evpn-lsp-') ? inherited('evpnSwitch', parent) : undefined),
  ...underParent,
  placesOfKey: named,
  columns: ['name', 'type', 'addresses'],
  keys: { options: ['router-port'] },
});

const routerPorts = ownTable('Logical_Router_Port', {
  parent: { table: 'Logical_Router', column: 'ports' },
  key: (row) => row.name,
  unit({ name }, parent) {
    const routerId = name.startsWith('evpn-lrp-') && idOfOvnName(parent?.key ?? '');
    return routerId ? `evpnRouter:${routerId}` : undefined;
  },
  placesOfKey: named,
  placesOfUnit: byKind({ evpnRouter: (id) => [{ parentKey: ovnName(id) }] }),
  columns: ['name', 'mac', 'networks', 'ha_chassis_group'],
  keys: { options: ['dynamic-routing-maintain-vrf'], external_ids: ['vni', 'vlan'] },
});

const groups = ownTable('HA_Chassis_Group', {
  key: (row) => row.name,
  unit: ({ name }) =>
    /^evpn-hcg-[\da-f-]{36}$/.test(name) ? `evpnRouter:${name.slice(GROUP_PREFIX.length)}` : undefined,
  placesOfKey: named,
  placesOfUnit: byKind({ evpnRouter: (id) => named(GROUP_PREFIX + id) }),
  columns: ['name'],
  keys: { external_ids: ['neutron:router_id'] },
});

const members = ownTable('HA_Chassis', {
  parent: { table: 'HA_Chassis_Group', column: 'ha_chassis' },
  key: (row, group) => group?.key && `${group.key} ${row.chassis_name}`,
  unit: (_row, group) => inherited('evpnRouter', group),
  ...underParent,
  columns: ['chassis_name', 'priority'],
});

export const evpnTables: OwnedTable[] = [switches, switchPorts, routerPorts, groups, members];

const switchName = ({ vni }: Instance): string => `evpn-ls-${vni}`;
const routerPortName = (each: Instance): string =>
  `evpn-lrp-${each.routerId.slice(0, 12)}-to-${switchName(each)}`;

export function projectSwitch(instance: Instance): Desired {
  const { routerId, vni, vlan, changedAt } = instance;
  const name = switchName(instance);
  const port = `evpn-lsp-${name}-to-${routerId.slice(0, 12)}`;
  const other_config = {
    'dynamic-routing-vni': String(vni),
    'dynamic-routing-bridge-ifname': `vl-0-${vlan}`,
    'dynamic-routing-vxlan-ifname': 'vxlanevpn-0',
    'dynamic-routing-advertise-ifname': `loevpn-${vni}`,
  };
  const options = { 'router-port': routerPortName(instance) };
  return {
    name: instance.name ?? '',
    changedAt,
    rows: [
      switches.row(name, { name, other_config }),
      switchPorts.row(
        port,
        { name: port, type: 'router', addresses: ['router'], options },
        { parent: ref('Logical_Switch', name) },
      ),
    ],
  };
}

export function projectRouter(instance: Instance, source: Source): Desired {
  const { routerId, vni, vlan, changedAt } = instance;
  const [port, group] = [routerPortName(instance), GROUP_PREFIX + routerId];
  const remembered = source.placementOf?.(`cr-${port}`);
  const priorities = presentMembers(group, source) ?? remembered?.members ?? allGateways(source);
  const parent = ref<'HA_Chassis_Group'>('HA_Chassis_Group', group);
  const isHosted = source.chassis.some(({ name }) => priorities.has(name));
  return {
    name: instance.name ?? '',
    changedAt,
    needs: () => [`router:${routerId}`],
    warnings: isHosted ? [] : [`no chassis that exists is in its group ${group}`],
    rows: [
      groups.row(group, { name: group, external_ids: { 'neutron:router_id': routerId } }),
      ...[...priorities].map(([chassis_name, priority]) =>
        members.row(`${group} ${chassis_name}`, { chassis_name, priority }, { parent }),
      ),
      routerPorts.row(
        port,
        {
          name: port,
          mac: keepIf((mac) => MAC.test(String(mac)), remembered?.mac ?? newMac(port, source)),
          ha_chassis_group: parent,
          options: { 'dynamic-routing-maintain-vrf': 'true' },
          external_ids: { vni: String(vni), vlan: String(vlan) },
        },
        { parent: ref('Logical_Router', ovnName(routerId)) },
      ),
    ],
  };
}

/** The plugin fills a group once, and SQL does not say with what. */
function presentMembers(group: string, { observed }: Source): Map<string, number> | undefined {
  const uuids = observed.find<nb.HAChassisGroup>('HA_Chassis_Group', group)?.row.ha_chassis ?? [];
  const rows = uuids.flatMap((uuid) => observed.get<nb.HAChassis>('HA_Chassis', uuid)?.row ?? []);
  return rows.length > 0 ? new Map(rows.map((row) => [row.chassis_name, row.priority])) : undefined;
}

/** `get_chassis_priority`, of every gateway chassis. */
function allGateways({ chassis }: Source): Map<string, number> {
  const names = chassis.flatMap(({ name, isGateway }) => (isGateway ? name : [])).sort();
  return new Map(names.map((name, at) => [name, names.length - at]));
}

/** Upstream's is random. Ours is the same in every run, so that a saved plan still applies. */
function newMac(port: string, { settings }: Source): string {
  const base = settings.DEFAULT.base_mac.split(':');
  const kept = base.slice(0, base[3] === '00' ? 3 : 4);
  return [...kept, ...(hash('sha1', port).match(/../g) ?? [])].slice(0, 6).join(':');
}
