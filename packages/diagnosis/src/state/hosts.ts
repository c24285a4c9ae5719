import { savedOf, type Settings } from '@ovnkeeper/neutron';
import {
  AgentCache,
  agentColumns,
  chassisFacts,
  isHostNamed,
  type AnyAgent,
  type Chassis,
  type Northbound,
  type Southbound,
} from '@ovnkeeper/ovn';
import type { Client, Replica } from '@ovnkeeper/ovsdb';
import { LONGEST_READ_MS } from './read-rows.js';

/** The chassis, their agents, and how far northd has come. @internal */
export class Hosts {
  readonly cache: AgentCache;
  readonly #nb: Replica<Northbound>;
  readonly #sb: Replica<Southbound>;

  static async open(nb: Client<Northbound>, sb: Client<Southbound>, settings: Settings): Promise<Hosts> {
    const replicas = await Promise.all([
      nb.monitor(
        { NB_Global: [...agentColumns.northbound.NB_Global, 'sb_cfg'] },
        { timeoutMs: LONGEST_READ_MS },
      ),
      sb.monitor(agentColumns.southbound, { timeoutMs: LONGEST_READ_MS }),
    ]);
    return new Hosts(...(replicas as unknown as [Replica<Northbound>, Replica<Southbound>]), settings);
  }

  private constructor(nb: Replica<Northbound>, sb: Replica<Southbound>, settings: Settings) {
    this.#nb = nb;
    this.#sb = sb;
    this.cache = new AgentCache({
      nb,
      sb,
      downTimeMs: settings.DEFAULT.agent_down_time * 1000,
      savedAt: savedOf(settings)?.ovnAt,
    });
  }

  /** The generation that was asked for, and the one that northd has carried south. Undefined without `NB_Global`. */
  generations(): { nb: number; sb: number } | undefined {
    const [global] = this.#nb.rows('NB_Global');
    return global && { nb: Number(global.nb_cfg), sb: Number(global.sb_cfg) };
  }

  /** The state at this moment. */
  now(): HostsNow {
    const { nb = 0, sb = 0 } = this.generations() ?? {};
    const agents = this.cache.listAll().filter(({ state }) => state !== 'removed');
    // A generation that any chassis has answered did get through.
    const undelivered = agents.reduce((least, { lag }) => Math.min(least, lag), Math.max(nb - sb, 0));
    const chassis = new Map(this.#sb.rows('Chassis').map((row) => [row._uuid as string, chassisFacts(row)]));
    return new HostsNow(agents, chassis, undelivered);
  }
}

/** @internal */
export class HostsNow {
  readonly agents: readonly AnyAgent[];
  readonly chassis: readonly Chassis[];
  readonly #byUuid: ReadonlyMap<string, Chassis>;
  readonly #byName: ReadonlyMap<string, Chassis>;
  readonly #controllers: ReadonlyMap<string, AnyAgent>;
  readonly #undelivered: number;

  constructor(agents: readonly AnyAgent[], chassis: ReadonlyMap<string, Chassis>, undelivered: number) {
    this.agents = agents;
    this.chassis = [...chassis.values()];
    this.#byUuid = chassis;
    this.#byName = new Map(this.chassis.map((one) => [one.name, one]));
    this.#controllers = new Map(agents.filter(isController).map((agent) => [agent.chassisName, agent]));
    this.#undelivered = undelivered;
  }

  /** Dead, and not merely because northd has kept the pings from it. */
  isDead(agent: AnyAgent | undefined): boolean {
    return agent?.state === 'dead' && agent.lag - this.#undelivered > 1;
  }

  isChassisDead(name: string): boolean {
    return this.isDead(this.controllerOf(name));
  }

  controllerOf(chassisName: string): AnyAgent | undefined {
    return this.#controllers.get(chassisName);
  }

  withUuid(uuid: string | undefined): Chassis | undefined {
    return this.#byUuid.get(uuid ?? '');
  }

  uuidsOf(chassis: readonly Chassis[]): string[] {
    return [...this.#byUuid].flatMap(([uuid, one]) => (chassis.includes(one) ? uuid : []));
  }

  chassisNamed(name: string): Chassis | undefined {
    return this.#byName.get(name);
  }

  /** A chassis that is gone goes by its own name. */
  hostnameOf(chassisName: string): string {
    return this.#byName.get(chassisName)?.hostname || chassisName;
  }

  /** The chassis that a host name of Neutron's stands for. */
  on(host: string): Chassis[] {
    return this.chassis.filter((chassis) => isOnHost(chassis, host));
  }
}

export function isController({ id, chassisName }: AnyAgent): boolean {
  return id === chassisName;
}

/** Nova may have a host in or out of its domain. */
export function isOnHost({ name, hostname }: Pick<Chassis, 'name' | 'hostname'>, host: string): boolean {
  const [its, wanted] = [hostname.toLowerCase(), host.toLowerCase()];
  return name === host || isHostNamed(its, wanted) || isHostNamed(wanted, its);
}
