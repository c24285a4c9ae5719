// While a database is rebuilt or restored, `up` says nothing of a port that runs: northd has yet to look at it, or its
// chassis to claim it again. Such a port keeps its status for a while, and Nova hears nothing.
import { isLive, stampOn, type PortState } from '@ovnkeeper/neutron';
import type { Context } from '../../context.js';
import { portBindingOf, switchPortOf } from '../../shared/switch-ports.js';

interface Doubt {
  readonly since: number;
  /** Its row went back to an earlier revision, so it may be falsely up too. */
  readonly isOldRow: boolean;
}

export class RebuiltPorts {
  readonly #doubts = new Map<string, Doubt>();
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
    const { nb, sb } = context;
    nb.onChange('Logical_Switch_Port', ({ kind, row, previous }) => {
      if (kind === 'delete') {
        // A row that was replaced within one update may be reported as deleted after its successor.
        if (!switchPortOf(context, row.name)) this.#doubts.delete(row.name);
      } else if (previous && stampOn(row) < stampOn(previous)) this.#doubt(row.name, true);
      else if (isLive(row) && !(previous && isLive(previous))) this.#doubts.delete(row.name);
      else if (!isLive(row) && (previous?.up === undefined || row.up === undefined))
        this.#doubt(row.name, false);
    });
    sb.onChange('Port_Binding', ({ kind, row }) => {
      if (kind === 'delete' && switchPortOf(context, row.logical_port)) this.#doubt(row.logical_port, false);
    });
  }

  /** Whether the switch port is not to be believed yet. An empty `up` says nothing anyway. */
  holds(port: PortState): boolean {
    const [doubt, row] = [this.#doubts.get(port.id), switchPortOf(this.#context, port.id)];
    if (!doubt || row?.up === undefined || (row.enabled === false && !port.admin_state_up)) return false;
    const isClaimed = portBindingOf(this.#context, port.id)?.chassis !== undefined;
    if (isLive(row)) return doubt.isOldRow && row.type === '' && !isClaimed && port.status !== 'ACTIVE';
    // A chassis has as long to claim its ports as an agent has to report.
    const isRecent = performance.now() - doubt.since < this.#context.settings.DEFAULT.agent_down_time * 1000;
    return port.status === 'ACTIVE' && (isRecent || (doubt.isOldRow && isClaimed));
  }

  /** An old row that agrees with SB is believed from then on, so that no later event is delayed. */
  release(portId: string): void {
    const [doubt, row] = [this.#doubts.get(portId), switchPortOf(this.#context, portId)];
    if (doubt?.isOldRow && row?.up !== undefined) this.#doubts.delete(portId);
  }

  #doubt(portId: string, isOldRow: boolean): void {
    this.#doubts.set(portId, { since: performance.now(), isOldRow });
  }
}
