import {
  AgentCache,
  agentColumns,
  chassisFacts,
  type Chassis,
  type Northbound,
  type Southbound,
} from '@ovnkeeper/ovn';
import type { Client, Index, Replica } from '@ovnkeeper/ovsdb';
import type { Database } from '../../db/tables/index.js';
import type { Settings } from '../../settings/settings.js';
import { markedChassis, markKey, markValue } from '../../projection/ha-groups/chassis-marks.js';
import { PLACED_BINDINGS } from '../../projection/ha-groups/southbound-placement.js';
import type { Scope } from '../../projection/ha-groups/topology.js';
import { GatewayView } from './gateway-view.js';
import { writeMarks } from '../write-marks.js';
import { GroupKeeper } from '../group-keeper.js';
import { sameMembers } from '../../projection/ha-groups/group-rows.js';
import { NO_MEMBERS } from '../../projection/ha-groups/group-scheduler.js';
import { GatewayRequestError } from './member-edits.js';
import { checkMoveOptions, moveInBatches, type MoveOptions, type MoveReport } from './paced-moves.js';
import type { GatewayPlan, GroupChange } from './plan.js';

export interface GatewayAdminOptions {
  db: Database;
  settings: Settings;
  nb: Client<Northbound>;
  sb: Client<Southbound>;
}

/** What an operator can see and change of gateway placement. It lives as long as its clients. */
export class GatewayAdmin {
  readonly #settings: Settings;
  readonly #nb: Replica<Northbound>;
  readonly #sb: Replica<Southbound>;
  readonly #bindings: Index<Southbound['Port_Binding']>;
  readonly #keeper: GroupKeeper;
  readonly #agents: AgentCache;

  static async open(options: GatewayAdminOptions): Promise<GatewayAdmin> {
    const { columns } = GroupKeeper;
    const [nb, sb] = await Promise.all([
      options.nb.monitor({
        ...columns,
        ...agentColumns.northbound,
        Logical_Switch_Port: { columns: columns.Logical_Switch_Port, anyOf: [['type', '==', 'external']] },
      }),
      options.sb.monitor({
        ...agentColumns.southbound,
        Port_Binding: {
          columns: ['logical_port', 'chassis'],
          anyOf: PLACED_BINDINGS,
        },
      }),
    ]);
    return new GatewayAdmin(
      options,
      nb as unknown as Replica<Northbound>,
      sb as unknown as Replica<Southbound>,
    );
  }

  private constructor(
    { db, settings }: GatewayAdminOptions,
    nb: Replica<Northbound>,
    sb: Replica<Southbound>,
  ) {
    this.#settings = settings;
    this.#nb = nb;
    this.#sb = sb;
    this.#bindings = sb.index('Port_Binding', (binding) => [binding.logical_port]);
    this.#keeper = new GroupKeeper({ db, settings, nb, chassis: () => this.#chassis() });
    this.#agents = new AgentCache({ nb, sb, downTimeMs: settings.DEFAULT.agent_down_time * 1000 });
  }

  view(): Promise<GatewayView> {
    return this.viewOf('all');
  }

  /** @internal A view that knows only these units' groups, and so cannot plan. */
  async viewOf(scope: Scope): Promise<GatewayView> {
    return new GatewayView(await this.#keeper.read(scope), {
      settings: this.#settings,
      chassis: this.#chassis(),
      drained: markedChassis('drained', this.#nb.rows('NB_Global')),
      dead: this.#deadChassis(),
      claimantOf: (binding) => this.#claimantOf(binding),
    });
  }

  /** Applies a plan in batches. Each is confirmed in the southbound database before the next begins. */
  async apply({ changes, mark }: GatewayPlan, options: MoveOptions = {}): Promise<MoveReport> {
    checkMoveOptions(options);
    // The mark goes first, so that no server fills the places again that the moves free.
    if (mark && !options.signal?.aborted) await this.#setDrained(mark.chassis, mark.drained);
    return moveInBatches(
      changes,
      {
        write: (batch) => this.#write(batch),
        claimantOf: (binding) => this.#claimantOf(binding),
        usableChassis: () => this.#usableChassis(),
      },
      options,
    );
  }

  async #setDrained(chassis: string, drained: boolean): Promise<void> {
    const hostname = this.#sb.rows('Chassis').find(({ name }) => name === chassis)?.hostname;
    if (this.#nb.count('NB_Global') === 0)
      throw new GatewayRequestError('the northbound database has no NB_Global row; run a repair first');
    await writeMarks(this.#nb, (global) =>
      markedChassis('drained', [global]).has(chassis) === drained
        ? {}
        : { [markKey('drained', chassis)]: drained ? markValue(new Date(), hostname) : undefined },
    );
  }

  async #write(changes: readonly GroupChange[]): Promise<GroupChange[]> {
    const units = changes.map((change) => change.unit);
    const byUnit = new Map(changes.map((change) => [change.unit, change]));
    const report = await this.#keeper.write(units, { revise: 'chosen', changes: byUnit });
    const failure = report.units.find(({ outcome }) => outcome === 'failed' || outcome === 'blocked');
    if (failure) throw new Error(`cannot change the group of ${failure.unit}: ${failure.reason}`);

    const groups = (await this.#keeper.read(units)).pools.flatMap((pool) => pool.groups);
    const present = new Map(groups.map((group) => [group.unit, group.present]));
    return changes.filter(({ unit, to }) => sameMembers(present.get(unit) ?? NO_MEMBERS, to));
  }

  #chassis(): Chassis[] {
    return this.#sb.rows('Chassis').map(chassisFacts);
  }

  /** As of the last ping by anyone. A chassis that crashes stays in the southbound database. */
  #deadChassis(): Set<string> {
    const dead = this.#agents
      .list()
      .filter(({ id, chassisName, state }) => id === chassisName && state === 'dead');
    return new Set(dead.map(({ id }) => id));
  }

  #usableChassis(): Set<string> {
    const [drained, dead] = [markedChassis('drained', this.#nb.rows('NB_Global')), this.#deadChassis()];
    const names = this.#sb.rows('Chassis').map(({ name }) => name);
    return new Set(names.filter((name) => !drained.has(name) && !dead.has(name)));
  }

  #claimantOf(binding: string): string | undefined {
    const uuid = this.#bindings.get(binding)[0]?.chassis;
    return uuid && this.#sb.get('Chassis', uuid)?.name;
  }
}
