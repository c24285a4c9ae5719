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

export async function resolveProxyAccount(general: General, programs: Programs): Promise<ProxyAccount> {
  const lookUp = async (database: string, text: string, option: string): Promise<Identity> => {
    const entry = await programs.run('getent', [database, '--', text]).catch(() => '');
    const [name, , id] = entry.split(':');
    if (id !== undefined) return { id: Number(id), name };
    if (/^\d+$/.test(text)) return { id: Number(text), name: undefined };
    throw new ConfigError(`[DEFAULT] ${option}: ${JSON.stringify(text)} is not known on this host`);
  };
  const own = ownIds();
  return {
    user: await lookUp('passwd', general.metadata_proxy_user || String(own.uid), 'metadata_proxy_user'),
    group: await lookUp('group', general.metadata_proxy_group || String(own.gid), 'metadata_proxy_group'),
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

function ownIds(): { uid: number; gid: number } {
  return { uid: process.geteuid?.() ?? 0, gid: process.getegid?.() ?? 0 };
}
