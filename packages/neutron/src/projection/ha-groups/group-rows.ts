// HA chassis groups as northbound rows: who owns them, how they are read, and what is written.
import type { Where } from '@ovnkeeper/ovsdb';
import { ref, type DesiredRow, type Entry, type Observed, type UnitKey } from '@ovnkeeper/revision-sync';
import { ownTable, type ValuesOf } from '../../extension/table.js';
import {
  externalId,
  idOfOvnName,
  ovnName,
  routerPortName,
  sortedBy,
  splitUnitKey,
  unitKey,
  withoutPrefix,
} from '../../resources/names.js';
import { byKind, marked, named, underParent } from '../../extension/places.js';

export const GROUP = 'HA_Chassis_Group';
export const ROUTER_PORT = 'Logical_Router_Port';
export const SWITCH_PORT = 'Logical_Switch_Port';

/** The priority of each chassis, best first. */
export type Members = ReadonlyMap<string, number>;

type ExternalIds = Readonly<Record<string, string>>;

export interface GroupRow {
  name: string;
  ha_chassis: readonly string[];
  external_ids: ExternalIds;
}

export interface PortRow {
  ha_chassis_group: string | undefined;
  gateway_chassis?: readonly string[];
  external_ids: ExternalIds;
}

export interface MemberRow {
  chassis_name: string;
  priority: number;
}

const PORT_GROUP_PREFIX = 'neutron-extport-';
const NEUTRONS_NAME = /^neutron-(extport-)?[0-9a-f-]{36}$/;

export function groupNameOf(unit: UnitKey): string {
  const { kind, id } = splitUnitKey(unit);
  return kind === 'port' ? PORT_GROUP_PREFIX + id : ovnName(id);
}

/** Name and ids must agree: EVPN's groups carry a router's id too. */
function unitOfGroup({ name, external_ids }: GroupRow): UnitKey | undefined {
  const portId = withoutPrefix(name, PORT_GROUP_PREFIX);
  if (portId) return unitKey('port', portId);
  const id = idOfOvnName(name);
  if (!id) return undefined;
  if (external_ids[externalId.networkId] === id) return unitKey('network', id);
  if (external_ids[externalId.routerId] === id) return unitKey('router', id);
  return hasOnlyZoneHints({ external_ids }) && NEUTRONS_NAME.test(name) ? unitKey('network', id) : undefined;
}

/** A network's group from before networks followed their routers. */
export function hasOnlyZoneHints({ external_ids: ids }: Pick<GroupRow, 'external_ids'>): boolean {
  return externalId.zoneHints in ids && !(externalId.networkId in ids) && !(externalId.routerId in ids);
}

/** The southbound port through which a gateway's primary takes its traffic. */
export function redirectPortName(portId: string): string {
  return `cr-${routerPortName(portId)}`;
}

export function portsOfRouter(routerId: string, observed: Observed): Entry<PortRow>[] {
  return observed.search(ROUTER_PORT, routerIdsOf, routerId, namingRouter(routerId));
}

export function routerPortsOn(networkId: string, observed: Observed): Entry<PortRow>[] {
  return observed.search(ROUTER_PORT, networkNamesOf, ovnName(networkId), [
    marked(externalId.networkName, ovnName(networkId)),
  ]);
}

const routerIdsOf = (port: PortRow): string[] => [routerIdOf(port) ?? []].flat();
const networkNamesOf = (port: PortRow): string[] => [port.external_ids[externalId.networkName] ?? ''];

/** The router that a port's own ids name. Older rows have the bare id there. */
export function routerIdOf({ external_ids }: Pick<PortRow, 'external_ids'>): string | undefined {
  const name = external_ids[externalId.routerName];
  return name ? (idOfOvnName(name) ?? name) : undefined;
}

/** The ports of which `routerIdOf` may give this id. */
export function namingRouter(routerId: string): Where[] {
  return [ovnName(routerId), routerId].map((name) => marked(externalId.routerName, name));
}

export function isGatewayPort({ external_ids }: PortRow): boolean {
  return external_ids[externalId.isExternalGateway]?.toLowerCase() === 'true';
}

export function memberKey(row: MemberRow, parent: Entry | undefined): string | undefined {
  return parent?.key === undefined ? undefined : `${parent.key} ${row.chassis_name}`;
}

