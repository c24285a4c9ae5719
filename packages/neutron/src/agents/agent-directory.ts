import {
  AgentCache,
  agentColumns,
  AgentNotFoundError,
  toNeutronAgent,
  type AgentNorthbound,
  type AgentSouthbound,
  type AgentState,
  type AnyAgent,
  type NeutronAgent,
  type Northbound,
  type Southbound,
} from '@ovnkeeper/ovn';
import type { Client } from '@ovnkeeper/ovsdb';
import type { Database } from '../db/tables/index.js';
import { savedOf } from '../settings/as-saved.js';
import type { Settings } from '../settings/settings.js';
import { listSqlAgents } from '../resources/sql-agents.js';
import { deleteSqlAgent } from '../store/agents.js';

export interface AgentDirectoryOptions {
  db: Database;
  settings: Settings;
  /** Replicas that monitor at least `agentColumns`. */
  nb: AgentNorthbound;
  sb: AgentSouthbound;
}

/** An agent of either kind: OVN's have a lag, those that report over RPC only a heartbeat. */
export interface ListedAgent {
  /** As Neutron's API shows it. */
  readonly api: NeutronAgent;
  readonly state: AgentState;
  readonly lag?: number;
  /** Its own last answer is not known, and the API's heartbeat is its ovn-controller's. */
  readonly unheard?: boolean;
  /** The chassis with the same hostname that answers in this one's place. */
  readonly replacedBy?: string | undefined;
}

/** Every agent of a cloud: those of OVN's chassis, and those of the `agents` table. */
export class AgentDirectory {
  /** OVN's agents alone. */
  readonly ovn: AgentCache;
  readonly #db: Database | undefined;
  readonly #settings: Settings;

  /** Makes its own replicas, which live as long as the clients. Without `db` it has only OVN's agents. */
  static async open(
    options: { db?: Database; settings: Settings; nb: Client<Northbound>; sb: Client<Southbound> },
    signal?: AbortSignal,
  ): Promise<AgentDirectory> {
    const [nb, sb] = await Promise.all([
      options.nb.monitor(agentColumns.northbound, { signal }),
      options.sb.monitor(agentColumns.southbound, { signal }),
    ]);
    return new AgentDirectory({ ...options, nb, sb });
  }

  constructor({ db, settings, nb, sb }: Omit<AgentDirectoryOptions, 'db'> & { db?: Database }) {
    this.ovn = new AgentCache({
      nb,
      sb,
      downTimeMs: settings.DEFAULT.agent_down_time * 1000,
      savedAt: savedOf(settings)?.ovnAt,
    });
    this.#db = db;
    this.#settings = settings;
  }

  /** OVN's come first. Their liveness is as of the last `ovn.ping()` by anyone. */
  async list(): Promise<ListedAgent[]> {
    const overRpc = await this.#overRpc();
    return [...this.ovn.listAll().map(fromOvn), ...overRpc];
  }

  async get(id: string): Promise<ListedAgent | undefined> {
    const inOvn = this.#inOvn(id);
    return inOvn ? fromOvn(inOvn) : (await this.#overRpc()).find(({ api }) => api.id === id);
  }

  /**
   * Removes an RPC agent, or the whole chassis of one of OVN's, and gives the agents that went. If a live
   * one would go, `confirm` is called with it first, and may throw.
   */
  async delete(id: string, confirm: (live: NeutronAgent) => Promise<void>): Promise<NeutronAgent[]> {
    const inOvn = this.#inOvn(id);
    // A dead metadata agent often has a live ovn-controller beside it, whose ports would lose their binding.
    const agent = await this.get(inOvn?.chassisName ?? id);
    if (!agent && !inOvn) throw new AgentNotFoundError(id);
    const beside = this.ovn.listAll().filter(({ chassisName }) => chassisName === inOvn?.chassisName);
    const live = [agent?.api, ...beside.map(toNeutronAgent)].find((each) => each?.alive);
    if (live) await confirm(live);
    if (inOvn || !agent || !this.#db) {
      await this.ovn.delete(id);
      return beside.map(toNeutronAgent);
    }
    await deleteSqlAgent(this.#db, { id });
    return [agent.api];
  }

  #inOvn(id: string): AnyAgent | undefined {
    return this.ovn.listAll().find((agent) => agent.id === id);
  }

  async #overRpc(): Promise<ListedAgent[]> {
    const agents = this.#db ? await listSqlAgents(this.#db, this.#settings) : [];
    return agents.map((api) => ({ api, state: api.alive ? 'current' : 'dead' }));
  }
}

function fromOvn(agent: AnyAgent): ListedAgent {
  const { state, lag, unheard, replacedBy } = agent;
  return { api: toNeutronAgent(agent), state, lag, replacedBy, ...(unheard && { unheard }) };
}
