import { GroupKeeper, type GroupUpdate } from '@ovnkeeper/neutron';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { did, EVERYTHING } from '@ovnkeeper/runtime';
import { backoffMs } from '@ovnkeeper/work-queue';
import type { Context } from '../../../context.js';
import type { Again, Controller } from '../../../controller.js';
import { journaled } from '../../../shared/journaled.js';
import { lostTogether } from '../../../shared/lost-chassis.js';
import { currentReleases } from '../../../shared/releases.js';
import { FoundGroups } from './found-groups.js';
import { placementFacts, watchGroups } from './group-events.js';

/** ovn-controller waits up to 8 s between attempts to connect. */
const REGISTRATION_MS = 10_000;

const ASK =
  'left working HA chassis groups as they are, since stopping this server would not restore them: to make the ' +
  'changes above, set [ovnkeeper] heal_journal, which lets you undo them, or adopt_groups';

/** Keeps the HA chassis groups and lists of routers, networks and external ports, and the fields that follow them. */
export function groupController(): Controller {
  let keeper: GroupKeeper | undefined;
  /** The chassis as they were at the last complete rescheduling. */
  let scheduledFor: string | undefined;
  /** The same, at the last look for members that are awaited. */
  let markedFor: string | undefined;
  let isAwaiting = false;
  let holdUntil = 0;
  let conflictsInARow = 0;
  let groupsChanged = 0;
  const found = new FoundGroups();
  /** A chassis that has just gone is still named by its host. */
  const hostnames = new Map<string, string>();

  /** Most chassis of a rebuilt southbound database register within moments, and then nothing has to change. */
  async function noteAwaited(groups: GroupKeeper, context: Context): Promise<void> {
    const { size } = await groups.markAwaited();
    if (size === 0) holdUntil = 0;
    else if (!isAwaiting) {
      holdUntil = performance.now() + REGISTRATION_MS;
      context.logger.warn(
        { count: size },
        'gateway chassis went missing together, and keep their places; drain any that will not return',
      );
    }
    isAwaiting = size > 0;
  }

  return {
    name: 'gateway-groups',
    whileNorthboundIsLost: 'waits',
    sweepsWholeCloud: true,
    yieldsToPython: true,
    journals: true,
    batchSize: 10_000,
    northbound: {
      ...GroupKeeper.columns,
      Logical_Switch_Port: [...GroupKeeper.columns.Logical_Switch_Port, 'type', 'up'],
    },
    southbound: { Chassis: ['name', 'hostname', 'other_config'] },

    watch(context, enqueue) {
      const { db, settings, nb, sb, dryRun } = context;
      for (const { name, hostname } of context.chassis()) hostnames.set(name, hostname);
      sb.onChange('Chassis', ({ row }) => void hostnames.set(row.name, row.hostname));
      const onUpdate = (update: GroupUpdate): void => {
        if (did(context, describe(update, hostnames), actionOf(update))) groupsChanged++;
      };
      keeper = new GroupKeeper({
        db,
        settings,
        nb,
        chassis: () => context.chassis(),
        releases: () => currentReleases(context),
        lostTogether: lostTogether(context),
        dryRun,
        onUpdate,
      });
      watchGroups(context, enqueue);
    },

    keys: () => [EVERYTHING],

    async reconcile(keys, turn): Promise<Again | undefined> {
      const chassis = turn.chassis();
      // Marked now, they keep their places even if no server sees them come back.
      if (chassis.length === 0) await keeper?.markAwaited();
      if (!keeper || chassis.length === 0) return undefined;
      const facts = chassis.map(placementFacts).sort().join('');
      if (facts !== markedFor || isAwaiting) await noteAwaited(keeper, turn);
      markedFor = facts;
      const againInMs = holdUntil - performance.now();
      if (againInMs > 0) return { againInMs };

      // While SQL may be the wrong database, only what does not work at all is placed.
      const isBraked = turn.sync.brake.holding !== undefined;
      // Only a change of chassis refills and trims, so that what an operator adds or removes stays until then.
      const reschedules = !isBraked && keys.includes(EVERYTHING) && facts !== scheduledFor;
      const scope = keys.includes(EVERYTHING) ? 'all' : (keys as UnitKey[]);
      const revise = reschedules ? 'all' : isBraked ? 'unhosted' : 'broken';
      const isFirst = scheduledFor === undefined;
      const mayAdopt = turn.dryRun || turn.journal !== undefined || turn.settings.ovnkeeper.adopt_groups;
      // At a change of chassis Neutron reschedules too, so going back would not have kept the groups either.
      if (!isFirst && reschedules) found.release();
      const spares = mayAdopt || isBraked ? undefined : found.sparing(chassis, isFirst);
      let newlySpared = 0;
      const onPlanned = (update: GroupUpdate, isSpared: boolean): void => {
        if (!isFirst || turn.dryRun) return;
        turn.logger.info(
          describe(update, hostnames),
          `${isSpared ? 'would' : 'about to'} ${actionOf(update)}`,
        );
        if (isSpared) newlySpared++;
      };
      const groups = keeper;
      const report = await journaled(turn, async (journal) => {
        // What does not work is never spared.
        const urgent = spares ? (await groups.write(scope, { revise: 'unhosted' })).units : [];
        const { units } = await groups.write(scope, { revise }, { journal, spares, onPlanned });
        return { units: [...urgent, ...units] };
      });
      if (newlySpared > 0) turn.logger.warn({ count: newlySpared }, ASK);

      // Losing a race to a Python worker is no failure.
      if (report.units.some(({ outcome }) => outcome === 'conflict')) {
        return { againInMs: backoffMs(++conflictsInARow) };
      }
      conflictsInARow = 0;
      const failure = report.units.find(({ outcome }) => outcome !== 'applied');
      if (failure) throw new Error(`cannot write the group of ${failure.unit}: ${failure.reason}`);
      if (reschedules) scheduledFor = facts;
      return undefined;
    },

    metrics: () => [
      {
        name: 'ovnkeeper_gateway_group_changes_total',
        help: 'HA chassis groups that this server has made or changed.',
        type: 'counter',
        value: groupsChanged,
      },
    ],
  };
}

function actionOf({ port }: GroupUpdate): `change ${string}` {
  return port ? "change a gateway's list of chassis" : 'change an HA chassis group';
}

/** Members are shown as `host=priority`, best first. `also` has the references, pins and ids that change. */
function describe(
  { unit, name, port, from, to, changes }: GroupUpdate,
  hostnames: ReadonlyMap<string, string>,
): object {
  const hostOf = (chassis: string): string => hostnames.get(chassis) || chassis;
  const list = (members: GroupUpdate['from']): string =>
    [...members].map(([chassis, priority]) => `${hostOf(chassis)}=${priority}`).join(' ') || 'none';
  const text = (value: unknown): string => (typeof value === 'string' ? hostOf(value) : 'none');
  const also = changes.flatMap((change) =>
    change.kind === 'update' && !['HA_Chassis', 'Gateway_Chassis'].includes(change.table)
      ? `${change.field} ${text(change.from)} -> ${text(change.to)}`
      : [],
  );
  const [[before], [after]] = [from.keys(), to.keys()];
  return {
    unit,
    resource: name,
    ...(port && { port }),
    from: list(from),
    to: list(to),
    movesPrimary: before !== undefined && before !== after,
    ...(also.length > 0 && { also: [...new Set(also)].join('; ') }),
  };
}
