import { ExpiringMap } from '@ovnkeeper/work-queue';
import { isLive, type Evidence, type Flip, type PortState } from '@ovnkeeper/neutron';
import type { Context } from '../../context.js';
import type { Controller } from '../../controller.js';
import { NOVA_WAIT_MS } from '../../nova-wait.js';
import { applyPortStatus, flipOf } from './apply-port-status.js';
import { RebuiltPorts } from './rebuilt-ports.js';
import { PORTS_A_SWEEP } from '../../shared/sweep-size.js';
import { isNeutronPort, portBindingOf, SWITCH_PORT_COLUMNS } from '../../shared/switch-ports.js';

/** How long northd may take to show in the northbound database that a chassis has let a port go. */
const NORTHD_LAG_MS = 30_000;
/** How often a port whose `up` is not believed is looked at again. */
const HELD_POLL_MS = 5000;

/** Keeps `ports.status` equal to what OVN says. */
export function portStatus(): Controller {
  // Kept for other servers' ports too, since we may inherit them.
  const flips = new ExpiringMap<Flip>(NOVA_WAIT_MS);
  const releasedBy = new ExpiringMap<string>(NORTHD_LAG_MS);
  let healed = 0;
  let rebuilt: RebuiltPorts | undefined;

  function heldBy(context: Context, portId: string): string[] | undefined {
    const uuid = portBindingOf(context, portId)?.chassis ?? releasedBy.get(portId);
    const chassis = uuid === undefined ? undefined : context.sb.get('Chassis', uuid);
    return chassis && [chassis.name, chassis.hostname];
  }

  return {
    name: 'port-status',
    standsInForPython: true,
    yieldsToPython: true,
    // So that a row which someone else keeps locked does not hold up every other port.
    concurrency: 4,
    sweepSize: PORTS_A_SWEEP,
    northbound: { Logical_Switch_Port: SWITCH_PORT_COLUMNS },
    southbound: { Port_Binding: ['logical_port', 'chassis'] },

    watch(context, enqueue) {
      rebuilt = new RebuiltPorts(context);
      context.nb.onChange('Logical_Switch_Port', ({ kind, row, previous }) => {
        if (kind === 'delete' || !isNeutronPort(row)) return;
        // An empty `up` is no state: the row is new, and if its port is too, the change of status tells Nova.
        const isKnown = previous?.up !== undefined && row.up !== undefined;
        if (isKnown && isLive(previous) !== isLive(row)) flips.set(row.name, flipOf(context, row, row));
        // Any other update means that the port changed in SQL: it may be bound now.
        enqueue(row.name, row);
      });
      context.sb.onChange('Port_Binding', ({ row, previous }) => {
        if (previous?.chassis && !row.chassis) releasedBy.set(row.logical_port, previous.chassis);
      });
    },

    keys: ({ nb }) =>
      nb
        .rows('Logical_Switch_Port')
        .filter(isNeutronPort)
        .map((row) => row.name),

    async reconcile(portIds, turn) {
      const handled = new Map(portIds.map((id) => [id, flips.get(id)]));
      const held = new Set<string>();
      const isHeld = (port: PortState): boolean => {
        if (rebuilt?.holds(port)) held.add(port.id);
        return held.has(port.id);
      };
      const evidenceFor = (id: string): Pick<Evidence, 'flip' | 'heldBy'> => {
        handled.set(id, flips.get(id));
        return { flip: flips.get(id), heldBy: heldBy(turn, id) };
      };
      const changes = await applyPortStatus(turn, portIds, evidenceFor, isHeld);
      for (const id of portIds) if (!held.has(id)) rebuilt?.release(id);
      const again = held.size > 0 ? { againInMs: HELD_POLL_MS, keys: [...held] } : undefined;
      for (const [id, flip] of handled) flips.settle(id, flip);
      if (turn.dryRun) return again;
      healed += changes.filter(
        ({ before, after }) => before.status !== after.status && !handled.get(after.id)?.firstHand,
      ).length;
      return again;
    },

    metrics: () => [
      {
        name: 'ovnkeeper_healed_ports_total',
        help: 'Ports whose status was wrong because an event had been missed.',
        type: 'counter',
        value: healed,
      },
    ],
  };
}
