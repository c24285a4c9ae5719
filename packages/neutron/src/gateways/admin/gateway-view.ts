import {
  candidates,
  drain,
  rebalance,
  schedule,
  type Chassis as Candidate,
  type Gateway,
  type Move,
} from '@ovnkeeper/l3-scheduler';
import { isHostNamed, type Chassis } from '@ovnkeeper/ovn';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { routerPortName, splitUnitKey, unitKey } from '../../resources/names.js';
import type { Settings } from '../../settings/settings.js';
import { redirectPortName, sameMembers, type Members } from '../../projection/ha-groups/group-rows.js';
import {
  asGateway,
  groupKey,
  NO_MEMBERS,
  numbered,
  type Group,
  type Pool,
} from '../../projection/ha-groups/group-scheduler.js';
import { gatewayLoad, type GatewayLoad } from './gateway-load.js';
import { editMembers, GatewayRequestError, type MemberEdit } from './member-edits.js';
import { otherOwners, strayNetworks } from './other-holders.js';
import type { GatewayPlan, GroupChange } from './plan.js';
import type { HaGroups } from '../../projection/ha-groups/ha-groups.js';
import type { GatewayPort, Router } from '../../projection/ha-groups/topology.js';
import { warningsAbout } from '../../projection/ha-groups/warnings.js';

export interface RouterGateway {
  readonly id: string;
  readonly name: string;
  /** Where the router has several gateways with a list each: the id of the port that this is about. */
  readonly port?: string;
  /** Its further gateways, each with its own list. */
  readonly others?: readonly RouterGateway[];
  readonly physnets: readonly string[];
  readonly zoneHints: readonly string[];
  /** Its external network is tunnelled, so OVN does not fail it over. */
  readonly pinned: boolean;
  readonly members: readonly {
    chassis: string;
    hostname: string | undefined;
    zones: readonly string[];
    priority: number;
    /** Whether it has claimed the gateway in the southbound database. */
    active: boolean;
    state: 'eligible' | 'drained' | 'dead' | 'ineligible' | 'gone';
  }[];
  readonly candidates: readonly string[];
  readonly warnings: readonly string[];
}

export interface ViewFacts {
  readonly settings: Settings;
  readonly chassis: readonly Chassis[];
  /** With the host names that their marks have. */
  readonly drained: ReadonlyMap<string, string | undefined>;
  readonly dead: ReadonlySet<string>;
  /** The chassis that has claimed a port binding. */
  readonly claimantOf: (binding: string) => string | undefined;
}

type Planner = (gateways: readonly Gateway[], chassis: readonly Candidate[]) => Move[];

/** The placement at one moment. Its `plan` methods only work out changes. */
export class GatewayView {
  readonly #haGroups: HaGroups;
  readonly #facts: ViewFacts;
  readonly #chassis: ReadonlyMap<string, Chassis>;
  readonly #portBindings = new Map<UnitKey, string[]>();
  readonly #routers: ReadonlyMap<UnitKey, Router>;

