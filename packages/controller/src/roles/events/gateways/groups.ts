import { GroupKeeper } from '@ovnkeeper/neutron';
import type { Report, UnitKey } from '@ovnkeeper/revision-sync';
import type { Context } from '../../../context.js';
import type { Again, Controller } from '../../../controller.js';
import { EVERYTHING, placementFacts, watchGroups } from './group-events.js';

/** ovn-controller waits up to 8 s between attempts to connect. */
const REGISTRATION_MS = 10_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 30_000;

/** Keeps the HA chassis groups of routers, networks and external ports, and the fields that follow them. */
export function groupController(): Controller {
  let keeper: GroupKeeper | undefined;
  /** The chassis as they were at the last complete rescheduling. */
  let scheduledFor: string | undefined;
  let wasEmpty = false;
  let holdUntil = 0;
  let conflictsInARow = 0;
  let groupsChanged = 0;

  /** In a rebuilt southbound database, the first chassis to register must not be given every router. */
  const holdMs = (context: Context): number => {
    if (wasEmpty && context.nb.count('HA_Chassis') > 0) holdUntil = performance.now() + REGISTRATION_MS;
    wasEmpty = false;
    return holdUntil - performance.now();
  };

  return {
    name: 'gateway-groups',
    yieldsToPython: true,
    batchSize: 10_000,
    northbound: {
      ...GroupKeeper.columns,
      Logical_Switch_Port: [...GroupKeeper.columns.Logical_Switch_Port, 'type', 'up'],
    },
    southbound: { Chassis: ['name', 'hostname', 'other_config'] },

    watch(context, enqueue) {
      const { db, settings, nb, sb } = context;
      keeper = new GroupKeeper({ db, settings, nb, chassis: () => context.chassis() });
      wasEmpty = sb.ready && sb.count('Chassis') === 0;
      sb.onChange('Chassis', () => (wasEmpty ||= sb.count('Chassis') === 0));
      watchGroups(context, enqueue);
    },

    keys: () => [EVERYTHING],

    async reconcile(keys, turn): Promise<Again | undefined> {
      const chassis = turn.chassis();
      if (!keeper || chassis.length === 0) return undefined;
      const againInMs = holdMs(turn);
      if (againInMs > 0) return { againInMs };

      // Only a change of chassis refills and trims, so that what an operator adds or removes stays until then.
      const facts = chassis.map(placementFacts).sort().join('');
      const reschedules = keys.includes(EVERYTHING) && facts !== scheduledFor;
      const scope = keys.includes(EVERYTHING) ? 'all' : (keys as UnitKey[]);
      const report = await (reschedules ? keeper.reschedule() : keeper.mend(scope));
      groupsChanged += logResults(report, turn);

      // Losing a race to a Python worker is no failure.
      if (report.units.some(({ outcome }) => outcome === 'conflict')) {
        return { againInMs: Math.min(FIRST_PAUSE_MS * 2 ** conflictsInARow++, LONGEST_PAUSE_MS) };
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

function logResults(report: Report, { logger }: Context): number {
  const applied = report.units.filter(({ outcome }) => outcome === 'applied');
  for (const { unit, changes } of applied) logger.debug({ unit, changes }, 'Changed an HA chassis group');
  if (applied.length > 0) {
    logger.info(
      { count: applied.length, first: applied.slice(0, 10).map(({ unit }) => unit) },
      'Changed HA chassis groups',
    );
  }
  return applied.length;
}
