import { bin, CuttingProxy, freePort, waitFor, type Sandbox } from '@ovnkeeper/testbed';
import { join } from 'node:path';
import type { SoakCloud } from './cloud.js';
import { Daemon } from './daemon.js';

export interface Server {
  daemon: Daemon;
  /** Each server has links of its own, so that one can be cut off while the others work. */
  links: Record<'sql' | 'nb' | 'sb' | 'nova', CuttingProxy[]>;
  /** The body of a page of the listener. */
  get(path: '/readyz' | '/metrics'): Promise<string>;
}

/** Three servers with the default roles. */
export class Fleet {
  /** It is never ended, so that its memory and handles can be judged. */
  readonly survivor: Server;
  readonly servers: readonly Server[];

  private constructor(survivor: Server, others: readonly Server[]) {
    this.survivor = survivor;
    this.servers = [survivor, ...others];
  }

  static async start(sandbox: Sandbox, cloud: SoakCloud, logs: string): Promise<Fleet> {
    const start = (name: string): Promise<Server> => startServer(sandbox, cloud, name, logs);
    return new Fleet(await start('server1'), [await start('server2'), await start('server3')]);
  }

  /** Starts all but the survivor anew with these flags, and has one of them take the maintenance lock. */
  async restartMortals(flags: readonly string[]): Promise<void> {
    for (const { daemon } of this.servers.slice(1)) {
      await daemon.stop('SIGTERM');
      daemon.start(flags);
    }
    const { nb } = this.survivor.links;
    for (const link of nb) {
      link.refusing = true;
      link.cut();
    }
    await waitFor('another server to take the lock', async () =>
      (await this.lockHolders()).some((server) => server !== this.survivor),
    ).finally(() => nb.forEach((link) => (link.refusing = false)));
  }

  async lockHolders(): Promise<Server[]> {
    const pages = await Promise.all(this.servers.map((server) => server.get('/metrics').catch(() => '')));
    const held = /^ovnkeeper_lock_held\{lock="ovn_db_inconsistencies_periodics"\} 1$/m;
    return this.servers.filter((_, index) => held.test(pages[index] ?? ''));
  }
}

async function startServer(sandbox: Sandbox, cloud: SoakCloud, name: string, logs: string): Promise<Server> {
  const linkTo = (target: string): Promise<CuttingProxy> => CuttingProxy.start(sandbox, target);
  const sql = await linkTo(`tcp:127.0.0.1:${cloud.sql.port}`);
  const nb = await Promise.all(cloud.cluster.members.map(({ remote }) => linkTo(remote)));
  const sb = await linkTo(cloud.southbound.remote);
  const nova = await linkTo(cloud.nova.url.replace('http://', 'tcp:'));
  const port = await freePort();
  const args = await cloud.configArgs({
    ...cloud.nova.overrides,
    'DEFAULT.host': name,
    'DEFAULT.log_file': join(logs, `${name}.log`),
    'database.connection': cloud.sql.url.replace(`:${cloud.sql.port}/`, `:${sql.port}/`),
    'ovn.ovn_nb_connection': nb.map(({ remote }) => remote).join(','),
    'ovn.ovn_sb_connection': sb.remote,
    'nova.endpoint': `http://127.0.0.1:${nova.port}`,
    'ovnkeeper.listen': port,
    'ovnkeeper.heal': 'repair',
    'ovnkeeper.heal_journal': join(logs, `${name}.journal`),
    // Not hourly, so that a leak in the checks of Neutron's tables would show.
    'ovnkeeper.audit_interval': 60,
  });
  return {
    daemon: new Daemon(name, sandbox.directory, (env, flags) =>
      sandbox.spawn(process.execPath, [bin('ovnkeeper-server'), ...args, ...flags], { env }),
    ),
    links: { sql: [sql], nb, sb: [sb], nova: [nova] },
    async get(path) {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, {
        signal: AbortSignal.timeout(10_000),
      });
      return response.text();
    },
  };
}
