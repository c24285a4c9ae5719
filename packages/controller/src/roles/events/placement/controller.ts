import { chassisFacts, type Chassis } from '@ovnkeeper/ovn';
import { backoffMs } from '@ovnkeeper/work-queue';
import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../../../context.js';
import type { Controller } from '../../../controller.js';
import { PlacementApi } from '../../../shared/placement/api.js';
import { offerOf, ovnDriver, type Offer } from './chassis-offer.js';
import { writeTree, type Tree } from '../../../shared/placement/write-tree.js';

const firstRetryMs = 2000;
const longestRetryMs = 60_000;

/** Keeps Placement's bandwidth providers as the chassis describe them. Its keys are hypervisor names. */
export function placementController(): Controller {
  /** By chassis name: hypervisors that it named before, and whose providers may have to go. */
  const formerHypervisors = new Map<string, Set<string>>();
  /** By hypervisor, the tries in a row that Placement did not fully accept. */
  const refusedTries = new Map<string, number>();
  /** By hypervisor, so that a lasting problem is logged once. */
  const lastWarning = new Map<string, string>();

  const offer = ({ settings }: Context, chassis: Chassis): Offer =>
    offerOf(chassis, settings.ml2.tunnelled_network_rp_name);
  const keysOf = (chassis: Chassis, { hypervisors }: Offer): Set<string> =>
    new Set([chassis.hostname, ...hypervisors, ...(formerHypervisors.get(chassis.name) ?? [])]);

  const offersByHypervisor = (context: Context): Map<string, Offer[]> => {
    const offers = new Map<string, Offer[]>();
    for (const chassis of newestFirst(context)) {
      const its = offer(context, chassis);
      for (const key of keysOf(chassis, its)) offers.set(key, [...(offers.get(key) ?? []), its]);
    }
    return offers;
  };

  const warnOnce = ({ logger }: Context, hypervisor: string, problems: readonly string[]): void => {
    const text = problems.join('; ');
    if (text && text !== lastWarning.get(hypervisor)) {
      logger.warn({ hypervisor, problems }, 'Some bandwidth is not reported to Placement');
    }
    if (text) lastWarning.set(hypervisor, text);
    else lastWarning.delete(hypervisor);
  };

  return {
    name: 'placement',
    yieldsToPython: true,
    sweepIntervalMs: 600_000,
    southbound: {
      Chassis: ['name', 'hostname', 'other_config'],
      Chassis_Private: ['name', 'nb_cfg_timestamp'],
    },

    watch(context, enqueue) {
      if (!context.services.placement) {
        context.logger.warn({}, 'The placement plugin is loaded, but [placement] has no auth_type');
      }
      context.sb.onChange('Chassis', ({ kind, row, previous }) => {
        const chassis = chassisFacts(row);
        const now = offer(context, chassis);
        const before = previous && offer(context, chassisFacts(previous));
        const known = [...(formerHypervisors.get(row.name) ?? []), ...(before?.hypervisors ?? [])];
        if (known.length > 0) formerHypervisors.set(row.name, new Set(known));
        // ovn-controller removes its row whenever it stops cleanly, which takes no bandwidth away.
        if (kind === 'delete' || isDeepStrictEqual(now, before)) return;
        for (const key of keysOf(chassis, now)) enqueue(key, row);
      });
    },

    keys: (context) => offersByHypervisor(context).keys(),

    async reconcile(hypervisors, turn) {
      if (!turn.services.placement) return undefined;
      const api = new PlacementApi(turn.services.placement, turn.signal);
      const existing = await api.providers();
      const offers = offersByHypervisor(turn);

      for (const hypervisor of hypervisors) {
        const its = offers.get(hypervisor) ?? [];
        const refusals = await writeTree(api, treeOf(hypervisor, its), existing);
        warnOnce(turn, hypervisor, [...its.flatMap(({ problems }) => problems), ...refusals]);
        if (refusals.length > 0) refusedTries.set(hypervisor, (refusedTries.get(hypervisor) ?? 0) + 1);
        else refusedTries.delete(hypervisor);
      }

      const keys = hypervisors.filter((hypervisor) => refusedTries.has(hypervisor));
      if (keys.length === 0) return undefined;
      const tries = Math.min(...keys.map((key) => refusedTries.get(key) ?? 1));
      return { keys, againInMs: backoffMs(tries, firstRetryMs, longestRetryMs) };
    },

    metrics: () => [
      {
        name: 'ovnkeeper_placement_waiting_hypervisors',
        help: 'Hypervisors whose bandwidth report Placement has not accepted yet.',
        type: 'gauge',
        value: refusedTries.size,
      },
    ],
  };
}

/** A reinstalled host leaves its old chassis behind, whose offer must not override the live one's. */
function newestFirst(context: Context): Chassis[] {
  const answeredAt = new Map(
    context.sb.rows('Chassis_Private').map((row) => [row.name, row.nb_cfg_timestamp]),
  );
  const timeOf = ({ name }: Chassis): number => Number(answeredAt.get(name) ?? 0);
  return context.chassis().toSorted((a, b) => timeOf(b) - timeOf(a) || a.name.localeCompare(b.name));
}

function treeOf(hypervisor: string, offers: readonly Offer[]): Tree {
  const offered = offers
    .flatMap(({ devices }) => devices)
    .filter((device) => device.hypervisor === hypervisor);
  const devices = offered.filter((device) => offered.find(({ name }) => name === device.name) === device);
  const isUnderstood = offers.length > 0 && offers.every(({ problems }) => problems.length === 0);
  return { driver: ovnDriver, hypervisor, devices, deletesOthers: isUnderstood };
}
