// What must hold for each recorded cloud.
import { contentDifferences, northboundContent, Sandbox } from '@ovnkeeper/testbed';
import type { Test } from 'tap';
import { MODE, recordedSettings, startRecorded, syncJson } from './command.js';
import { unknowableIn } from './history.js';
import { testDamage } from './damage-rounds.js';

export interface Expectations {
  /** The fields in which the recorded NB really differs from its SQL. */
  drift: string[];
}

export async function testRecordedCloud(t: Test, name: string, { drift }: Expectations): Promise<void> {
  t.setTimeout(300_000);
  const sandbox = Sandbox.for(t);
  const cloud = await startRecorded(sandbox, name);
  const { nb, sb, sql } = cloud;

  await t.test('log finds only real drift and writes nothing, as a read-only user', async (t) => {
    await sql.query("CREATE USER auditor@'127.0.0.1'; GRANT SELECT ON neutron.* TO auditor@'127.0.0.1'");
    await cloud.configure({
      ...recordedSettings,
      'database.connection': sql.url.replace(/\/\/.*@/, '//auditor@'),
    });
    const state = async () => [await nb.dump(), await sb.dump(), await sql.checksums()];
    const before = await state();
    const report = await syncJson(cloud, '--detailed-exitcode');
    t.same(
      report.changes.map((change) => `${change.table} ${change.field}`),
      drift,
    );
    t.same(report.sql, []);
    t.equal(report.summary.problems, 0);
    t.equal(report.status, drift.length > 0 ? 3 : 0);
    t.same(await state(), before);
    await cloud.configure(recordedSettings);
  });

  await t.test('a repair of the healthy cloud changes only that drift', async (t) => {
    const before = await northboundContent(nb);
    t.equal((await syncJson(cloud, MODE, 'repair')).status, 0);
    const changed = contentDifferences(before, await northboundContent(nb), [/revision_number$/]);
    t.equal(changed.length, drift.length, changed.join('\n'));
  });
  const healthy = await northboundContent(nb);
  const unknowable = unknowableIn(healthy);

  await t.test('damage to any owned field is repaired, and what others own is left alone', (t) =>
    testDamage(t, cloud),
  );

  for (const hasGlobalRow of [true, false]) {
    await t.test(
      `one repair rebuilds an empty NB ${hasGlobalRow ? 'with' : 'without'} NB_Global`,
      async (t) => {
        await nb.wipe();
        if (hasGlobalRow) await nb.insert('NB_Global', {});
        t.equal((await syncJson(cloud, MODE, 'repair')).status, 0);
        t.same(contentDifferences(healthy, await northboundContent(nb), unknowable), []);
        t.match(await syncJson(cloud, MODE, 'repair', '--detailed-exitcode'), {
          status: 0,
          summary: { differences: 0 },
        });
      },
    );
  }
}
