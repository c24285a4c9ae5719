import { setTimeout as delay } from 'node:timers/promises';
import { shareAcrossCopies, transact, type Unsubscribe } from '@ovnkeeper/ovsdb';
import {
  controllerDescriptionKey,
  hostAgentKinds,
  vpnAgentKind,
  type Agent,
  type AnyAgent,
} from './agent.js';
import { pingChassis } from './ping.js';
import type { AgentNorthbound, AgentSouthbound, PrivateRow } from './replicas.js';
import { agentsOf, sight, type Sighting } from './sighting.js';

export interface AgentCacheOptions {
  /** Replicas that monitor at least `agentColumns`. */
  readonly nb: AgentNorthbound;
  readonly sb: AgentSouthbound;
  /** `agent_down_time`. */
  readonly downTimeMs: number;
  /** The wall clock, which is compared with the chassis' own. */
  readonly now?: () => number;
  /** @internal The databases are copies of this moment. Nothing answers in them, so the clock stands and no ping is sent. */
  readonly savedAt?: number | undefined;
}

export interface SettleOptions {
  /** Waits only for these agents. */
  readonly only?: (agent: AnyAgent) => boolean;
  /** Called first, if there are any to wait for. */
  readonly onWait?: (agents: readonly AnyAgent[]) => void;
  readonly signal?: AbortSignal;
}

export class AgentNotFoundError extends Error {
  static {
    shareAcrossCopies(this, 'ovn/AgentNotFoundError');
  }

  override readonly name = 'AgentNotFoundError';

  constructor(id: string) {
    super(`Agent ${id} could not be found.`);
  }
}

const settlePollMs = 200;

/** The key in SB_Global that tells every server, Python's too, to forget an agent. */
const deletionKey = 'delete_agent';

/** The agents that OVN's chassis stand for. One whose chassis leaves stays, as `removed`, until it is deleted. */
export class AgentCache {
  readonly #nb: AgentNorthbound;
  readonly #sb: AgentSouthbound;
  readonly #downTimeMs: number;
  readonly #now: () => number;
  /** By chassis name. */
  readonly #sightings = new Map<string, Sighting>();
  /** Deleted agents of removed chassis whose other agent is still listed. */
  readonly #forgotten = new Set<string>();
  readonly #subscriptions: Unsubscribe[];
  readonly #isCopy: boolean;
  /** A copy of NB may be older than that of SB. The chassis then know a later generation. */
  readonly #leastGeneration: number;
  #ping: Promise<boolean> | undefined;

  constructor({ nb, sb, downTimeMs, savedAt, now = Date.now }: AgentCacheOptions) {
    this.#nb = nb;
    this.#sb = sb;
    this.#downTimeMs = downTimeMs;
    this.#now = () => savedAt ?? now();
    this.#isCopy = savedAt !== undefined;
    const answers = this.#isCopy ? sb.rows('Chassis_Private') : [];
    this.#leastGeneration = answers.reduce((most, row) => Math.max(most, Number(row.nb_cfg)), 0);
    for (const row of sb.rows('Chassis_Private')) this.#see(row);
    this.#subscriptions = [
      sb.onChange('Chassis_Private', ({ row }) => this.#see(row)),
      sb.onChange('Chassis', ({ row }) => {
        const sighting = this.#sightings.get(row.name);
        if (sighting) this.#see(sighting.row);
      }),
      sb.onChange('SB_Global', ({ row, previous }) => {
        const id = row.external_ids[deletionKey];
        if (id && id !== previous?.external_ids[deletionKey]) this.#forget(id);
      }),
    ];
  }

  /** OVN's own agents, by host, then chassis. Liveness is as of the last ping. */
  list(): Agent[] {
    return this.listAll().filter(isOwn);
  }

