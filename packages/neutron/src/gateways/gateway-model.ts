// The groups alone, as a model for the engine. It writes no other field, and reads little of SQL.
import type {
  Desired,
  DesiredRow,
  Model,
  Observed,
  Snapshot,
  TableRule,
  UnitKey,
} from '@ovnkeeper/revision-sync';
import { externalId, ovnName, routerPortName, splitUnitKey, unitKey } from '../resources/names.js';
import {
  isGatewayPort,
  keptGroupRows,
  portsOfRouter,
  ROUTER_PORT,
  routerIdOf,
  routerPortsOn,
  SWITCH_PORT,
} from '../projection/ha-groups/group-rows.js';
import type { GroupInputs } from '../projection/ha-groups/group-scheduler.js';
import { HaGroups } from '../projection/ha-groups/ha-groups.js';
import { haTables } from '../projection/ha-groups/index.js';
import { keptListRows } from '../projection/ha-groups/list-rows.js';
import type { Router, Topology } from '../projection/ha-groups/topology.js';

/** Rows that this model corrects a field of. They belong to no unit, so it can never delete one. */
const borrowed = { key: (row: { name: string }) => row.name, unit: () => undefined };

const tables: Readonly<Record<string, TableRule>> = {
  NB_Global: { key: () => 'global', unit: () => undefined, columns: [], reads: ['external_ids'] },
  Logical_Router: { ...borrowed, columns: [], keys: { options: ['chassis'] }, reads: ['name'] },
  [ROUTER_PORT]: {
    ...borrowed,
    columns: ['ha_chassis_group'],
    reads: ['name', 'external_ids', 'gateway_chassis'],
  },
  [SWITCH_PORT]: { ...borrowed, columns: ['ha_chassis_group'], reads: ['name'] },
  ...Object.fromEntries(haTables.map((rule) => [rule.table, rule])),
};

export function gatewayModel(load: Model['load']): Model {
  return {
    tables,
    links: [],
    stamp: { column: 'external_ids', key: externalId.revision },
    order: ['network', 'port', 'router'],
    load,
  };
}

/** Leaves out the ports that have no row yet. Whoever is writing one gives it a group in the same transaction. */
export function liveHaGroups(topology: Topology, inputs: GroupInputs): HaGroups {
  return new HaGroups(withRows(topology, inputs.observed), inputs);
}

function withRows({ routers, networks, externalPorts }: Topology, observed: Observed): Topology {
  const hasRow = ({ portId }: { portId: string }): boolean =>
    observed.find(ROUTER_PORT, routerPortName(portId)) !== undefined;
  return {
    routers: routers.map((router) => ({
      ...router,
      gateways: router.gateways.filter(hasRow),
      interfaces: router.interfaces.filter(hasRow),
    })),
    networks,
    externalPorts: externalPorts.filter((port) => observed.find(SWITCH_PORT, port.id)),
  };
}

/**
 * Whether a network may have a router that only one of SQL and OVN knows of: OVN is being rebuilt, or SQL
 * is an old copy. To place the network by itself would take its ports away from that router's chassis.
 */
function routersInDoubt({ routers }: Topology, observed: Observed): (networkId: string) => boolean {
  const portsOf = ({ gateways, interfaces }: Router): string[] =>
    [...gateways, ...interfaces].map(({ portId }) => routerPortName(portId));
  const known = new Set<string | undefined>(routers.flatMap(portsOf));
  const unbuilt = routers.filter(({ id }) => !observed.find('Logical_Router', ovnName(id)));
  const waiting = new Set(unbuilt.flatMap(({ interfaces }) => interfaces.map(({ networkId }) => networkId)));
  return (networkId) =>
    waiting.has(networkId) ||
    routerPortsOn(networkId, observed)
      .filter(({ row }) => !isGatewayPort(row))
      .some(({ row }) => portsOfRouter(routerIdOf(row) ?? '', observed).some(({ key }) => !known.has(key)));
}

export function snapshotOf(haGroups: HaGroups, topology: Topology, observed: Observed): Snapshot {
  const routers = new Map(haGroups.topology.routers.map((router) => [unitKey('router', router.id), router]));
  const isInDoubt = routersInDoubt(topology, observed);
  const leftAlone = new Set(
    topology.networks.flatMap(({ id }) => {
      const unit = unitKey('network', id);
      const own = haGroups.of(unit);
      return own && !own.leader && isInDoubt(id) ? [unit, ...own.related] : [];
    }),
  );
  const project = (unit: UnitKey): Desired => {
    const own = haGroups.of(unit);
    // Removing what a deleted resource left behind is the sync's work, which has brakes.
    if (!own || leftAlone.has(unit))
      return { rows: [...keptGroupRows(unit, observed), ...keptListRows(unit, observed, () => true)] };

    const { kind, id } = splitUnitKey(unit);
    const router = routers.get(unit);
    const users = router ? routerRows(router, haGroups, observed) : [];
    if (kind === 'port')
      users.push(field(SWITCH_PORT, id, { ha_chassis_group: haGroups.groupOfSwitchPort(id) }));
    // A group comes before the rows that refer to it.
    return { name: own.name, rows: [...own.rows, ...users], warnings: own.warnings };
  };
  return { now: Date.now(), units: () => haGroups.units(), project };
}

function routerRows({ id, gateways }: Router, haGroups: HaGroups, observed: Observed): DesiredRow[] {
  const known = gateways.map(({ portId }) => routerPortName(portId));
  return [
    ...keptListRows(unitKey('router', id), observed, (port) => !known.includes(port)),
    field('Logical_Router', ovnName(id), { options: { chassis: haGroups.pinnedChassis(id) } }),
    ...gateways.map(({ portId }) =>
      field(ROUTER_PORT, routerPortName(portId), { ha_chassis_group: haGroups.groupOfRouterPort(portId) }),
    ),
  ];
}

function field(table: string, key: string, values: DesiredRow['values']): DesiredRow {
  return { table, key, values, optional: true };
}
