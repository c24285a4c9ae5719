import { withExternalIds, writeAsSeen, type Northbound } from '@ovnkeeper/ovn';
import type { Replica } from '@ovnkeeper/ovsdb';
import {
  Reconciler,
  type Journal,
  type Model,
  type Observed,
  type Report,
  type UnitKey,
  type UnitPlan,
} from '@ovnkeeper/revision-sync';
import { inSnapshot } from '../db/transactions.js';
import type { ModelOptions } from '../extension/extension.js';
import { evidenceIn } from '../db/api-workers.js';
import { followSigns } from '../releases/follow-signs.js';
import { inferReleases } from '../releases/infer.js';
import type { Rows } from '../releases/signs.js';
import type { Releases } from '../releases/releases.js';
import { storedList } from '../projection/ha-groups/router-rows.js';
import { awaitedChassis } from '../projection/ha-groups/awaited-chassis.js';
import { markedChassis, markKey, markValue } from '../projection/ha-groups/chassis-marks.js';
import { GROUP, groupNameOf, membersOf, sameMembers } from '../projection/ha-groups/group-rows.js';
import { AS_THEY_ARE, NO_MEMBERS, type Policy } from '../projection/ha-groups/group-scheduler.js';
import type { HaGroups } from '../projection/ha-groups/ha-groups.js';
import { loadTopology, withFollowers, type Scope, type Topology } from '../projection/ha-groups/topology.js';
import { Resources } from '../resources/resources.js';
import { gatewayModel, liveHaGroups, snapshotOf } from './gateway-model.js';

export interface GroupKeeperOptions extends ModelOptions {
  /** A northbound replica with at least `GroupKeeper.columns`. */
  nb: Replica;
  /** @internal Writes nothing. `onUpdate` hears what it would have written. */
  dryRun?: boolean;
  /** @internal The host names, by chassis name, of the chassis that were seen to go with most others. */
  lostTogether?: ReadonlyMap<string, string>;
  /** @internal As inferred from all of the northbound database. By default the keeper monitors what tells. */
  releases?: () => Promise<Releases>;
  /** @internal */
  onUpdate?: (update: GroupUpdate) => void;
}

/** @internal What became of one unit's group, and of the fields that follow it. */
export interface GroupUpdate extends Pick<UnitPlan, 'unit' | 'changes'> {
  readonly name: string | undefined;
  /** The gateway port, if it is a list that changes. */
  readonly port?: string;
  readonly from: ReadonlyMap<string, number>;
  readonly to: ReadonlyMap<string, number>;
}

/** @internal */
export interface GroupWriteOptions {
  journal?: Journal | undefined;
  /** Asked about each unit that would change, with the members that it has. One that is spared stays as it is. */
  spares?: ((unit: UnitKey, members: readonly GroupUpdate['from'][]) => boolean) | undefined;
  /** Hears of each change before any is written. */
  onPlanned?: ((update: GroupUpdate, isSpared: boolean) => void) | undefined;
}

/** The type that was released, before a list's rows were written and needed their names. */
type ListColumns = readonly ['chassis_name', 'external_ids', 'priority'];

/** Writes HA chassis groups and gateways' lists, and the fields that follow from them, through the sync's engine. Calls take turns. */
export class GroupKeeper {
  static readonly columns = {
    NB_Global: ['external_ids'],
    Logical_Router: ['name', 'external_ids', 'options'],
    Logical_Router_Port: ['name', 'external_ids', 'ha_chassis_group', 'gateway_chassis'],
    Logical_Switch_Port: ['name', 'external_ids', 'ha_chassis_group'],
    HA_Chassis_Group: ['name', 'external_ids', 'ha_chassis'],
    HA_Chassis: ['chassis_name', 'external_ids', 'priority'],
    Gateway_Chassis: ['chassis_name', 'external_ids', 'priority', 'name'] as readonly string[] as ListColumns,
  } as const;

  readonly #options: GroupKeeperOptions;
  readonly #engine: Reconciler;
  #load: Model['load'] | undefined;
  #signs: Rows | undefined;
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
  write(scope: Scope, policy: Policy, options: GroupWriteOptions = {}): Promise<Report> {
    const report = this.#lastCall.then(() => this.#write(scope, policy, options));
    this.#lastCall = report.catch(() => {});
    return report;
  }

