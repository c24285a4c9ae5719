// Where OVN serves a port whose northbound rows are lost. The southbound database knows until northd runs.
import type { Southbound } from '@ovnkeeper/ovn';
import { isUuid, type Client, type WaitOptions } from '@ovnkeeper/ovsdb';
import type { ModelOptions } from '../../extension/extension.js';
import { bestFirst, type Members } from './group-rows.js';

export type PlacementOf = NonNullable<ModelOptions['placementOf']>;

/** The types of `Port_Binding` that follow a group or a pin, as a monitor's condition. */
export const PLACED_BINDINGS = [
  ['type', '==', 'chassisredirect'],
  ['type', '==', 'l3gateway'],
  ['type', '==', 'external'],
] as const;

/** Follows the southbound placement for as long as the client lives: the `placementOf` of `neutronModel`. */
export async function followPlacement(
  client: Client<Southbound>,
  options?: WaitOptions & { /** @internal Stops following sooner. */ until?: AbortSignal },
): Promise<PlacementOf> {
  const sb = await client.monitor(
    {
      Chassis: ['name'],
      Datapath_Binding: ['external_ids'],
      HA_Chassis_Group: ['name', 'ha_chassis'],
      HA_Chassis: ['chassis', 'priority', 'external_ids'],
      Port_Binding: {
        columns: ['logical_port', 'chassis', 'ha_chassis_group', 'options', 'mac'],
        anyOf: PLACED_BINDINGS,
      },
    },
    options,
  );
  options?.until?.addEventListener('abort', () => sb.close());
  const bindings = sb.index('Port_Binding', (binding) => [binding.logical_port]);
  const datapaths = sb.index('Datapath_Binding', ({ external_ids: { name } }) => (name ? [name] : []));
  const formerUuid = (name: string): string | undefined => {
    const [datapath, twin] = datapaths.get(name);
    const uuid = datapath?.external_ids['logical-switch'] ?? datapath?.external_ids['logical-router'];
    return !twin && isUuid(uuid) ? uuid : undefined;
  };
  const placementOf: PlacementOf = (logicalPort) => {
    const [binding] = bindings.get(logicalPort);
    if (!binding) return undefined;
    const group = binding.ha_chassis_group && sb.get('HA_Chassis_Group', binding.ha_chassis_group);
    const members = (group?.ha_chassis ?? []).flatMap((uuid) => {
      const member = sb.get('HA_Chassis', uuid);
      // The reference is empty while the chassis is away.
      const name =
        (member?.chassis && sb.get('Chassis', member.chassis)?.name) ?? member?.external_ids['chassis-name'];
      return member && name ? { chassis_name: name, priority: member.priority } : [];
    });
    const [mac] = binding.mac[0]?.split(' ') ?? [];
    if (group && members.length > 0) return { group: group.name, members: bestFirst(members), mac };
    const host =
      binding.options['l3gateway-chassis'] ?? (binding.chassis && sb.get('Chassis', binding.chassis)?.name);
    return host ? { group: undefined, members: new Map([[host, 1]]), mac } : undefined;
  };
  return Object.assign(placementOf, { formerUuid });
}

/** What stands in for a group that is missing: its southbound copy, or else the chassis that has the traffic. */
export function recall(
  logicalPorts: readonly string[],
  placementOf: PlacementOf | undefined,
): { present: Members | undefined; servedBy?: Members | undefined } {
  const found = logicalPorts.flatMap((name) => placementOf?.(name) ?? []);
  return { present: found.find(({ group }) => group !== undefined)?.members, servedBy: found[0]?.members };
}
