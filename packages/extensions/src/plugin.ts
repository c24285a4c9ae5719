// What the shipped extensions have in common.
import { optionsOf, type Database, type Settings } from '@ovnkeeper/neutron';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { sql, type RawBuilder } from 'kysely';

export const BGP_MAIN_ROUTER = 'bgp-lr-main';

export const pluginOptions = {
  'ovnkeeper.ignored_plugins': {
    type: 'list',
    default: [],
    help: 'Plugins whose rows are neither checked nor repaired: octavia, or names from service_plugins.',
  },
  'bgp.main_router_name': {
    type: 'string',
    default: BGP_MAIN_ROUTER,
    help: 'What the ovn-bgp plugin of 2026.1 calls its main router. Later releases ignore it.',
  },
  'service_providers.service_provider': {
    type: 'multi',
    default: [],
    help: "If it names a driver other than OVN's for FIREWALL_V2 or TAAS, that plugin's rows are left alone.",
  },
} as const;

export function isIgnored(settings: Settings, plugin: string): boolean {
  return optionsOf(pluginOptions, settings).ovnkeeper.ignored_plugins.includes(plugin);
}

/** The driver is often named in a file of the plugin's own, which we are not given. Then OVN's is assumed. */
export function usesOvnDriver(settings: Settings, service: string): boolean {
  const providers = optionsOf(pluginOptions, settings).service_providers.service_provider;
  const own = providers.filter((provider) => provider.trim().startsWith(`${service}:`));
  return own.length === 0 || own.some((provider) => provider.includes('.service_drivers.ovn.'));
}

/** Another version may mean something else by the same rows, so only known heads of its migrations are read. */
export async function checkVersion(db: Database, table: string, known: readonly string[]): Promise<void> {
  const { rows } = await sql<{ version_num: string }>`select version_num from ${sql.table(table)}`.execute(
    db,
  );
  const heads = rows.map((row) => row.version_num).toSorted();
  if (heads.join() === known.join()) return;
  throw new Error(
    `its tables are of an unknown version: ${table} has ${JSON.stringify(heads)}, not ${JSON.stringify(known)}. ` +
      'To leave its rows unchecked, name it in [ovnkeeper] ignored_plugins',
  );
}

/** A condition on `standardattributes`: the resource is too old for its rows to be still on their way. */
export function isPastGrace({ ovnkeeper }: Settings): RawBuilder<boolean> {
  return sql`coalesce(standardattributes.created_at <= utc_timestamp() - interval ${ovnkeeper.grace_period} second, true)`;
}

/** Whether a check of this scope should speak of something that hangs on these units. */
export function concerns(scope: readonly UnitKey[] | 'all', units: readonly UnitKey[]): boolean {
  return scope === 'all' || units.some((unit) => scope.includes(unit));
}