  /** @internal The groups as they are. */
  async read(scope: Scope): Promise<HaGroups> {
    const observed = await this.#engine.observe();
    return (await this.#place(scope, observed, AS_THEY_ARE)).haGroups;
  }

  /**
   * @internal Marks the members that are awaited, so that every server and repair keeps their places until
   * they are back, and clears the marks of the others.
   */
  async markAwaited(): Promise<ReadonlySet<string>> {
    const { nb, chassis, lostTogether } = this.#options;
    const awaited = awaitedChassis(await this.#engine.observe(), chassis(), lostTogether)();
    const typed = nb as unknown as Replica<Northbound>;
    await writeAsSeen({ nb: typed, job: 'chassis marks' }, 'NB_Global', () =>
      typed.rows('NB_Global').flatMap((global) => {
        const marked = markedChassis('awaited', [global]);
        const marks: Record<string, string | undefined> = {};
        for (const name of marked.keys()) if (!awaited.has(name)) marks[markKey('awaited', name)] = undefined;
        for (const name of awaited)
          if (!marked.has(name))
            marks[markKey('awaited', name)] = markValue(new Date(), lostTogether?.get(name));
        return withExternalIds(global, marks);
      }),
    );
    return awaited;
  }

  async #write(
    asked: Scope,
    policy: Policy,
    { journal, spares, onPlanned }: GroupWriteOptions,
  ): Promise<Report> {
    const { db, dryRun, onUpdate } = this.#options;
    const members = new Map<UnitKey, Transition[]>();
    this.#load = async (scope, observed) => {
      const { haGroups, topology } = await this.#place(scope, observed, policy);
      for (const unit of onUpdate ? haGroups.units() : []) members.set(unit, transitionsOf(unit, haGroups));
      return snapshotOf(haGroups, topology, observed);
    };
    const membersOfUnit = (unit: UnitKey): GroupUpdate['from'][] =>
      (members.get(unit) ?? []).map(({ from }) => from);
    const plan = await this.#engine.plan(
      asked === 'all' ? asked : await withFollowers(db, asked),
      spares && { filter: (_change, unit) => !spares(unit, membersOfUnit(unit)) },
    );
    for (const { unit, name, changes, withheld } of plan.units) {
      const all = [...changes, ...withheld];
      for (const each of all.length > 0 ? (members.get(unit) ?? []) : [])
        onPlanned?.({ unit, name, changes: all, ...each }, withheld.length > 0);
    }
    // Replacing members deletes rows by the thousand, but leaves no group without, so a count says nothing.
    const options = {
      allowMassDeletion: true,
      journal,
      job: policy.revise === 'chosen' ? 'gateway moves' : 'scheduling',
    };
    const report = dryRun ? { units: [] } : await this.#engine.apply(plan, options);
    const written = dryRun ? plan.units : report.units.filter(({ outcome }) => outcome === 'applied');
    for (const { unit, name, changes } of written) {
      if (changes.length > 0)
        for (const each of members.get(unit) ?? []) onUpdate?.({ unit, name, changes, ...each });
    }
    return report;
  }

  async #place(
    scope: Scope,
    observed: Observed,
    policy: Policy,
  ): Promise<{ haGroups: HaGroups; topology: Topology }> {
    const releases = await (this.#options.releases?.() ?? this.#inferReleases());
    return placeGroups(this.#options, { scope, observed, policy, releases });
  }

  async #inferReleases(): Promise<Releases> {
    const { db, settings, nb } = this.#options;
    this.#signs ??= await followSigns(nb.client);
    return inferReleases({ ...evidenceIn(db), settings, observed: this.#signs });
  }
}

/** Reads SQL, and places the groups in scope. */
export async function placeGroups(
  options: Pick<GroupKeeperOptions, 'db' | 'settings' | 'chassis' | 'lostTogether'>,
  {
    scope,
    observed,
    policy,
    releases,
  }: { scope: Scope; observed: Observed; policy: Policy; releases: Releases },
): Promise<{ haGroups: HaGroups; topology: Topology }> {
  const { db, settings, lostTogether } = options;
  const topology = await inSnapshot(db, (sql) =>
    loadTopology(scope, { sql, settings, releases, observed, resources: new Resources(sql, observed) }),
  );
  const chassis = options.chassis();
  const awaited = awaitedChassis(observed, chassis, lostTogether);
  const inputs = { settings, releases, chassis, observed, policy, scope, awaited };
  return { haGroups: liveHaGroups(topology, inputs), topology };
}

type Transition = Pick<GroupUpdate, 'port' | 'from' | 'to'>;

/** Each of a router's lists that changes, or else what serves the unit. */
function transitionsOf(unit: UnitKey, haGroups: HaGroups): Transition[] {
  const { observed } = haGroups;
  const { members = NO_MEMBERS, lists = [] } = haGroups.of(unit) ?? {};
  const group = { from: membersOf(observed.find(GROUP, groupNameOf(unit)), observed), to: members };
  const all = [...[...lists].map(([port, to]) => ({ port, from: storedList(port, observed), to })), group];
  const changing = all.filter(({ from, to }) => !sameMembers(from, to));
  return changing.length > 0 ? changing : all.slice(0, 1);
}
