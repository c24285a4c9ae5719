import { keep, ref, type Observed, type UnitKey } from '@ovnkeeper/revision-sync';
import type { Addition } from '../../extension/extension.js';
import type { Wanted } from '../../extension/table.js';
import { routerPortName, unitKey } from '../../resources/names.js';
import {
  GROUP,
  groupNameOf,
  groupOf,
  isForeign,
  keptGroupRows,
  ROUTER_PORT,
  SWITCH_PORT,
  type Members,
  type PortRow,
} from './group-rows.js';
import type { Pool, GroupInputs } from './group-scheduler.js';
import { placeNetworks, type UnitGroup } from './network-groups.js';
import { placeRouters, type PlacedRouter } from './router-groups.js';
import type { GroupReference } from './router-rows.js';
import type { Topology } from './topology.js';

/** The one definition of every HA chassis group and list, for the sync, the controller and the operator's commands. */
export class HaGroups {
  readonly topology: Topology;
  readonly routerPool: Pool;
  readonly pools: readonly Pool[];
  readonly #inputs: GroupInputs;
  readonly #units: Map<UnitKey, UnitGroup>;
  readonly #routers: ReadonlyMap<string, PlacedRouter>;
  readonly #routerPorts: ReadonlyMap<string, GroupReference>;
  readonly #lists: ReadonlyMap<string, Members>;
  readonly #servingUnits: ReadonlyMap<string, UnitKey | undefined>;

  constructor(topology: Topology, inputs: GroupInputs) {
    const routers = placeRouters(topology.routers, inputs);
    const networks = placeNetworks(topology, routers.placed, inputs);
    this.topology = topology;
    this.routerPool = routers.pool;
    this.pools = [routers.pool, ...networks.pools];
    this.#inputs = inputs;
    this.#routers = new Map(routers.placed.map((placed) => [placed.router.id, placed]));
    this.#routerPorts = new Map(routers.placed.flatMap((placed) => [...placed.references]));
    this.#lists = new Map(routers.placed.flatMap((placed) => [...placed.lists]));
    this.#servingUnits = networks.servingUnits;
    this.#units = new Map(networks.units);
    for (const { router, rows, members, lists, warnings } of routers.placed) {
      const related = router.interfaces.map(({ networkId }) => unitKey('network', networkId));
      this.#units.set(unitKey('router', router.id), {
        name: router.name,
        rows,
        members,
        lists,
        warnings,
        related,
      });
    }
  }

  get observed(): Observed {
    return this.#inputs.observed;
  }

  /** The units that SQL has and that may have a group. */
  units(): Iterable<UnitKey> {
    return this.#units.keys();
  }

  of(unit: UnitKey): UnitGroup | undefined {
    return this.#units.get(unit);
  }

  /** What a unit has besides its other rows. Without any chassis, even a deleted resource's group stays. */
  additionTo(unit: UnitKey): Addition {
    const own = this.#units.get(unit);
    if (own) return { rows: own.rows, warnings: own.warnings, related: () => own.related };
    const { chassis, observed } = this.#inputs;
    return { rows: chassis.length === 0 ? keptGroupRows(unit, observed) : [] };
  }

  /** The value of a Logical_Router_Port's `ha_chassis_group`. */
  groupOfRouterPort(portId: string): GroupReference {
    return this.#routerPorts.get(portId);
  }

  /** The value of a Logical_Switch_Port's `ha_chassis_group`. */
  groupOfSwitchPort(portId: string): GroupReference {
    const unit = this.#servingUnits.get(portId);
    const { chassis, observed } = this.#inputs;
    if (!unit) {
      const isForeignGroup = isForeign(groupOf(observed.find<PortRow>(SWITCH_PORT, portId), observed));
      return isForeignGroup || this.#servingUnits.has(portId) ? keep() : undefined;
    }
    const group = ref<typeof GROUP>(GROUP, groupNameOf(unit));
    return chassis.length > 0 ? group : keep(observed.find(GROUP, group.key) && group);
  }

  /** The unit whose group serves an external port. */
  servingUnitOf(portId: string): UnitKey | undefined {
    return this.#servingUnits.get(portId);
  }

  /** The value of a Logical_Router's `options:chassis`. */
  pinnedChassis(routerId: string): Wanted<string> {
    return this.#routers.get(routerId)?.pin;
  }

  /** Whether a gateway port has a group or a list once the plan is applied. */
  isHosted(portId: string): boolean {
    if (this.#lists.get(portId)?.size) return true;
    const port = this.#inputs.observed.find<PortRow>(ROUTER_PORT, routerPortName(portId));
    const reference = this.#routerPorts.get(portId);
    if (reference && 'table' in reference) return true;
    if (!port) return reference?.preferred !== undefined;
    const isCleared = this.#routerPorts.has(portId) && reference === undefined;
    return (
      !isCleared && (port.row.ha_chassis_group !== undefined || Boolean(port.row.gateway_chassis?.length))
    );
  }
}
