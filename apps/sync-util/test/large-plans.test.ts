// What people type to name a resource, and what they read of a plan.
import { Sandbox, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { startRecorded, sync, syncJson } from './support/command.js';

t.setTimeout(600_000);
const cloud = await startRecorded(Sandbox.for(t), 'full');
const { nb, sql } = cloud;
const idOf = async (name: string) =>
  (await sql.query<{ id: string }>('SELECT id FROM ports WHERE name = ?', [name]))[0]!.id;

await t.test('--quiet prints nothing for a cloud that has only warnings', async (t) => {
  await sync(cloud, '--ovn-neutron_sync_mode', 'repair');
  t.match((await sync(cloud, '--summary')).stdout, /^No differences .*warnings?\)\.$/m);
  t.match(await sync(cloud, '--quiet'), { status: 0, stdout: /^$/, stderr: /^$/ });
});

await t.test('one digit of an ACL is one line, and a deleted port has its name', async (t) => {
  const acl = (await nb.rows('ACL')).find(({ match }) => match.endsWith('tcp.dst == 5432'))!;
  await nb.update('ACL', acl._uuid, { match: acl.match.replace(/5432$/, '5423') });
  t.match((await sync(cloud, '--only', 'db1')).stdout, /^No differences in 1 .*"ovnkeeper explain".*\n$/m);
  const [network] = await nb.rows('Logical_Switch');
  const external_ids = wire.map({ 'neutron:port_name': 'gone\x1b[2J', 'neutron:project_id': 'p1' });
  await nb.insert(
    'Logical_Switch_Port',
    { name: 'stale', external_ids },
    { table: 'Logical_Switch', uuid: network!._uuid, column: 'ports' },
  );

  const { stdout } = await sync(cloud, '--quiet', '--only', 'security-group:db,port:stale');
  const rule = acl.external_ids['neutron:security_group_rule_id'].slice(0, 8);
  const [ofPort, ofGroup, ...rest] = stdout.split('\n').filter((line) => /^(port|securityGroup):/.test(line));
  t.match(
    ofGroup,
    new RegExp(`\\(db\\): ~ rule ${rule} \\(ingress tcp/5432 from \\w{8}\\): tcp.dst 5423 -> 5432$`),
  );
  t.match(ofPort, /^port:stale \(gone\S+, project p1\): - Logical_Switch_Port/);
  t.notOk(stdout.includes('\x1b'));
  t.same(rest, []);
});

await t.test('--summary counts an empty NB in a screenful, and --only takes names', async (t) => {
  await nb.wipe();
  const { stdout } = await sync(cloud, '--summary');
  t.ok(stdout.split('\n').length < 25, stdout);
  t.match(stdout, /^router +10 +\d+ +0 +0$/m);
  const { summary, kinds } = await syncJson(cloud, '--summary');
  t.equal(
    kinds.reduce((sum, each) => sum + each.add + each.change + each.delete, 0),
    summary.differences,
  );

  const { units } = await syncJson(
    cloud,
    '--only',
    '203.0.113.96',
    '--only',
    `router:main,${(await idOf('db1')).slice(0, 8)}`,
  );
  t.match(
    units.map(({ unit, name }) => `${unit.split(':')[0]} ${name}`).join(),
    /port db1.*router main.*floatingIp 203.0.113.96/,
  );
  t.match(await sync(cloud, '--only', 'nonesuch'), { status: 1, stdout: /^$/, stderr: /"nonesuch"/ });
  t.match(await sync(cloud, '--only', 'default'), {
    status: 1,
    stderr: /ambiguous.*securityGroup:.*securityGroup:/,
  });
});
