import t from 'tap';
import { MODE, syncJson } from './support/command.js';
import { testRecordedCloud } from './support/recorded-cloud.js';

await t.test('the recorded cloud per-segment', async (t) => {
  const cloud = await testRecordedCloud(t, 'per-segment', { drift: [] });

  await t.test("a deleted segment's switch goes, and its revision row", async (t) => {
    const { sql, nb } = cloud;
    const [segment] = await sql.query("SELECT id FROM networksegments WHERE physical_network = 'rack2'");
    await sql.query('SET foreign_key_checks = 0; DELETE FROM networksegments WHERE id = ?', [segment?.id]);
    await syncJson(cloud, MODE, 'repair');
    t.same(await nb.rows('Logical_Switch', { name: `neutron-${String(segment?.id)}` }), []);
    t.same(await sql.query('SELECT 1 FROM ovn_revision_numbers WHERE resource_uuid = ?', [segment?.id]), []);
  });
});
