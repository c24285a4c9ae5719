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
import { inSnapshot } from '../db/transactions.js';
import { externalId, ovnName, routerPortName, splitUnitKey, unitKey } from '../resources/names.js';
import { Resources } from '../resources/resources.js';
import type { ModelOptions } from '../extension/extension.js';
import {
  groupTables,
  keptGroupRows,
  keptLegacyRows,
  ROUTER_PORT,
  SWITCH_PORT,
} from '../projection/ha-groups/group-rows.js';
import type { Policy } from '../projection/ha-groups/group-scheduler.js';
import { HaGroups } from '../projection/ha-groups/ha-groups.js';
import { loadTopology, type Router, type Scope, type Topology } from '../projection/ha-groups/topology.js';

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
  ...groupTables,
};

export function gatewayModel(options: ModelOptions, policy: () => Policy): Model {
  return {
    tables,
    links: [],
    stamp: { column: 'external_ids', key: externalId.revision },
    order: ['network', 'port', 'router'],
    load: async (scope, observed) =>
      snapshotOf(await loadLiveHaGroups(options, scope, observed, policy()), observed),
  };
}

export async function loadLiveHaGroups(
  { db, settings, chassis }: ModelOptions,
  scope: Scope,
  observed: Observed,
  policy: Policy,
): Promise<HaGroups> {
  const topology = await inSnapshot(db, (sql) =>
    loadTopology(scope, { sql, settings, observed, resources: new Resources(sql) }),
  );
  const inputs = { settings, chassis: chassis(), observed, policy, scope };
  return new HaGroups(withRows(topology, observed), inputs);
}

/** Leaves out the ports that have no row yet. Whoever is writing one gives it a group in the same transaction. */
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

function snapshotOf(haGroups: HaGroups, observed: Observed): Snapshot {
  const routers = new Map(haGroups.topology.routers.map((router) => [unitKey('router', router.id), router]));
  const project = (unit: UnitKey): Desired => {
    const own = haGroups.of(unit);
    // Removing what a deleted resource left behind is the sync's work, which has brakes.
    if (!own)
      return { rows: [...keptGroupRows(unit, observed), ...keptLegacyRows(unit, observed, () => true)] };

    const { kind, id } = splitUnitKey(unit);
    const router = routers.get(unit);
    const users = router ? routerRows(router, haGroups) : [];
    if (kind === 'port')
      users.push(field(SWITCH_PORT, id, { ha_chassis_group: haGroups.groupOfSwitchPort(id) }));
    // A group comes before the rows that refer to it.
    return { name: own.name, rows: [...own.rows, ...users], warnings: own.warnings };
  };
  return { now: Date.now(), units: () => haGroups.units(), project };
}

function routerRows({ id, gateways }: Router, haGroups: HaGroups): DesiredRow[] {
  return [
    field('Logical_Router', ovnName(id), { options: { chassis: haGroups.pinnedChassis(id) } }),
    ...gateways.map(({ portId }) =>
      field(ROUTER_PORT, routerPortName(portId), { ha_chassis_group: haGroups.groupOfRouterPort(portId) }),
    ),
  ];
}

function field(table: string, key: string, values: DesiredRow['values']): DesiredRow {
  return { table, key, values, optional: true };
}
