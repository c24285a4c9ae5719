import {
  externalId,
  statusEdit,
  wantedHostId,
  type DecidePort,
  type Evidence,
  type Flip,
  type PortChange,
  type PortState,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Context } from '../../context.js';
import { isLive, revisionOf, switchPortOf, writeExternalId } from '../../shared/switch-ports.js';

/** Describes a flip as it is seen. `changed` is the row that showed it. */
export function flipOf(context: Context, port: nb.LogicalSwitchPort, changed: { _uuid: string }): Flip {
  const { ring, settings } = context;
  const isMine = ring.owns(port.name);
  return {
    firstHand: isMine && !ring.pythonGoesFirst(changed),
    revision: revisionOf(port),
    repeatsPlug: isMine && settings.ovnkeeper.repeat_plug_events,
  };
}

/** Brings the ports' status, blocks and host id into line with OVN. A port missing on either side is done. */
export async function alignPorts(
  context: Context,
  portIds: readonly string[],
  evidenceFor: (portId: string) => Pick<Evidence, 'flip' | 'heldBy'>,
): Promise<PortChange[]> {
  const createsTap = context.settings.ovn.ovs_create_tap;
  const ports = new Map<string, PortState>();
  const decide: DecidePort = (port) => {
    ports.set(port.id, port);
    // Looked up only now, because the port may have flipped again while we waited for its row.
    const row = switchPortOf(context, port.id);
    return row && statusEdit(port, { ...evidenceFor(port.id), live: isLive(row), createsTap });
  };
  const likely = portIds.every((id) => evidenceFor(id).flip?.firstHand);
  const changes = await context.ports.edit(portIds, decide, { likely });

  const hostIds = [...ports.values()].flatMap((port) => {
    const row = switchPortOf(context, port.id);
    if (!row || row.type === 'virtual') return [];
    const state = { up: row.up === true, live: isLive(row) };
    return [[row, wantedHostId(port, state, row.external_ids[externalId.hostId])] as const];
  });
  await writeExternalId(context, externalId.hostId, hostIds);
  return changes;
}
