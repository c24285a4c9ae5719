// The steps of docs/adopting.md that write, each with its way back and with the least SQL grants.
import {
  bin,
  documentedUser,
  GatewayProbe,
  run,
  Sandbox,
  startCloud,
  startServer,
  waitFor,
} from '@ovnkeeper/testbed';
import t from 'tap';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'full');
const { sql } = cloud;
const probe = new GatewayProbe(cloud);
/** MySQL refuses a reader even the lock with which a repair asks whether the server takes writes. */
const DENIED = process.env.TESTBED_MYSQL
  ? { stderr: /locking clause command denied/ }
  : { stdout: /INSERT command denied/ };
const recorded = await probe.groups();
const sync = (...args: string[]) => run(bin('ovnkeeper-sync'), [...args, ...cloud.configArgs]);
const configure = async (grants: string[], more = {}) =>
  cloud.configure({
    'database.connection': await documentedUser(sql, ...grants),
    'ovnkeeper.adopt_groups': false,
    'ovnkeeper.grace_period': 0,
    'ovnkeeper.fallback_dns_servers': '192.0.2.153',
    ...more,
  });
async function serve(text: string, ...args: string[]) {
  const { process } = await startServer(sandbox, cloud, ['--role', 'events', ...args]);
  const logged = (part: string) => waitFor(part, () => process.stderr.includes(part));
  await logged(text);
  return { process, logged };
}

await t.test('the audit says which changes an undo will not take back, before any is made', async (t) => {
  const [plan, journal] = [sandbox.path('plan.json'), sandbox.path('repair.jsonl')];
  const mappings = () => sql.query('SELECT * FROM segmenthostmappings ORDER BY 1, 2');
  const whole = await mappings();
  await sql.query('DELETE FROM segmenthostmappings LIMIT 1');
  const NOTICE = /"undo" will not take back the 1 change in SQL/;
  await configure([]);
  t.match(await sync('--ovn-neutron_sync_mode', 'log', '--save-plan', plan), { status: 0, stdout: NOTICE });
  t.match(await sync('apply', plan), { status: 1, ...DENIED }, 'a reader cannot write');

  await configure(['repair']);
  t.match(await sync('apply', plan, '--journal', journal), { status: 0, stdout: NOTICE });
  await configure([]);
  t.has(await sync('undo', journal), { status: 0 });
  t.strictSame(await mappings(), whole);
});

await t.test(
  'unasked, a server shows how it would rewrite groups, and mends only what is broken',
  async (t) => {
    await configure(['events']);
    const { process, logged } = await serve('left working HA chassis groups as they are');
    t.match(process.stderr, /would change an HA chassis group.*resource=project-vlan.*movesPrimary=true/);
    t.strictSame(await probe.groups(), recorded);

    // The network has a group that is spared, and loses what refers to it.
    const { ports } = recorded['project-vlan']!;
    t.ok(ports.length > 0);
    const where = [['type', '==', 'external']];
    await cloud.nb.transact({
      op: 'update',
      table: 'Logical_Switch_Port',
      where,
      row: { ha_chassis_group: ['set', []] },
    });
    await waitFor(
      'the references',
      async () => (await probe.groups())['project-vlan']?.ports.length === ports.length,
    );
    await logged('changed an HA chassis group');
    await process.stop();
    t.strictSame(await probe.groups(), recorded);
  },
);

await t.test('with a journal it shows each change first, and an undo restores every group', async (t) => {
  const journal = sandbox.path('server.jsonl');
  await configure(['events'], { 'ovnkeeper.heal_journal': journal });
  const { process } = await serve('changed an HA chassis group');
  await process.stop();
  const lines = process.stderr.split('\n').filter((line) => line.includes(' an HA chassis group'));
  const half = lines.length / 2;
  t.ok(lines.slice(0, half).every((line) => line.includes('about to change')));
  const fields = (some: string[]) => some.map((line) => line.replace(/.* an HA chassis group/, '')).sort();
  t.strictSame(fields(lines.slice(0, half)), fields(lines.slice(half)));
  t.not((await probe.groups())['project-vlan']?.hosts[0], recorded['project-vlan']?.hosts[0]);

  t.match(await sync('undo', journal), { status: 0 });
  t.strictSame(await probe.groups(), recorded);
});

await t.test('a lost chassis is replaced unasked, before the start or after it', async (t) => {
  await configure(['events']);
  const isOut = async (host: string) =>
    Object.values(await probe.groups()).every(({ hosts }) => !hosts.includes(host));
  const before = await probe.groups();
  t.notOk(await isOut('gateway3'));
  await probe.removeChassis('gateway3');
  const { process } = await serve('changed an HA chassis group');
  await waitFor('every group to lose it', () => isOut('gateway3'));
  t.strictSame((await probe.groups())['project-vlan'], before['project-vlan']);

  await probe.removeChassis('gateway4');
  await waitFor('the network to follow its router', async () => {
    const groups = await probe.groups();
    return (await isOut('gateway4')) && groups['project-vlan']?.hosts.join() === groups.main?.hosts.join();
  });
  await process.stop();
});
