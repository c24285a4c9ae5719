import { Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';
import { findThings, loadSettings, lookUp, LookUpError, openCloud, unitsNamed } from '../../src/index.js';

t.setTimeout(300_000);
const { sql, configFiles } = await startCloud(Sandbox.for(t), 'full');
const cloud = await openCloud(await loadSettings(configFiles));
t.teardown(() => cloud.close());
const [web1] = await sql.query<Record<string, string>>("SELECT * FROM ports WHERE name = 'web1'");
const { id = '', mac_address: mac = '', device_id: instance = '' } = web1!;

await t.test('each way to name a port', async (t) => {
  const address = '2001:DB8:1:0:f816:3eff:feb0:f268';
  for (const text of [
    'web1',
    'WEB1',
    ' Port: web1',
    id,
    id.slice(0, 8),
    '10.1.0.217',
    address,
    mac.toUpperCase(),
    instance,
  ])
    t.match(await lookUp(cloud, text), { kind: 'port', id, name: 'web1' }, text);
});

await t.test('other kinds', async (t) => {
  const [rule] = await sql.query<{ id: string }>(
    'SELECT id FROM securitygrouprules WHERE port_range_min = 5432',
  );
  t.match(await lookUp(cloud, rule!.id.slice(0, 8)), { kind: 'securityGroup', name: 'db', by: 'rule' });
  t.match(await lookUp(cloud, '203.0.113.96'), { kind: 'floatingIp' });
  t.match(await lookUp(cloud, 'compute1'), { kind: 'host' });
  const chassis = await lookUp(cloud, 'chassis:compute1');
  t.match(await lookUp(cloud, chassis.id), { kind: 'chassis', name: chassis.name });
});

await t.test('unknown and ambiguous names', async (t) => {
  for (const text of ['', 'port:', '%', 'web_', "' OR 1 -- ", '😀', 'router:web1', 'fe80::1%eth0'])
    await t.rejects(lookUp(cloud, text), { name: 'LookUpError', message: /has the name/ }, text);
  const error = await lookUp(cloud, '10.1.0.1').catch((each: unknown) => each);
  t.ok(
    error instanceof LookUpError &&
      error.candidates.length === 2 &&
      error.candidates.every(({ id }) => error.message.includes(id)),
  );
});

await t.test("a name cannot take the place of another's id", async (t) => {
  await sql.query("UPDATE ports SET name = ? WHERE name = 'web2'", [id]);
  await sql.query("UPDATE ports SET name = ? WHERE name = 'db2'", [id.slice(0, 8)]);
  t.equal((await lookUp(cloud, id)).id, id);
  t.equal((await findThings(cloud, id.slice(0, 8))).length, 2);
});

await t.test('as units, an instance is all its ports', async (t) => {
  await sql.query("UPDATE ports SET device_id = ? WHERE name = 'db1'", [instance]);
  t.equal((await unitsNamed(cloud, [instance])).length, 2);
  t.same(await unitsNamed(cloud, ['global', 'port:gone', 'web1', mac]), [
    'global',
    'port:gone',
    `port:${id}`,
  ]);
  t.match(await unitsNamed(cloud, ['dns:private-vlan']), [/^dns:[\da-f-]{36}$/]);
});
