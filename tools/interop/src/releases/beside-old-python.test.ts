// The server and the sync beside the live API of each older release that Debian has. RELEASES names fewer.
import { olderSuites, Sandbox, waitFor, withoutSuite } from '@ovnkeeper/testbed';
import t from 'tap';
import { checkAgreement, checkAudit } from './checks.js';
import { checkFights } from './fights.js';
import { LiveCloud, PATIENCE_MS } from './live-cloud.js';

const STEPS = 25;

t.setTimeout(7_200_000);

/** A maintenance worker inside the API server gives up the lock at a restart, and then queues behind us. */
async function takeLock({ server, reference }: LiveCloud): Promise<void> {
  const metric = async (name: string): Promise<number | undefined> => (await server.metrics()).get(name);
  if (!(await metric('ovnkeeper_lock_held{lock="ovn_db_inconsistencies_periodics"}'))) {
    await reference.run('down', 'api');
    await reference.run('up');
  }
  await waitFor('the tasks', () => metric('ovnkeeper_maintenance_task_runs_total'), PATIENCE_MS);
}

for (const [release, suite] of Object.entries(olderSuites)) {
  if (process.env.RELEASES?.includes(release) === false) continue;
  await t.test(`beside ${release}`, { skip: withoutSuite(suite), timeout: 2_400_000 }, async (t) => {
    const cloud = await LiveCloud.start(Sandbox.for(t), suite);
    try {
      await takeLock(cloud);
      await cloud.activity.run(STEPS);
      t.strictSame(await cloud.writers(), [release], 'the server knows the release');
      await checkAudit(t, cloud);
      await checkAgreement(t, cloud);
      await checkFights(t, cloud);
      await checkAudit(t, cloud);
      t.comment(`${cloud.api.calls.length} calls`);
    } finally {
      await cloud.keep(release);
    }
  });
}
