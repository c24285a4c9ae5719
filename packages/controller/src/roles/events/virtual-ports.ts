import { externalId, formsOf, type Release, type Releases } from '@ovnkeeper/neutron';
import { withExternalIds, writeAsSeen, type nb } from '@ovnkeeper/ovn';
import { ExpiringMap } from '@ovnkeeper/work-queue';
import type { Context } from '../../context.js';
import type { Controller } from '../../controller.js';
import { parentHostKey, withParentHost } from '../../ports/parent-host.js';
import { currentReleases } from '../../shared/releases.js';
import {
  isNeutronPort,
  portBindingOf,
  SWITCH_PORT_COLUMNS,
  switchPortOf,
} from '../../shared/switch-ports.js';

const REMEMBER_MS = 300_000;

/** Records which host answers for each virtual address, in SQL and on the switch port. */
export function virtualPorts(): Controller {
  /** In the older form, nothing on a port that has stopped being virtual tells its last holder from a host of its own. */
  const lastHolders = new ExpiringMap<string | undefined>(REMEMBER_MS);
  return {
    name: 'virtual-ports',
    whileNorthboundIsLost: 'waits',
    yieldsToPython: true,
    northbound: { Logical_Switch_Port: SWITCH_PORT_COLUMNS },
    southbound: { Port_Binding: ['logical_port', 'chassis'] },

    watch(context, enqueue) {
      context.sb.onChange('Port_Binding', ({ kind, row, previous }) => {
        const port = switchPortOf(context, row.logical_port);
        const holderChanged = kind !== 'update' || row.chassis !== previous.chassis;
        if (port && holderChanged && isOrWasVirtual(port)) enqueue(port.name, row);
      });
      context.nb.onChange('Logical_Switch_Port', ({ kind, row, previous }) => {
        if (kind !== 'update' || row.type === previous.type || ![row, previous].some(isOrWasVirtual)) return;
        if (previous.type === 'virtual') lastHolders.set(row.name, previous.external_ids[externalId.hostId]);
        enqueue(row.name, portBindingOf(context, row.name));
      });
    },

    keys: ({ nb }) =>
      nb
        .rows('Logical_Switch_Port')
        .filter(isOrWasVirtual)
        .map((row) => row.name),

    async reconcile(portIds, turn) {
      const releases = await currentReleases(turn);
      await turn.ports.edit(portIds, (port) => {
        const [row, host] = [switchPortOf(turn, port.id), holderOf(turn, port.id)];
        const traits = formOf(releases, row, host);
        const isVirtual = row?.type === 'virtual';
        const olderRecord = isVirtual ? row.external_ids[externalId.hostId] : lastHolders.get(port.id);
        if (!traits.parentHostname && !isVirtual && port.binding?.host !== olderRecord) return undefined;
        return withParentHost(port, host, traits, olderRecord);
      });
      await writeAsSeen(turn, 'Logical_Switch_Port', () =>
        portIds.flatMap((id) => {
          const [row, host] = [switchPortOf(turn, id), holderOf(turn, id)];
          return row ? withExternalIds(row, wrongKeys(releases, row, host)) : [];
        }),
      );
    },
  };
}

/** The form in which to record a host. If the switch port has it right in another running release's, that stays. */
function formOf(
  { target, writers }: Releases,
  row: nb.LogicalSwitchPort | undefined,
  host: string,
): Release['traits'] {
  const hasItRight = ({ traits }: Release): boolean =>
    row?.external_ids[parentHostKey(traits) ?? ''] === host;
  const stays = writers.findLast(hasItRight);
  return (stays ?? target).traits;
}

/** The keys that do not say `host`, each with its right value. Another form's key goes. */
function wrongKeys(
  releases: Releases,
  row: nb.LogicalSwitchPort,
  host: string,
): Record<string, string | undefined> {
  const own = parentHostKey(formOf(releases, row, host));
  const wrong = formsOf(releases, ({ traits }) => parentHostKey(traits))
    .filter((key) => key !== undefined)
    // Any other port's `neutron:host_id` follows its status.
    .filter((key) => key !== externalId.hostId || row.type === 'virtual')
    .filter((key) => (row.external_ids[key] ?? '') !== host);
  return Object.fromEntries(wrong.map((key) => [key, key === own ? host : undefined]));
}

function isOrWasVirtual(row: nb.LogicalSwitchPort): boolean {
  return (
    isNeutronPort(row) && (row.type === 'virtual' || Boolean(row.external_ids[externalId.parentHostname]))
  );
}

/** The hostname, or the empty text when no chassis answers for the port. */
function holderOf(context: Context, portId: string): string {
  const uuid =
    switchPortOf(context, portId)?.type === 'virtual' ? portBindingOf(context, portId)?.chassis : undefined;
  return (uuid && context.sb.get('Chassis', uuid)?.hostname) ?? '';
}
