import { waitFor } from '@ovnkeeper/testbed';
import { untilRight } from '../checks/check.js';
import type { Server } from '../rig/fleet.js';
import type { Incident, Scene } from './incident.js';

const PROMISED_SECONDS = 15;
const LOCKERS = 'SELECT trx_id FROM information_schema.innodb_trx WHERE trx_rows_locked > 0';

/** A server stops between locking ports and committing. Its locks must end, and the others do its work. */
export function frozenTransaction(scene: Scene): Incident {
  const { sql } = scene.cloud;
  return {
    name: 'freeze a server inside a transaction',
    async run() {
      const { daemon } = await freezeAtLock(scene);
      try {
        await waitFor(
          'the frozen server to hold a lock',
          async () => (await sql.query(LOCKERS)).length,
          5000,
        );
        await sql.query(
          `SET innodb_lock_wait_timeout = ${PROMISED_SECONDS}; SELECT id FROM ports FOR UPDATE`,
        );
        return (await untilRight([scene.portStatus])).findings;
      } finally {
        daemon.process.signal('SIGCONT');
      }
    },
  };
}

/** Stops the first server whose locking read passes its link. SQL still gets the read. */
async function freezeAtLock({ fleet, ...scene }: Scene): Promise<Server> {
  let victim: Server | undefined;
  for (const server of fleet.servers) {
    for (const link of server.links.sql) {
      link.tap = (direction, chunk) => {
        if (victim || direction !== 'toServer' || !/`ports`.* for update/s.test(chunk.toString())) return;
        victim = server;
        server.daemon.process.signal('SIGSTOP');
      };
    }
  }
  try {
    return await waitFor('a server to lock ports', async () => {
      if (!victim) await scene.flipPorts();
      return victim;
    });
  } finally {
    for (const link of fleet.servers.flatMap(({ links }) => links.sql)) link.tap = undefined;
  }
}
