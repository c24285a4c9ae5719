import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ProxyProcess } from '@ovnkeeper/metadata-proxy';
import type { Programs } from './programs.js';
import { ownIds, resolveProxyAccount, socketMode, spareIds, type ProxyAccount } from './proxy-account.js';
import type { PreparedProxy, Proxy, ProxyOptions } from './proxy.js';
import { novaOptions } from './settings.js';

/** Left alone, V8 lets garbage pile up to suit the host's memory, and compiles the HTTP parser twice. */
const NODE_FLAGS = ['--max-semi-space-size=2', '--max-old-space-size=256', '--liftoff-only'];

/** Requests are read by a child process that has a user of its own. So has haproxy, unless the settings name one. */
export class UnprivilegedProxy extends ProxyProcess implements Proxy {
  readonly #options: ProxyOptions;
  readonly #module: string;

  constructor(options: ProxyOptions, module: URL) {
    const { settings, env, logger, counts } = options;
    super({ nova: novaOptions(settings, env), counts, logger, debug: settings.DEFAULT.debug });
    this.#options = options;
    this.#module = fileURLToPath(module);
  }

  async prepare(programs: Programs): Promise<PreparedProxy> {
    const { settings, env } = this.#options;
    const general = settings.DEFAULT;
    programs.check(['install']);
    const ids = await spareIds(programs);
    const path = resolve(general.metadata_proxy_socket);
    const choice = general.metadata_proxy_socket_mode;

    // A spare user cannot count on reaching that socket: distributions close Neutron's directory to others.
    const socket = general.metadata_proxy_user ? undefined : ownSocketFor(path);
    const usual = socket ? { uid: ids.haproxy, gid: ids.haproxy } : ownIds();
    const account = await resolveProxyAccount(general, programs, usual);
    this.#warnIfPrivileged(account);
    const sockets = socket
      ? [
          { path, mode: socketMode(choice === 'deduce' ? 'user' : choice, account) },
          { path: socket, mode: 0o666 },
        ]
      : [{ path, mode: socketMode(choice, account) }];

    const { script, ...start } = wayToStart(this.#module, ids.proxy);
    const command = [process.execPath, ...NODE_FLAGS, ...script, String(ids.proxy)];
    // The rest of the environment may hold secrets.
    const { LD_LIBRARY_PATH, OPENSSL_CONF } = env;
    const listen = async (): Promise<void> => {
      if (socket) await makeDirectoryFor(account.group.id, dirname(socket), programs);
      await this.start({
        sockets,
        backlog: general.metadata_backlog,
        spawn: (stdio) =>
          programs.spawn(command, { ...start, stdio, env: { LD_LIBRARY_PATH, OPENSSL_CONF } }),
      });
    };
    return { haproxy: { account, socket }, listen };
  }

  #warnIfPrivileged({ user }: ProxyAccount): void {
    const { settings, logger } = this.#options;
    const owner = statSync(settings.DEFAULT.state_path, { throwIfNoEntry: false })?.uid;
    if (![0, ownIds().uid, owner].includes(user.id)) return;
    logger.warn(
      { user: user.name ?? user.id },
      'haproxy reads what guests send as a user that can write what root reads; unset metadata_proxy_user',
    );
  }
}

/** Named after the configured one, of which each agent has its own. */
function ownSocketFor(configured: string): string {
  return `/run/ovnkeeper-metadata-${createHash('sha256').update(configured).digest('hex').slice(0, 8)}/proxy`;
}

/** Root's, and open to one group. The agent may lack CAP_CHOWN, so a member of that group makes it. */
async function makeDirectoryFor(gid: number, directory: string, programs: Programs): Promise<void> {
  await programs.run('install', ['-d', '-m', '0750', '-g', String(gid), directory], '', gid);
}

function wayToStart(module: string, id: number): { script: string[]; cwd: string; id?: number } {
  if (canNodeChangeUser()) return { script: [module], cwd: '/' };
  // Through its working directory, the user reaches the bundle even under a closed one such as /root.
  const script = ['--preserve-symlinks', '--preserve-symlinks-main', `/proc/self/cwd/${basename(module)}`];
  return { script, cwd: dirname(module), id };
}

/** A Node 20 that is linked to the system's libuv, as Debian 13's is, refuses every such call (CVE-2024-22017). */
function canNodeChangeUser(): boolean {
  try {
    process.seteuid?.(process.geteuid?.() as number);
    return true;
  } catch {
    return false;
  }
}