export const groupTable = ownTable(GROUP, {
  key: (row) => row.name,
  unit: unitOfGroup,
  placesOfKey: named,
  placesOfUnit: byKind({
    port: (id) => named(PORT_GROUP_PREFIX + id),
    network: (id) => named(ovnName(id)),
    router: (id) => named(ovnName(id)),
  }),
  columns: ['name'],
  keys: { external_ids: [externalId.zoneHints, externalId.networkId, externalId.routerId] },
  reads: ['ha_chassis'],
  normalize: { [`external_ids:${externalId.zoneHints}`]: sortedBy(',') },
});

export const memberTable = ownTable('HA_Chassis', {
  parent: { table: GROUP, column: 'ha_chassis' },
  key: memberKey,
  unit: (_row, parent) => parent?.unit,
  ...underParent,
  columns: ['chassis_name', 'priority'],
});

export function readMembers(observed: Observed, table: string, uuids: readonly string[] = []): Members {
  return bestFirst(uuids.flatMap((uuid) => observed.get<MemberRow>(table, uuid)?.row ?? []));
}

export function bestFirst(rows: MemberRow[]): Members {
  // Between equal priorities, ovn-controller prefers the name that sorts last.
  rows.sort(
    (left, right) => right.priority - left.priority || (left.chassis_name < right.chassis_name ? 1 : -1),
  );
  const members = new Map<string, number>();
  for (const row of rows) if (!members.has(row.chassis_name)) members.set(row.chassis_name, row.priority);
  return members;
}

export function membersOf(group: Entry<GroupRow> | undefined, observed: Observed): Members {
  return readMembers(observed, 'HA_Chassis', group?.row.ha_chassis);
}

export function sameMembers(left: Members, right: Members): boolean {
  return left.size === right.size && [...left].every(([name, priority]) => right.get(name) === priority);
}

/** The group that a port refers to now. */
export function groupOf(port: Entry<PortRow> | undefined, observed: Observed): Entry<GroupRow> | undefined {
  const uuid = port?.row.ha_chassis_group;
  return uuid === undefined ? undefined : observed.get<GroupRow>(GROUP, uuid);
}

/** The chassis that a router is pinned to now. */
export function pinOf(routerName: string, observed: Observed): string | undefined {
  return observed.find<{ options: Record<string, string> }>('Logical_Router', routerName)?.row.options
    .chassis;
}

/** Whether a port refers to the group, or its router is pinned. */
export function isInUse({ row }: Entry<GroupRow>, observed: Observed): boolean {
  const isHeld = (table: string): boolean =>
    observed.holders(table, 'ha_chassis_group', row._uuid).length > 0;
  return isHeld(ROUTER_PORT) || isHeld(SWITCH_PORT) || pinOf(row.name, observed) !== undefined;
}

/** Made by an operator, another project or an extension. A port that refers to one is left as it is. */
export function isForeign(
  group: Entry<GroupRow> | undefined,
): group is Entry<GroupRow> & { unit: undefined } {
  return group !== undefined && unitOfGroup(group.row) === undefined && !NEUTRONS_NAME.test(group.row.name);
}

export type GroupIds = ValuesOf<typeof groupTable>['external_ids'];

export function groupRows(name: string, ids: GroupIds, members: Members): DesiredRow[] {
  const parent = ref(GROUP, name);
  return [
    groupTable.row(name, { name, external_ids: ids }),
    ...[...members].map(([chassis_name, priority]) =>
      memberTable.row(`${name} ${chassis_name}`, { chassis_name, priority }, { parent }),
    ),
  ];
}

/** Wants a unit's group to stay as it is, if it has one. */
export function keptGroupRows(unit: UnitKey, observed: Observed): DesiredRow[] {
  const group = observed.find<GroupRow>(GROUP, groupNameOf(unit));
  // A router's group that has lost its id looks like an old one of a network.
  const isRouters =
    splitUnitKey(unit).kind === 'network' && observed.find('Logical_Router', groupNameOf(unit));
  return group?.unit === unit && !isRouters
    ? groupRows(group.row.name, group.row.external_ids, membersOf(group, observed))
    : [];
}