  /** Those, and VPN agents. */
  listAll(): AnyAgent[] {
    const agents = [...this.#sightings.values()]
      .flatMap((sighting) => this.#agentsOf(sighting))
      .sort((a, b) => a.host.localeCompare(b.host) || a.chassisName.localeCompare(b.chassisName));
    return markReplaced(agents);
  }

  get(id: string): Agent | undefined {
    return this.list().find((agent) => agent.id === id);
  }

  /** Asks every chassis for a sign of life, at most twice in `agent_down_time` across all servers. */
  ping(): Promise<boolean> {
    if (this.#isCopy) return Promise.resolve(false);
    this.#ping ??= pingChassis(this.#nb, this.#downTimeMs, this.#now()).finally(() => {
      this.#ping = undefined;
    });
    return this.#ping;
  }

  /**
   * Just after a ping, a new cache cannot tell an agent that is about to answer from one that died long ago.
   * This waits, for at most 15 s, until each such agent has answered or counts as dead.
   */
  async settle({ only = () => true, onWait, signal }: SettleOptions = {}): Promise<void> {
    if (this.#isCopy) return;
    const inDoubt = (): AnyAgent[] =>
      this.listAll().filter((agent) => agent.unheard && agent.state === 'behind');
    const awaited = inDoubt().filter(only);
    if (awaited.length > 0) onWait?.(awaited);
    const ids = new Set(awaited.map(({ id }) => id));
    while (inDoubt().some(({ id }) => ids.has(id))) {
      await delay(settlePollMs);
      signal?.throwIfAborted();
    }
  }

  async setDescription(id: string, description: string): Promise<void> {
    const { type, chassisName } = this.#require(id);
    const kind = [...Object.values(hostAgentKinds), vpnAgentKind].find((each) => each.type === type);
    const transaction = this.#sb.client.transaction();
    const written = transaction.setKeys('Chassis_Private', [['name', '==', chassisName]], 'external_ids', {
      [kind?.descriptionKey ?? controllerDescriptionKey]: description,
    });
    await transaction.commit();
    if (written.count === 0) throw new AgentNotFoundError(id);
  }

  /**
   * Removes the agent's chassis, and so every agent on it; gives OVN's own among them. A running ovn-controller
   * registers again, but its ports are unbound until it has.
   */
  async delete(id: string): Promise<Agent[]> {
    const { chassisName } = this.#require(id);
    const agents = this.listAll().filter((agent) => agent.chassisName === chassisName);
    const removal = this.#sb.client.transaction();
    removal.delete('Chassis', [['name', '==', chassisName]]);
    removal.delete('Chassis_Private', [['name', '==', chassisName]]);
    await removal.commit();

    for (const agent of agents) {
      const notice = { [deletionKey]: agent.id };
      await transact(this.#sb.client, (tx) => tx.setKeys('SB_Global', [], 'external_ids', notice));
      await transact(this.#sb.client, (tx) =>
        tx.mutate('SB_Global', [], [['external_ids', 'delete', notice]]),
      );
      this.#forget(agent.id);
    }
    return agents.filter(isOwn);
  }

  close(): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
  }

  #require(id: string): AnyAgent {
    const agent = this.listAll().find((each) => each.id === id);
    if (!agent) throw new AgentNotFoundError(id);
    return agent;
  }

  #agentsOf(sighting: Sighting): AnyAgent[] {
    const generation = Math.max(Number(this.#nb.rows('NB_Global')[0]?.nb_cfg ?? 0), this.#leastGeneration);
    return agentsOf(sighting, generation, this.#now()).filter(({ id }) => !this.#forgotten.has(id));
  }

  #see(row: PrivateRow): void {
    const previous = this.#sightings.get(row.name);
    const present = this.#sb.get('Chassis_Private', row._uuid);
    // A row that was replaced within one update may be reported as deleted after its successor.
    if (!present && previous?.row._uuid !== row._uuid) return;

    const chassis = present?.chassis === undefined ? undefined : this.#sb.get('Chassis', present.chassis);
    const sighting = sight(present ?? row, chassis, previous, this.#downTimeMs, this.#now());
    this.#sightings.set(row.name, sighting);
    if (present) for (const id of idsOf(sighting)) this.#forgotten.delete(id);
  }

  #forget(id: string): void {
    const sighting = [...this.#sightings.values()].find((each) => idsOf(each).includes(id));
    // A chassis that has registered again meanwhile is an agent again.
    if (!sighting || this.#isRegistered(sighting)) return;
    this.#forgotten.add(id);
    if (this.#agentsOf(sighting).length > 0) return;
    this.#sightings.delete(sighting.row.name);
    for (const each of idsOf(sighting)) this.#forgotten.delete(each);
  }

  #isRegistered({ row }: Sighting): boolean {
    return this.#sb.get('Chassis_Private', row._uuid)?.chassis !== undefined;
  }
}

function isOwn(agent: AnyAgent): agent is Agent {
  return agent.type !== vpnAgentKind.type;
}

function idsOf({ row, hostAgents }: Sighting): string[] {
  return [row.name, ...hostAgents.map(({ id }) => id)];
}

/** Of two chassis with one hostname, the one that answered later stands for the host. */
function markReplaced(agents: readonly AnyAgent[]): AnyAgent[] {
  const newest = new Map<string, AnyAgent>();
  for (const agent of agents.filter(({ id, chassisName, alive }) => id === chassisName && alive)) {
    const rival = newest.get(agent.host);
    if (!rival || agent.heartbeatAt > rival.heartbeatAt) newest.set(agent.host, agent);
  }
  return agents.map((agent) => {
    const live = newest.get(agent.host);
    const replaced = live && live.chassisName !== agent.chassisName && agent.state !== 'current';
    return replaced ? { ...agent, replacedBy: live.chassisName } : agent;
  });
}
