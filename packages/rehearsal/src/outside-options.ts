// The options that lead out of the process: to a database, a service, a log or a key.
import { defaultSettings, neutronOptions, type Settings } from '@ovnkeeper/neutron';

const OUTSIDE =
  /^((database|nova|placement|ironic|oslo_messaging_rabbit)\.|ovn\.ovn_[ns]b_|DEFAULT\.(transport_url|state_path|log_|use_)|ovnkeeper\.listen)/i;

/** `key` is `group.name`. */
export function leadsOutside(key: string): boolean {
  return OUTSIDE.test(key);
}

/** The same settings, with only these servers in reach. */
export function confine(settings: Settings, servers: { sql: string; nb: string; sb: string }): Settings {
  const defaults = defaultSettings() as unknown as Record<string, Record<string, unknown>>;
  const groups: Record<string, object> = {};
  for (const key of Object.keys(neutronOptions).filter(leadsOutside)) {
    const [group = '', name = ''] = key.split('.');
    // By descriptor: a bad value of a lazy option throws when it is read.
    groups[group] ??= Object.defineProperties({}, reconfigurable(settings[group as keyof Settings]));
    Object.defineProperty(groups[group], name, { value: defaults[group]?.[name], enumerable: true });
  }
  return defaultSettings(
    {
      database: { connection: servers.sql },
      ovn: { ovn_nb_connection: [servers.nb], ovn_sb_connection: [servers.sb] },
    },
    { ...settings, ...groups },
  );
}

function reconfigurable(group: object): PropertyDescriptorMap {
  const entries = Object.entries(Object.getOwnPropertyDescriptors(group));
  return Object.fromEntries(entries.map(([name, each]) => [name, { ...each, configurable: true }]));
}
