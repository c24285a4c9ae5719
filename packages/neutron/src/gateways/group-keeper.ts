import type { Northbound } from '@ovnkeeper/ovn';
import type { Replica } from '@ovnkeeper/ovsdb';
import {
  Reconciler,
  type Model,
  type Observed,
  type Report,
  type UnitKey,
  type UnitPlan,
} from '@ovnkeeper/revision-sync';
import { inSnapshot } from '../db/transactions.js';
import type { ModelOptions } from '../extension/extension.js';
import { awaitedChassis } from '../projection/ha-groups/awaited-chassis.js';
import { markedChassis, markKey, markValue } from '../projection/ha-groups/chassis-marks.js';
import { GROUP, groupNameOf, membersOf } from '../projection/ha-groups/group-rows.js';
import { NO_MEMBERS, type GroupInputs, type Policy } from '../projection/ha-groups/group-scheduler.js';
import type { HaGroups } from '../projection/ha-groups/ha-groups.js';
import { loadTopology, withFollowers, type Scope, type Topology } from '../projection/ha-groups/topology.js';
import { readerOf } from '../resources/resources.js';
import { gatewayModel, liveHaGroups, snapshotOf } from './gateway-model.js';
import { writeMarks } from './write-marks.js';

export interface GroupKeeperOptions extends ModelOptions {
  /** A northbound replica with at least `GroupKeeper.columns`. */
  nb: Replica;
  /** @internal Writes nothing. `onUpdate` hears what it would have written. */
  dryRun?: boolean;
  /** @internal The host names, by chassis name, of the chassis that were seen to go with most others. */
  lostTogether?: ReadonlyMap<string, string>;
  /** @internal */
  onUpdate?: (update: GroupUpdate) => void;
}

/** @internal What became of one unit's group, and of the fields that follow it. */
export interface GroupUpdate extends Pick<UnitPlan, 'unit' | 'changes'> {
  readonly name: string | undefined;
  readonly from: ReadonlyMap<string, number>;
  readonly to: ReadonlyMap<string, number>;
}

/** Writes HA chassis groups, and the fields that follow from them, through the sync's engine. Calls take turns. */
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
  #load: Model['load'] | undefined;
  #lastCall: Promise<unknown> = Promise.resolve();

  constructor(options: GroupKeeperOptions) {
    this.#options = options;
    this.#engine = new Reconciler({
      client: options.nb.client,
      replica: options.nb,
      model: gatewayModel((scope, observed) => this.#load!(scope, observed)),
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
  write(scope: Scope, policy: Policy): Promise<Report> {
    const report = this.#lastCall.then(() => this.#write(scope, policy));
    this.#lastCall = report.catch(() => {});
    return report;
  }

  /** @internal The groups as they are. */
  async read(scope: Scope): Promise<HaGroups> {
    const observed = await this.#engine.observe();
    const topology = await this.#loadTopology(scope, observed);
    const policy: Policy = { revise: 'chosen', changes: new Map() };
    return liveHaGroups(topology, this.#inputs(scope, observed, policy));
  }

  /**
   * @internal Marks the members that are awaited, so that every server and repair keeps their places until
   * they are back, and clears the marks of the others.
   */
  async markAwaited(): Promise<ReadonlySet<string>> {
    const { nb, chassis, lostTogether } = this.#options;
    const awaited = awaitedChassis(await this.#engine.observe(), chassis(), lostTogether)();
    await writeMarks(nb as unknown as Replica<Northbound>, (global) => {
      const marked = markedChassis('awaited', [global]);
      const marks: Record<string, string | undefined> = {};
      for (const name of marked.keys()) if (!awaited.has(name)) marks[markKey('awaited', name)] = undefined;
      for (const name of awaited)
        if (!marked.has(name))
          marks[markKey('awaited', name)] = markValue(new Date(), lostTogether?.get(name));
      return marks;
    });
    return awaited;
  }

  async #write(asked: Scope, policy: Policy): Promise<Report> {
    const { db, dryRun, onUpdate } = this.#options;
    const members = new Map<UnitKey, Pick<GroupUpdate, 'from' | 'to'>>();
    this.#load = async (scope, observed) => {
      const topology = await this.#loadTopology(scope, observed);
      const haGroups = liveHaGroups(topology, this.#inputs(scope, observed, policy));
      for (const unit of onUpdate ? haGroups.units() : []) {
        const from = membersOf(observed.find(GROUP, groupNameOf(unit)), observed);
        members.set(unit, { from, to: haGroups.of(unit)?.members ?? NO_MEMBERS });
      }
      return snapshotOf(haGroups, topology, observed);
    };
    const plan = await this.#engine.plan(asked === 'all' ? asked : await withFollowers(db, asked));
    // Replacing members deletes rows by the thousand, but leaves no group without, so a count says nothing.
    const options = {
      allowMassDeletion: true,
      job: policy.revise === 'chosen' ? 'gateway moves' : 'scheduling',
    };
    const report = dryRun ? { units: [] } : await this.#engine.apply(plan, options);
    const written = dryRun ? plan.units : report.units.filter(({ outcome }) => outcome === 'applied');
    for (const { unit, name, changes } of written) {
      const change = members.get(unit);
      if (change && changes.length > 0) onUpdate?.({ unit, name, changes, ...change });
    }
    return report;
  }

  #loadTopology(scope: Scope, observed: Observed): Promise<Topology> {
    const { db, settings } = this.#options;
    return inSnapshot(db, (sql) => loadTopology(scope, readerOf(sql, { settings, observed })));
  }

  #inputs(scope: Scope, observed: Observed, policy: Policy): GroupInputs {
    const { settings, lostTogether } = this.#options;
    const chassis = this.#options.chassis();
    return {
      settings,
      chassis,
      observed,
      policy,
      scope,
      awaited: awaitedChassis(observed, chassis, lostTogether),
    };
  }
}
