// What must hold for each recorded cloud.
import { applySync, loadSettings, openCloud, planSync } from '@ovnkeeper/neutron';
import type { Plan } from '@ovnkeeper/revision-sync';
import { contentDifferences, northboundContent, Sandbox, type Cloud } from '@ovnkeeper/testbed';
import type { Test } from 'tap';
import { MODE, recordedSettings, startRecorded, syncJson } from './command.js';
import { unknowableIn } from './history.js';
import { testDamage } from './damage-rounds.js';

export interface Expectations {
  /** Where the recorded NB really differs from its SQL: a table, and a field or a kind of change. */
  drift: string[];
  /** How many rows and fields a repair of that alters. Default: one for each. */
  altered?: number;
}

const unfinished = ({ units }: Plan) => units.filter(({ changes, blocked }) => blocked ?? changes.length);

export async function testRecordedCloud(
  t: Test,
  name: string,
  { drift, altered = drift.length }: Expectations,
): Promise<Cloud> {
  t.setTimeout(900_000);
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
      report.changes.map((change) => `${change.table} ${change.field ?? change.kind}`),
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
    t.equal(changed.length, altered, changed.join('\n'));
  });
  const healthy = await northboundContent(nb);
  const unknowable = unknowableIn(healthy);

  await using open = await openCloud(await loadSettings(cloud.configFiles));

  await t.test('each unit is in sync when it is read alone, too', async (t) => {
    const observed = await open.sync.observe();
    const tables = Object.keys((await nb.schema()).tables);
    const units = new Set(
      tables.flatMap((table) => [...observed.all(table)].flatMap(({ unit }) => unit ?? [])),
    );
    const wrong: unknown[] = [];
    for (const unit of units) wrong.push(...unfinished(await open.sync.plan([unit])));
    t.ok(units.size > 10);
    t.same(wrong, []);
  });

  await t.test('damage to any owned field is repaired, and what others own is left alone', (t) =>
    testDamage(t, nb, open),
  );

  for (const hasGlobalRow of [true, false]) {
    await t.test(
      `one repair rebuilds an empty NB ${hasGlobalRow ? 'with' : 'without'} NB_Global`,
      async (t) => {
        await nb.wipe();
        if (hasGlobalRow) await nb.insert('NB_Global', {});
        await applySync(open, await planSync(open, { mode: 'repair' }));
        t.same(contentDifferences(healthy, await northboundContent(nb), unknowable), []);
        const { northbound, sql } = await planSync(open, { mode: 'repair' });
        t.same([...sql, ...unfinished(northbound)], []);
      },
    );
  }
  return cloud;
}
