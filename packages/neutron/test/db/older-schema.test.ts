// Queries that are written for the newest schema, on Zed's.
import { readFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';
import { fixture, MariaDb, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import {
  addRouterAttributes,
  addRouterProviders,
  connectDatabase,
  defaultSettings,
} from '../../src/index.js';

const sandbox = Sandbox.for(t);
const server = await MariaDb.start(sandbox);
await server.load(gunzipSync(await readFile(fixture('clouds/zed-full/neutron.sql.gz'))));
const db = await connectDatabase(defaultSettings({ database: { connection: server.url } }));
sandbox.defer(() => db.destroy());

await t.test('a lacking table is empty, and a lacking column has its default', async (t) => {
  t.strictSame(await db.selectFrom('portpvlan').selectAll().execute(), []);
  const joined = db
    .selectFrom('networks as n')
    .leftJoin('networkpvlan as p', 'p.network_id', 'n.id')
    .select(['n.qinq', 'p.pvlan'])
    .distinct();
  t.same(await joined.execute(), [{ qinq: null, pvlan: null }]);
  const bfd = db.selectFrom('router_extra_attributes').select('enable_default_route_bfd').distinct();
  t.same(await bfd.execute(), [{ enable_default_route_bfd: 0 }]);
});

await t.test(
  'a write may test a lacking column, and nothing that it would store there is lost in silence',
  async (t) => {
    const renamed = await db
      .updateTable('networks')
      .set({ name: 'x' })
      .where('qinq', '=', 1)
      .executeTakeFirst();
    t.equal(renamed.numUpdatedRows, 0n);
    await t.rejects(db.updateTable('networks').set({ qinq: 1 }).execute(), /Unknown column 'qinq'/);
    for (const write of [
      db.insertInto('portpvlan').values({ port_id: 'port', pvlan_type: 'promiscuous' }),
      db.updateTable('portpvlan').set({ pvlan_type: 'isolated' }),
      db.deleteFrom('portpvlan'),
    ])
      await t.rejects(async () => write.execute(), /Neutron Zed has no table portpvlan to write to/);
  },
);

await t.test("Zed's routers get the rows that later releases expect, once", async (t) => {
  const routers = await server.query<{ id: string }>('SELECT id FROM routers');
  await server.query("INSERT INTO providerresourceassociations VALUES ('another', ?)", [routers[0]!.id]);
  const added = async () => [await addRouterAttributes(db), await addRouterProviders(db)];
  t.strictSame(await added(), [routers.length - 2, routers.length - 1]);
  t.strictSame(await added(), [0, 0]);
  const values = async (column: string, table: string) =>
    (await server.query<{ value: string }>(`SELECT DISTINCT ${column} AS value FROM ${table}`))
      .map(({ value }) => value)
      .sort();
  t.strictSame(await values('availability_zone_hints', 'router_extra_attributes'), [
    '["az1"]',
    '["az2"]',
    '[]',
  ]);
  t.strictSame(await values('provider_name', 'providerresourceassociations'), ['another', 'ovn']);
});
