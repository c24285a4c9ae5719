import {
  isLive,
  evidenceIn,
  externalId,
  stampOn,
  statusEdit,
  wantedHostId,
  type DecidePort,
  type Evidence,
  type Flip,
  type PortChange,
  type PortState,
} from '@ovnkeeper/neutron';
import { withExternalIds, writeAsSeen, type nb } from '@ovnkeeper/ovn';
import type { Context, Turn } from '../../context.js';
import { contentsOf } from '../../shared/contents.js';
import { currentReleases } from '../../shared/releases.js';
import { switchPortOf } from '../../shared/switch-ports.js';

/** Describes a flip as it is seen. `changed` is the row that showed it. */
export function flipOf(context: Context, port: nb.LogicalSwitchPort, changed: { _uuid: string }): Flip {
  const { ring, settings } = context;
  const isMine = ring.owns(port.name);
  return {
    firstHand: isMine && !ring.pythonGoesFirst(changed),
    revision: stampOn(port),
    repeatsPlug: isMine && settings.ovnkeeper.repeat_plug_events,
  };
}

/** Brings the ports' status, blocks and host id into line with OVN. A port missing on either side is done. */
export async function applyPortStatus(
  turn: Turn,
  portIds: readonly string[],
  evidenceFor: (portId: string) => Pick<Evidence, 'flip' | 'heldBy'>,
  isLeftAlone: (port: PortState) => boolean = () => false,
): Promise<PortChange[]> {
  const { target } = await currentReleases(turn);
  const ports = new Map<string, PortState>();
  const decide: DecidePort = (port) => {
    if (isLeftAlone(port)) return undefined;
    ports.set(port.id, port);
    // Looked up only now, because the port may have flipped again while we waited for its row.
    const evidence = evidenceIn(switchPortOf(turn, port.id), target.settings, evidenceFor(port.id));
    return evidence && statusEdit(port, evidence);
  };
  const likely = portIds.every((id) => evidenceFor(id).flip?.firstHand);
  const changes = await turn.ports.edit(portIds, decide, { likely });
  for (const { after } of changes) ports.set(after.id, after);
  if (!target.traits.hostIdKey || contentsOf(turn).state !== 'sound') return changes;

  await writeAsSeen(turn, 'Logical_Switch_Port', () =>
    [...ports.values()].flatMap((port) => {
      const row = switchPortOf(turn, port.id);
      // A row with a later revision knows better than what was read: SQL has moved on, or is an old copy.
      if (row?.up === undefined || row.type === 'virtual' || stampOn(row) > port.revision_number) return [];
      const hostId = wantedHostId(
        port,
        { up: row.up, live: isLive(row) },
        row.external_ids[externalId.hostId],
      );
      return withExternalIds(row, { [externalId.hostId]: hostId }).map((edit) => ({
        ...edit,
        restsOn: ['up'] as const,
      }));
    }),
  );
  return changes;
}
