import {
  AgentCache,
  agentColumns,
  chassisFacts,
  type Chassis,
  type Northbound,
  type Southbound,
} from '@ovnkeeper/ovn';
import type { Client, Index, Replica } from '@ovnkeeper/ovsdb';
import { markedChassis } from '../../projection/ha-groups/chassis-marks.js';
import { PLACED_BINDINGS } from '../../projection/ha-groups/southbound-placement.js';
import type { Settings } from '../../settings/settings.js';
import { GroupKeeper } from '../group-keeper.js';
import type { ViewFacts } from './gateway-view.js';

export interface OvnClients {
  settings: Settings;
  nb: Client<Northbound>;
  sb: Client<Southbound>;
}

/** What OVN says of placement: its rows, the chassis, their marks and claims. It lives as long as its clients. */
export class OvnState {
  readonly settings: Settings;
  readonly nb: Replica<Northbound>;
  readonly #sb: Replica<Southbound>;
  readonly #bindings: Index<Southbound['Port_Binding']>;
  readonly #agents: AgentCache;

  /** With `marksOnly`, `nb` has just `NB_Global`, which is enough for `facts`. */
  static async open(options: OvnClients, { marksOnly = false } = {}): Promise<OvnState> {
    const { columns } = GroupKeeper;
    const [nb, sb] = await Promise.all([
      options.nb.monitor(
        marksOnly
          ? agentColumns.northbound
          : {
              ...columns,
              ...agentColumns.northbound,
              Logical_Switch: ['name', 'external_ids'],
              Logical_Switch_Port: {
                columns: columns.Logical_Switch_Port,
                anyOf: [['type', '==', 'external']],
              },
            },
      ),
      options.sb.monitor({
        ...agentColumns.southbound,
        Port_Binding: { columns: ['logical_port', 'chassis'], anyOf: PLACED_BINDINGS },
      }),
    ]);
    return new OvnState(
      options.settings,
      nb as unknown as Replica<Northbound>,
      sb as unknown as Replica<Southbound>,
    );
  }

  private constructor(settings: Settings, nb: Replica<Northbound>, sb: Replica<Southbound>) {
    this.settings = settings;
    this.nb = nb;
    this.#sb = sb;
    this.#bindings = sb.index('Port_Binding', (binding) => [binding.logical_port]);
    this.#agents = new AgentCache({ nb, sb, downTimeMs: settings.DEFAULT.agent_down_time * 1000 });
  }

  facts(): ViewFacts {
    return {
      settings: this.settings,
      chassis: this.chassis(),
      drained: markedChassis('drained', this.nb.rows('NB_Global')),
      dead: this.#deadChassis(),
      claimantOf: (binding) => this.claimantOf(binding),
    };
  }

  chassis(): Chassis[] {
    return this.#sb.rows('Chassis').map(chassisFacts);
  }

  usableChassis(): Set<string> {
    const { chassis, drained, dead } = this.facts();
    return new Set(chassis.map(({ name }) => name).filter((name) => !drained.has(name) && !dead.has(name)));
  }

  claimantOf(binding: string): string | undefined {
    const uuid = this.#bindings.get(binding)[0]?.chassis;
    return uuid && this.#sb.get('Chassis', uuid)?.name;
  }

  /** As of the last ping by anyone. A chassis that crashes stays in the southbound database. */
  #deadChassis(): Set<string> {
    const dead = this.#agents
      .list()
      .filter(({ id, chassisName, state }) => id === chassisName && state === 'dead');
    return new Set(dead.map(({ id }) => id));
  }
}
