// Mode migrate leaves the same rows as upstream's does, given the same database.
import {
  asCloud,
  bin,
  fixture,
  output,
  ovsLeftovers,
  Sandbox,
  startCloud,
  startReference,
  withoutReference,
  type MariaDb,
} from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(1_800_000);

const QUERIES = {
  segments: `SELECT s.*, revision_number FROM networksegments s JOIN standardattributes a ON a.id = standard_attr_id ORDER BY s.id`,
  networks: `SELECT n.*, revision_number FROM networks n JOIN standardattributes a ON a.id = standard_attr_id ORDER BY n.id`,
  geneve: 'SELECT * FROM ml2_geneve_allocations WHERE allocated ORDER BY 1',
  vxlan: 'SELECT * FROM ml2_vxlan_allocations WHERE allocated ORDER BY 1',
  bindings: 'SELECT * FROM ml2_port_bindings ORDER BY port_id, host',
  // Upstream's repair also rewrites metadata ports that need no change.
  ports: `SELECT p.*, revision_number FROM ports p JOIN standardattributes a ON a.id = standard_attr_id
          WHERE device_owner <> 'network:distributed' ORDER BY p.id`,
  providers: 'SELECT * FROM providerresourceassociations ORDER BY resource_id',
};

async function contents(sql: Pick<MariaDb, 'query'>) {
  const tables: Record<string, object[]> = {};
  for (const [name, query] of Object.entries(QUERIES))
    tables[name] = (await sql.query(query)).map((row) => ({ ...row }));
  return tables;
}

await t.test('migrates as upstream does', { skip: withoutReference, timeout: 1_800_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const switches = ['--no-api', '--no-northd'];
  const theirs = asCloud(sandbox, await startReference(sandbox, { load: fixture('clouds/full'), switches }));
  const ours = await startCloud(sandbox, 'full', { 'ovnkeeper.grace_period': 0 });
  for (const { sql } of [theirs, ours]) for (const statement of ovsLeftovers) await sql.query(statement);
  const before = await contents(ours.sql);

  await theirs.run('sync', 'migrate');
  await output(bin('ovnkeeper-sync'), [...ours.configArgs, '--ovn-neutron_sync_mode', 'migrate']);

  const [expected, actual] = [await contents(theirs.sql), await contents(ours.sql)];
  for (const name of Object.keys(QUERIES)) {
    t.strictSame(actual[name], expected[name], `the same ${name}`);
    if (name !== 'networks') t.strictNotSame(actual[name], before[name], `${name} changed`);
  }
});
