import { waitFor } from '@ovnkeeper/testbed';
import type { Daemon } from '../rig/daemon.js';
import type { Fleet } from '../rig/fleet.js';
import type { Check } from './check.js';

/** Every server is ready, sees the other two and has no failing work, and exactly one holds the lock. */
export function health(fleet: Fleet): Check {
  async function find(): Promise<string[]> {
    const findings: string[] = [];
    for (const server of fleet.servers) {
      const [readiness, metrics] = [await server.get('/readyz'), await server.get('/metrics')];
      const nodes = Number(/^ovnkeeper_ring_nodes\{group="ovnkeeper"\} (\d+)$/m.exec(metrics)?.[1]);
      const wrong = [
        ...((JSON.parse(readiness) as { ready: boolean }).ready ? [] : [`is not ready: ${readiness}`]),
        ...(nodes === fleet.servers.length ? [] : [`sees ${nodes} ring nodes`]),
        ...(metrics.match(/^ovnkeeper_(queue_failing\S*|nova_backlog_events) [1-9].*$/gm) ?? []),
      ];
      findings.push(...wrong.map((text) => `${server.daemon.name} ${text}`));
    }
    const holders = (await fleet.lockHolders()).length;
    return holders === 1 ? findings : [...findings, `${holders} servers hold the lock`];
  }

  return {
    name: 'health',
    find,
    async sabotage() {
      for (const link of fleet.servers.flatMap(({ links }) => links.nb)) {
        link.refusing = true;
        link.cut();
      }
      await waitFor('the servers to lose NB', async () => (await fleet.lockHolders()).length === 0);
      return ['is not ready', '0 servers hold the lock'];
    },
  };
}

export function cleanExits(daemons: readonly Daemon[]): Check {
  return {
    name: 'exits',
    find: async () => daemons.flatMap(({ mishaps }) => mishaps),
    async sabotage() {
      for (const { process } of daemons) await process.stop('SIGKILL');
      return daemons.map(({ name }) => `${name} is not running`);
    },
  };
}
