import { bin, run, waitFor, type MariaDb } from '@ovnkeeper/testbed';
import { setTimeout as delay } from 'node:timers/promises';
import type { SoakCloud } from '../rig/cloud.js';
import { northboundRows, type Incident, type Scene } from './incident.js';

/** Long enough for a start-up sync, several passes of the revision loop, and every grace period. */
const EXPOSURE_SECONDS = 40;

/** Saves SQL now. The incident restores that copy under the servers, and nothing may then delete a row. */
export async function oldCopy(scene: Scene): Promise<Incident> {
  const { cloud, fleet } = scene;
  const restoreOld = await backUp(cloud.sql, 'old');
  return {
    name: 'restore an old SQL copy',
    async run() {
      const restorePresent = await backUp(cloud.sql, 'present');
      const before = await northboundRows(cloud);
      await restoreOld();
      // Whichever gets the lock begins with a repair, after its sweep has changed the status of ports.
      await fleet.restartMortals(['--ovn-neutron_sync_mode', 'repair']);
      for (let second = 0; second < EXPOSURE_SECONDS; second += 2)
        await Promise.all([scene.flipPorts(), delay(2000)]);
      const refused = await repair(cloud);
      const after = await northboundRows(cloud);

      await fleet.restartMortals([]);
      await restorePresent();
      // Ports that flipped meanwhile are ahead of this copy too.
      const forced = await repair(cloud, '--force');
      return [
        ...[...before.keys()].filter((row) => !after.has(row)).map((row) => `${row} was deleted`),
        ...(/refusing/.test(refused.stderr) ? [] : [`the repair was not refused: ${refused.stderr}`]),
        ...(forced.status === 0
          ? []
          : [`the repair of the right copy exited ${forced.status}: ${forced.stderr}`]),
      ];
    },
  };
}

async function repair(cloud: SoakCloud, ...flags: string[]): ReturnType<typeof run> {
  return run(bin('ovnkeeper-sync'), [
    ...(await cloud.configArgs()),
    '--ovn-neutron_sync_mode',
    'repair',
    ...flags,
  ]);
}

/** Returns a function that puts every table back, in one transaction. */
async function backUp(sql: MariaDb, copy: 'old' | 'present'): Promise<() => Promise<unknown>> {
  const tables = Object.keys(await sql.checksums());
  const forEach = (statement: (table: string) => string): string => tables.map(statement).join(';');
  await sql.query(
    `CREATE DATABASE ${copy}; ${forEach((table) => `CREATE TABLE ${copy}.${table} SELECT * FROM ${table}`)}`,
  );
  const restore = forEach(
    (table) => `DELETE FROM ${table}; INSERT INTO ${table} SELECT * FROM ${copy}.${table}`,
  );
  // It can lose a deadlock to a server.
  return () =>
    waitFor('the restore', () => sql.query(`SET foreign_key_checks = 0; BEGIN; ${restore}; COMMIT`));
}