  /** @internal */
  constructor(haGroups: HaGroups, facts: ViewFacts) {
    this.#haGroups = haGroups;
    this.#facts = facts;
    this.#chassis = new Map(facts.chassis.map((one) => [one.name, one]));
    this.#routers = new Map(
      haGroups.topology.routers.map((router) => [unitKey('router', router.id), router]),
    );
    for (const { id } of haGroups.topology.externalPorts) {
      const unit = haGroups.servingUnitOf(id);
      if (unit) this.#portBindings.set(unit, [...(this.#portBindings.get(unit) ?? []), id]);
    }
  }

  /** The routers on each gateway chassis, by rank, and what its failure would do. Dead chassis serve nothing. */
  load(): GatewayLoad {
    return gatewayLoad(this.#haGroups.routerPool, this.#chassis, this.#facts);
  }

  /** Takes a router's id or name. */
  router(wanted: string): RouterGateway {
    const [main, ...others] = this.#routerGroups(wanted);
    return {
      ...this.#describe(main),
      ...(others.length > 0 && { others: others.map((group) => this.#describe(group)) }),
    };
  }

  #describe(group: Group): RouterGateway {
    const pool = this.#haGroups.routerPool;
    const { id } = splitUnitKey(group.unit);
    const gateways = this.#gatewaysOf(group);
    const eligible = candidates(group.needs, pool.chassis);
    const claimants = this.#bindingsOf(group).map(this.#facts.claimantOf);
    const stateOf = (name: string): RouterGateway['members'][number]['state'] => {
      if (!this.#chassisNamed(name)) return 'gone';
      if (!eligible.includes(name)) return 'ineligible';
      if (this.#facts.dead.has(name)) return 'dead';
      return this.#facts.drained.has(name) ? 'drained' : 'eligible';
    };
    return {
      id,
      name: group.label,
      ...(group.port && { port: group.port }),
      physnets: gateways.flatMap((gateway) => gateway.physnet ?? []),
      zoneHints: group.needs.zoneHints,
      pinned: group.serves === 'pinned router',
      members: [...(group.present ?? [])].map(([chassis, priority]) => {
        const { hostname, zones = [] } = this.#chassisNamed(chassis) ?? {};
        return {
          chassis,
          hostname,
          zones,
          priority,
          active: claimants.includes(chassis),
          state: stateOf(chassis),
        };
      }),
      candidates: eligible,
      warnings: warningsAbout(group, pool),
    };
  }

  /** @internal The routers that have a gateway port in OVN, each with the chassis that has claimed each such port. */
  routers(): (RouterGateway & { claimants: (string | undefined)[] })[] {
    return this.#haGroups.routerPool.groups.map((group) => ({
      ...this.#describe(group),
      claimants: this.#bindingsOf(group).map(this.#facts.claimantOf),
    }));
  }

  /** The name of the chassis that has this name or host name. One that only groups or marks name counts too. */
  #findChassis(wanted: string): string {
    const isMember = this.#haGroups.pools.some((pool) =>
      pool.groups.some((group) => group.present?.has(wanted)),
    );
    if (this.#chassisNamed(wanted) || this.#facts.drained.has(wanted) || isMember) return wanted;
    const isCalled = (name: string): boolean => isHostNamed(this.hostnameOf(name), wanted);
    const present = this.#facts.chassis.map(({ name }) => name).filter(isCalled);
    const matches = present.length > 0 ? present : [...this.#facts.drained.keys()].filter(isCalled);
    return theOnly(matches, 'chassis', wanted, (name) => name);
  }

  /** The chassis that could be members, but whose ovn-controller has stopped answering. Plans give them nothing. */
  deadChassis(): string[] {
    const names = this.#haGroups.pools.flatMap((pool) => pool.chassis.map(({ name }) => name));
    return [...new Set(names)].filter((name) => this.#facts.dead.has(name));
  }

  /** A drained chassis keeps its host name while it is away. */
  hostnameOf(chassis: string): string | undefined {
    return this.#chassisNamed(chassis)?.hostname ?? this.#facts.drained.get(chassis);
  }

  isDrained(chassis: string): boolean {
    return this.#facts.drained.has(chassis);
  }

  planRebalance(options: { maxMoves?: number } = {}): GatewayPlan {
    const changes = this.#plan(this.#haGroups.routerPool, (gateways, chassis) =>
      rebalance(gateways, chassis, options),
    );
    return { changes, stuck: [] };
  }

  /** Takes a chassis's name or host name, as the other plans do. */
  planDrain(wanted: string): GatewayPlan {
    const chassis = this.#findChassis(wanted);
    const { pools } = this.#haGroups;
    const changes = pools.flatMap((pool) =>
      this.#plan(pool, (gateways, all) => drain(gateways, all, chassis), chassis),
    );
    const changed = new Set(changes.map(groupKey));
    const stuck = pools
      .flatMap((pool) => pool.groups)
      .filter((group) => group.present?.has(chassis) && !changed.has(groupKey(group)))
      .map(({ unit, label, foreign }) => ({
        unit,
        name: label,
        reason: foreign ? 'its group belongs to another owner' : 'no other chassis can take it',
      }));
    return {
      changes,
      stuck: [...stuck, ...strayNetworks(chassis, this.#haGroups)],
      otherOwners: otherOwners(chassis, this.#haGroups),
      withoutStandby: changes
        .filter(({ unit, to }) => splitUnitKey(unit).kind === 'router' && to.size === 1)
        .map(({ unit, name }) => ({ unit, name })),
      mark: { chassis, drained: true },
    };
  }

  /** Gives the chassis the free places that it can fill. No working primary moves. */
  planUndrain(wanted: string): GatewayPlan {
    const chassis = this.#findChassis(wanted);
    const strategy = this.#facts.settings.ovn.ovn_l3_scheduler;
    const refill: Planner = (gateways, all) => {
      const restored = all.map((one) => (one.name === chassis ? { ...one, drained: false } : one));
      const moves = schedule(gateways, restored, { strategy });
      return moves.filter(({ from, to }) => to.includes(chassis) && !from.includes(chassis));
    };
    const changes = this.#haGroups.pools.flatMap((pool) => this.#plan(pool, refill));
    return { changes, stuck: [], mark: { chassis, drained: false } };
  }

  /**
   * Adds a chassis to one router's group, removes one, or sets its priority. Of several lists it changes that of
   * the gateway `port`, or else each that the edit applies to.
   */
  planEdit(router: string, edit: MemberEdit, { port }: { port?: string | undefined } = {}): GatewayPlan {
    const named = { ...edit, chassis: this.#findChassis(edit.chassis) };
    const groups = this.#routerGroups(router).filter(
      (group) => port === undefined || this.#gatewaysOf(group).some(({ portId }) => portId === port),
    );
    if (groups.length === 0)
      throw new GatewayRequestError(`router ${router} has no gateway port ${JSON.stringify(port)}`);
    const applying = groups.filter(
      ({ present }) => Boolean(present?.has(named.chassis)) !== (edit.kind === 'add'),
    );
    const changes = (applying.length > 0 ? applying : groups).flatMap((group) => {
      const to = editMembers(group, { ...this.#haGroups.routerPool, dead: this.#facts.dead }, named);
      return sameMembers(group.present ?? NO_MEMBERS, to) ? [] : this.#change(group, to);
    });
    return { changes, stuck: [] };
  }

  /** Plans as if the dead chassis were not there, for OVN has failed over from them. `shown` is not hidden. */
  #plan(pool: Pool, planner: Planner, shown?: string): GroupChange[] {
    const counts = (name: string): boolean => name === shown || !this.#facts.dead.has(name);
    const moves = planner(
      pool.groups.map(asGateway).map((gateway) => ({ ...gateway, chassis: gateway.chassis.filter(counts) })),
      pool.chassis.filter(({ name }) => counts(name)),
    );
    const lists = new Map(moves.map((move) => [move.gateway, move.to]));
    return pool.groups.flatMap((group) => {
      const list = lists.get(groupKey(group));
      return list ? [this.#change(group, numbered(group, list))] : [];
    });
  }

  #change(group: Group, to: Members): GroupChange {
    const { unit, port, label, present: from = NO_MEMBERS } = group;
    const [[before], [after]] = [from.keys(), to.keys()];
    const bindings = this.#bindingsOf(group);
    // After a failover it is a standby that has the traffic.
    const dropsActive = bindings
      .map(this.#facts.claimantOf)
      .some((name = '') => from.has(name) && !to.has(name));
    return {
      unit,
      name: label,
      ...(port && { port }),
      from,
      to,
      movesPrimary: before !== after || dropsActive,
      bindings,
    };
  }

  #gatewaysOf({ unit, port, isList }: Group): GatewayPort[] {
    const lists = this.#haGroups.of(unit)?.lists;
    return (this.#routers.get(unit)?.gateways ?? []).filter(({ portId }) =>
      isList ? portId === (port ?? portId) : !lists?.has(portId),
    );
  }

  #bindingsOf(group: Group): string[] {
    const bindingOf = group.serves === 'pinned router' ? routerPortName : redirectPortName;
    return (
      this.#portBindings.get(group.unit) ?? this.#gatewaysOf(group).map(({ portId }) => bindingOf(portId))
    );
  }

  #chassisNamed(name: string): Chassis | undefined {
    return this.#chassis.get(name);
  }

  #routerGroups(wanted: string): [Group, ...Group[]] {
    const { routers } = this.#haGroups.topology;
    const byId = routers.filter((router) => router.id === wanted);
    const matches = byId.length > 0 ? byId : routers.filter((router) => router.name === wanted);
    const { id } = theOnly(matches, 'router', wanted, (router) => router.id);
    const [group, ...others] = this.#haGroups.routerPool.groups.filter(
      ({ unit }) => unit === unitKey('router', id),
    );
    if (!group) throw new GatewayRequestError(`router ${wanted} has no gateway port in OVN`);
    return [group, ...others];
  }
}

function theOnly<T>(matches: readonly T[], kind: string, wanted: string, idOf: (match: T) => string): T {
  const [match, another] = matches;
  if (!match) throw new GatewayRequestError(`there is no ${kind} ${JSON.stringify(wanted)}`);
  if (!another) return match;
  throw new GatewayRequestError(
    `more than one ${kind} is called ${JSON.stringify(wanted)}; name one of ${matches.map(idOf).sort().join(', ')}`,
  );
}
