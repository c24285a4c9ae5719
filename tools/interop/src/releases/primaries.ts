import { connectNorthbound, loadSettings } from '@ovnkeeper/neutron';
import type { Reference, Sandbox } from '@ovnkeeper/testbed';

export interface Primaries {
  /** By gateway port. */
  readonly now: ReadonlyMap<string, string | undefined>;
  readonly moves: readonly string[];
}

/** Notes, after every transaction, each gateway port whose first chassis is no longer what it was. */
export async function watchPrimaries(sandbox: Sandbox, { configFiles }: Reference): Promise<Primaries> {
  const client = await connectNorthbound(await loadSettings(configFiles), {});
  sandbox.defer(() => client.close());
  const nb = await client.monitor({
    Logical_Router_Port: ['name', 'gateway_chassis', 'ha_chassis_group'],
    Gateway_Chassis: ['chassis_name', 'priority'],
    HA_Chassis_Group: ['ha_chassis'],
    HA_Chassis: ['chassis_name', 'priority'],
  });
  const now = new Map<string, string | undefined>();
  const moves: string[] = [];
  const look = (): void => {
    // A port that is deleted and made again later is placed anew.
    const names = new Set(nb.rows('Logical_Router_Port').map(({ name }) => name));
    for (const name of now.keys()) if (!names.has(name)) now.delete(name);
    for (const port of nb.rows('Logical_Router_Port')) {
      const group = port.ha_chassis_group && nb.get('HA_Chassis_Group', port.ha_chassis_group);
      // northd prefers the group.
      const members = group
        ? group.ha_chassis.flatMap((uuid) => nb.get('HA_Chassis', uuid) ?? [])
        : port.gateway_chassis.flatMap((uuid) => nb.get('Gateway_Chassis', uuid) ?? []);
      const [from, to] = [
        now.get(port.name),
        members.toSorted((a, b) => b.priority - a.priority)[0]?.chassis_name,
      ];
      if (from && from !== to) moves.push(`${new Date().toISOString()} ${port.name}: ${from} -> ${to}`);
      if (from ?? to) now.set(port.name, to);
    }
  };
  look();
  nb.onUpdate(look);
  return { now, moves };
}
