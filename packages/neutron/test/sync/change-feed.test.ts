import { Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';
import { ChangeFeed, followDrift, loadSettings, openCloud } from '../../src/index.js';

const cloud = await startCloud(Sandbox.for(t), 'full');
const { sql, nb } = cloud;
const open = await openCloud(await loadSettings(cloud.configFiles));
t.teardown(() => open.close());
const feed = new ChangeFeed(open);
const first = async (query: string) => (await sql.query<Record<string, string>>(`${query} LIMIT 1`))[0]!;
const raise = (id: unknown, by = 1) =>
  sql.query('UPDATE standardattributes SET revision_number = revision_number + ? WHERE id = ?', [by, id]);

await t.test("it lists every unit that a rebuild makes, with no help from OVN's rows", async (t) => {
  t.same(await feed.poll(), []);
  const { units } = await feed.list();
  t.same(
    (await open.sync.census()).filter((unit) => !units.has(unit)),
    [],
  );
  t.same((await open.sync.plan([...units])).units, (await open.sync.plan('all')).units);
});

await t.test('drift is followed between audits', async (t) => {
  const read = followDrift(open, Infinity);
  const before = await read();
  const [router] = await nb.rows('Logical_Router', { enabled: true });
  await nb.update('Logical_Router', router!._uuid, { enabled: false });
  await open.nb.client.barrier();
  t.match(await read(), {
    auditedAt: before.auditedAt,
    units: [{ unit: router!.name.replace('neutron-', 'router:') }, ...before.units],
  });
  await nb.update('Logical_Router', router!._uuid, { enabled: true });
  await open.nb.client.barrier();
  t.same(await read(), before);

  const port = await first("SELECT id, standard_attr_id, name FROM ports WHERE name != ''");
  const rename = async (name: unknown) => {
    await sql.query('UPDATE ports SET name = ? WHERE id = ?', [name, port.id]);
    await raise(port.standard_attr_id);
    return (await read()).units.some(({ unit }) => unit === `port:${port.id}`);
  };
  t.same([await rename('lost'), await rename(port.name)], [true, false], 'in SQL too');
  await feed.poll();
});

await t.test('a change names its units, once', async (t) => {
  const port = await first('SELECT id, standard_attr_id FROM ports');
  await raise(port.standard_attr_id);
  t.same([await feed.poll(), await feed.poll()], [[`port:${port.id}`], []]);

  const rule = await first('SELECT security_group_id, standard_attr_id FROM securitygrouprules');
  await sql.query('DELETE FROM standardattributes WHERE id = ?', [rule.standard_attr_id]);
  t.same(await feed.poll(), [`securityGroup:${rule.security_group_id}`]);

  await sql.query(
    `INSERT INTO standardattributes SET id = 5000000, resource_type = 'address_groups', revision_number = 0;
     INSERT INTO address_groups SET id = 'far', standard_attr_id = 5000000`,
  );
  t.same(await feed.poll(), ['addressGroup:far']);

  for (const query of [
    'SELECT port_id, standard_attr_id FROM qos_policies JOIN qos_port_policy_bindings ON policy_id = id',
    'SELECT subports.port_id, standard_attr_id FROM trunks JOIN subports ON trunk_id = id',
  ]) {
    const { port_id, standard_attr_id } = await first(query);
    await raise(standard_attr_id);
    t.ok((await feed.poll()).includes(`port:${port_id}`), query);
  }

  t.equal(feed.hasGoneBack, false);
  await raise(port.standard_attr_id, -1);
  t.same([await feed.poll(), feed.hasGoneBack], [[`port:${port.id}`], true]);
});

await t.test("it tells of an extension's resource that has been deleted", async (t) => {
  const ids = ['kept', 'deleted'];
  const load = async () => ({ ids: () => ids, project: () => ({ rows: [] }) });
  const feed = new ChangeFeed({ ...open, extensions: [{ name: 'toys', kinds: { toy: { load } } }] });
  await sql.query("INSERT INTO standardattributes (resource_type, revision_number) VALUES ('toys', 0)");
  await feed.poll();
  await feed.list();
  ids.pop();
  await sql.query("DELETE FROM standardattributes WHERE resource_type = 'toys'");
  t.same(await feed.poll(), ['toy:kept', 'toy:deleted']);
});
