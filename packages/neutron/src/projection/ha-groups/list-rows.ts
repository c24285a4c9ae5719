// A gateway port's own list of Gateway_Chassis rows, which is what Neutron wrote before it gave routers a group.
import {
  keep,
  ref,
  type DesiredRow,
  type Entry,
  type Observed,
  type UnitKey,
} from '@ovnkeeper/revision-sync';
import { ownTable } from '../../extension/table.js';
import { externalId, unitKey } from '../../resources/names.js';
import {
  bestFirst,
  memberKey,
  namingRouter,
  readMembers,
  ROUTER_PORT,
  routerIdOf,
  type MemberRow,
  type Members,
  type PortRow,
} from './group-rows.js';
import { byKind, underParent } from '../../extension/places.js';

export const LIST = 'Gateway_Chassis';

/** The sole member that the oldest releases give a gateway without candidates (OVN_GATEWAY_INVALID_CHASSIS). */
export const NO_CHASSIS = 'neutron-ovn-invalid-chassis';

/** The oldest releases do not say which ports are gateways, so only a port that is marked otherwise is none. */
export function unitOfList(port: PortRow | undefined): UnitKey | undefined {
  const isInterface = port?.external_ids[externalId.isExternalGateway]?.toLowerCase() === 'false';
  const routerId = port && !isInterface ? routerIdOf(port) : undefined;
  return routerId ? unitKey('router', routerId) : undefined;
}

export const listTable = ownTable(LIST, {
  parent: { table: ROUTER_PORT, column: 'gateway_chassis' },
  key: memberKey,
  unit: (_row, parent) => unitOfList(parent?.row as PortRow | undefined),
  ...underParent,
  placesOfUnit: byKind({ router: (id) => namingRouter(id).map((parentWhere) => ({ parentWhere })) }),
  columns: ['name', 'chassis_name', 'priority'],
});

export function listOf(port: Entry<PortRow> | undefined, observed: Observed): Members {
  return readMembers(observed, LIST, port?.row.gateway_chassis);
}

/** Neutron finds a chassis's gateways by these names (_add_gateway_chassis, get_port_id_from_gwc_row). */
function memberName(portName: string, chassis: string): string {
  return `${portName}_${chassis}`;
}

/** The list of a port that someone has renamed, whose rows still bear its right name. */
export function listNamedAfter(portName: string, unit: UnitKey, observed: Observed): Members {
  const rows = observed
    .ownedBy(unit)
    .flatMap(({ table, row }) => (table === LIST ? (row as unknown as MemberRow & { name: string }) : []));
  return bestFirst(rows.filter(({ name, chassis_name }) => name === memberName(portName, chassis_name)));
}

export function listRows(portName: string, members: Members): DesiredRow[] {
  const parent = ref(ROUTER_PORT, portName);
  return [...members].map(([chassis_name, priority]) =>
    listTable.row(
      `${portName} ${chassis_name}`,
      { name: memberName(portName, chassis_name), chassis_name, priority },
      { parent },
    ),
  );
}

/** Wants these ports' lists to stay as they are. */
export function keptListRows(
  unit: UnitKey,
  observed: Observed,
  keeps: (portName: string) => boolean,
): DesiredRow[] {
  return observed.ownedBy(unit).flatMap(({ table, key, parent }) => {
    if (table !== LIST || key === undefined || parent?.key === undefined || !keeps(parent.key)) return [];
    return listTable.row(
      key,
      { name: keep(), chassis_name: keep(), priority: keep() },
      { parent: ref(ROUTER_PORT, parent.key), optional: true },
    );
  });
}
