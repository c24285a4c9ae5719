import { ConfigError } from '@ovnkeeper/oslo-config';
import type { Programs } from './programs.js';
import type { MetadataAgentSettings } from './settings.js';

/** A user or a group. In a container, an id may have no name. */
interface Identity {
  id: number;
  name: string | undefined;
}

/** Who haproxy runs as. */
export interface ProxyAccount {
  user: Identity;
  group: Identity;
}

type General = MetadataAgentSettings['DEFAULT'];

/** Debian reserves this range and systemd stays out of it. Container images are fond of the ids just above. */
const SPARE_IDS = Array.from({ length: 10 }, (_, index) => 65_529 - index);

/** Ids that no user or group of this host has, and so no file. `nobody` is shared with other daemons. */
export async function spareIds(programs: Programs): Promise<{ proxy: number; haproxy: number }> {
  const taken = Object.values(ownIds());
  const spare: number[] = [];
  for (const id of SPARE_IDS.filter((each) => !taken.includes(each))) {
    const entries = ['passwd', 'group'].map((database) => entryOf(programs, database, String(id)));
    if ((await Promise.all(entries)).join('') === '') spare.push(id);
    const [proxy, haproxy] = spare;
    if (proxy !== undefined && haproxy !== undefined) return { proxy, haproxy };
  }
  throw new Error(`two ids from ${SPARE_IDS.at(-1)} to ${SPARE_IDS[0]} must belong to no user and no group`);
}

function entryOf(programs: Programs, database: string, key: string): Promise<string> {
  return programs.run('getent', [database, '--', key]).catch(() => '');
}

/** What the settings leave open is `usual`. */
export async function resolveProxyAccount(
  general: General,
  programs: Programs,
  usual = ownIds(),
): Promise<ProxyAccount> {
  const lookUp = async (database: string, text: string, option: string): Promise<Identity> => {
    const entry = await entryOf(programs, database, text);
    const [name, , id] = entry.split(':');
    if (id !== undefined) return { id: Number(id), name };
    if (/^\d+$/.test(text)) return { id: Number(text), name: undefined };
    throw new ConfigError(`[DEFAULT] ${option}: ${JSON.stringify(text)} is not known on this host`);
  };
  return {
    user: await lookUp('passwd', general.metadata_proxy_user || String(usual.uid), 'metadata_proxy_user'),
    group: await lookUp('group', general.metadata_proxy_group || String(usual.gid), 'metadata_proxy_group'),
  };
}

const SOCKET_MODES = { user: 0o644, group: 0o664, all: 0o666 };

export function socketMode(
  choice: General['metadata_proxy_socket_mode'],
  { user, group }: ProxyAccount,
  own = ownIds(),
): number {
  if (choice !== 'deduce') return SOCKET_MODES[choice];
  if (user.id === own.uid || user.id === 0) return SOCKET_MODES.user;
  return group.id === own.gid ? SOCKET_MODES.group : SOCKET_MODES.all;
}

export function ownIds(): { uid: number; gid: number } {
  return { uid: process.geteuid?.() ?? 0, gid: process.getegid?.() ?? 0 };
}
