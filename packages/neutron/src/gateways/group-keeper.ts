import type { Replica } from '@ovnkeeper/ovsdb';
import { Reconciler, type Report, type UnitKey } from '@ovnkeeper/revision-sync';
import type { ModelOptions } from '../extension/extension.js';
import { gatewayModel, loadLiveHaGroups } from './gateway-model.js';
import type { Policy } from '../projection/ha-groups/group-scheduler.js';
import type { HaGroups } from '../projection/ha-groups/ha-groups.js';
import { withFollowers, type Scope } from '../projection/ha-groups/topology.js';

export interface GroupKeeperOptions extends ModelOptions {
  /** A northbound replica with at least `GroupKeeper.columns`. */
  nb: Replica;
}

/** Writes HA chassis groups, and the fields that follow from them, through the sync's engine. Use one call at a time. */
export class GroupKeeper {
  static readonly columns = {
    NB_Global: ['external_ids'],
    Logical_Router: ['name', 'external_ids', 'options'],
    Logical_Router_Port: ['name', 'external_ids', 'ha_chassis_group', 'gateway_chassis'],
    Logical_Switch_Port: ['name', 'external_ids', 'ha_chassis_group'],
    HA_Chassis_Group: ['name', 'external_ids', 'ha_chassis'],
    HA_Chassis: ['chassis_name', 'external_ids', 'priority'],
    Gateway_Chassis: ['chassis_name', 'external_ids', 'priority'],
  } as const;

  readonly #options: GroupKeeperOptions;
  readonly #engine: Reconciler;
  #policy: Policy = { revise: 'broken' };

  constructor(options: GroupKeeperOptions) {
    this.#options = options;
    this.#engine = new Reconciler({
      client: options.nb.client,
      replica: options.nb,
      model: gatewayModel(options, () => this.#policy),
      revisions: { pending: async () => [], settle: async () => {} },
      // Nothing here is inserted for a port that Neutron has yet to write.
      graceMs: 0,
    });
  }

  /** Gives new members to the groups that have none or an ineligible one, and aligns what follows them. */
  mend(scope: readonly UnitKey[] | 'all'): Promise<Report> {
    return this.write(scope, { revise: 'broken' });
  }

  /** For a change of chassis: also fills short groups, trims long ones and spreads them over zones. */
  reschedule(): Promise<Report> {
    return this.write('all', { revise: 'all' });
  }

  /** @internal */
  async write(scope: Scope, policy: Policy): Promise<Report> {
    this.#policy = policy;
    const plan = await this.#engine.plan(
      scope === 'all' ? scope : await withFollowers(this.#options.db, scope),
    );
    // Replacing members deletes rows by the thousand, and this model deletes nothing that is in use.
    return this.#engine.apply(plan, { allowMassDeletion: true });
  }

  /** @internal The groups as they are. */
  async read(scope: Scope): Promise<HaGroups> {
    const policy: Policy = { revise: 'chosen', changes: new Map() };
    return loadLiveHaGroups(this.#options, scope, await this.#engine.observe(), policy);
  }
}
