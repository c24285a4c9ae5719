// Follows docs/recovery.md with real northd, a running server, three real chassis and a machine that pings beyond its router.
import { copyFile } from 'node:fs/promises';
import {
  BEYOND,
  bin,
  buildProviderNetwork,
  GatewayProbe,
  isolate,
  moreRoutersSql,
  output,
  run,
  Sandbox,
  startCloud,
  startNorthd,
  startOvnCentral,
  startServer,
  StubNova,
  TestChassis,
  TestVm,
  waitFor,
} from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';

const PATIENCE_MS = 180_000;
const PING_INTERVAL_S = 0.05;

await t.test('recovery', { skip: isolate() }, async (t) => {
  const sandbox = Sandbox.for(t);
  const [ovn, nova] = await Promise.all([startOvnCentral(sandbox), StubNova.start(sandbox)]);
  const { nb, sb } = ovn;
  const cloud = await startCloud(sandbox, 'basic', {
    ...nova.overrides,
    'ovn.ovn_nb_connection': nb.remote,
    'ovn.ovn_sb_connection': sb.remote,
    'ovn.ovsdb_retry_max_interval': 1,
    'ovnkeeper.grace_period': 0,
    'ovnkeeper.python_head_start': 0,
    'DEFAULT.agent_down_time': 600,
  });
  const { sql } = cloud;
  const probe = new GatewayProbe(ovn);
  const sync = (...args: string[]) =>
    run(process.execPath, [bin('ovnkeeper-sync'), ...cloud.configArgs, ...args]);
  async function repair(...args: string[]) {
    const { status, stdout, stderr } = await sync('--ovn-neutron_sync_mode', 'repair', ...args);
    if (status !== 0) throw new Error(stdout + stderr);
  }

  const start = (name: string, more = {}) =>
    TestChassis.start(sandbox, { name, sb, ownNamespace: true, ...more });
  const asGateway = { physnets: ['physnet1'], externalIds: { 'ovn-cms-options': 'enable-chassis-as-gw' } };
  const [compute, ...gateways] = await Promise.all([
    start('compute2'),
    start('gw1', asGateway),
    start('gw2', asGateway),
  ]);
  await buildProviderNetwork(gateways);
  // As systemd would: OVN 23.03's ovn-controller can end when SB is emptied.
  const supervisor = setInterval(() => {
    for (const chassis of [compute, ...gateways].filter(({ controller }) => !controller?.running)) {
      t.comment(
        `ovn-controller of ${chassis.name} ended: ${chassis.controller?.stderr.trim().split('\n').at(-1)}`,
      );
      chassis.startController();
    }
  }, 200);
  sandbox.defer(() => clearInterval(supervisor));
  await sql.query(moreRoutersSql(3));
  await repair();
  const [port] = await sql.query<{ id: string; mac: string }>(
    "SELECT id, mac_address AS mac FROM ports WHERE name = 'vm2'",
  );
  const { id = '', mac = '' } = port ?? {};
  await ovn.nbctl('--wait=sb', 'sync');
  // As in a cloud with a past, the keys are not those that northd would choose today.
  await sb.transact({
    op: 'mutate',
    table: 'Datapath_Binding',
    where: [],
    mutations: [['tunnel_key', '+=', 100]],
  });
  // This backup has the machine's port down.
  const backup = sandbox.path('nb-backup.db');
  await copyFile(nb.file, backup);

  const server = await startServer(sandbox, cloud, ['--role', 'events']);
  const statusOf = async (name: string) =>
    (await sql.query('SELECT status FROM ports WHERE name = ?', [name]))[0]?.status;
  await waitFor('the port to be DOWN', async () => (await statusOf('vm2')) === 'DOWN');
  const vm = await TestVm.plug(compute, {
    port: id,
    mac,
    addresses: ['10.0.0.25/24'],
    routes: ['default via 10.0.0.1'],
  });
  const ping = sandbox.spawn(
    ...vm.namespace.command('ping', ['-n', '-i', String(PING_INTERVAL_S), '-c', '18000', BEYOND]),
  );
  const answered = () =>
    [...ping.stdout.matchAll(/bytes from .* icmp_seq=(\d+)/g)].map(([, number]) => Number(number));

  async function calm() {
    await waitFor(
      'the ports to be up',
      async () => (await nb.rows('Logical_Switch_Port', { name: id }))[0]?.up,
      PATIENCE_MS,
    );
    await waitFor('the chassis', async () => (await sb.rows('Chassis_Private')).length === 3, PATIENCE_MS);
    await ovn.nbctl('--wait=hv', 'sync');
    const before = answered().length;
    await waitFor('answers', () => answered().length >= before + 10, PATIENCE_MS);
    await server.ready();
    await waitFor('the server to be idle', async () =>
      [...(await server.metrics())].every(
        ([name, value]) => !/^ovnkeeper_(queue_depth|nova_backlog_events)/.test(name) || value === 0,
      ),
    );
  }
  await calm();
  await waitFor('the plug', () =>
    nova.events.some(({ tag, name }) => tag === id && name === 'network-vif-plugged'),
  );

  async function tunnelKeys() {
    const datapaths = new Map((await sb.rows('Datapath_Binding')).map((row) => [row._uuid, row.tunnel_key]));
    const bindings = await sb.rows('Port_Binding');
    return new Map(
      bindings.map((row) => [row.logical_port, `${datapaths.get(row.datapath)}/${row.tunnel_key}`]),
    );
  }
  const primaries = async () =>
    Object.entries(await probe.groups())
      .map(([name, { hosts, ids }]) => `${ids['neutron:network_id'] ?? name} ${hosts[0]}`)
      .sort();
  const mappings = () => sql.query('SELECT * FROM segmenthostmappings ORDER BY 1, 2');

  /** Runs the steps, checks what must hold after any recovery, and says what it cost. */
  async function recover(t: Test, steps: () => Promise<unknown>) {
    const [keys, placed, mapped] = [await tunnelKeys(), await primaries(), await mappings()];
    const [pings, told, logged] = [answered().length, nova.events.length, server.process.stderr.length];
    await steps();
    await calm();
    t.same(
      nova.events.slice(told).filter(({ name }) => name !== 'network-vif-plugged'),
      [],
      'Nova hears of no unplugging',
    );
    t.notMatch(server.process.stderr.slice(logged), /to["=:]+DOWN/, 'no port goes DOWN');
    t.equal(await statusOf('vm2'), 'ACTIVE');
    t.same(await mappings(), mapped);
    t.match(await sync('--summary', '--format', 'json'), { stdout: /"differences": ?0/ });

    const after = await tunnelKeys();
    const changed = [...keys].filter(([name, key]) => after.get(name) !== key).length;
    const numbers = new Set(answered().slice(pings - 1));
    const lost = Math.max(...numbers) - Math.min(...numbers) + 1 - numbers.size;
    t.comment(
      `tunnel keys changed: ${changed} of ${keys.size}; pings lost: ${lost}, ${PING_INTERVAL_S} s apart`,
    );
    return {
      changed,
      moved: (await primaries()).filter((each) => !placed.includes(each)),
      told: nova.events.slice(told),
    };
  }
  async function withoutNorthd(steps: () => Promise<unknown>) {
    await ovn.northd.stop();
    await steps();
    ovn.northd = startNorthd(sandbox, ovn);
  }
  t.match(server.process.stderr, /to["=:]+DOWN/, 'the log shows a port that goes DOWN');

  await t.test('NB is an old copy', async (t) => {
    const acls = (await nb.rows('ACL')).length;
    await sql.query(`DELETE standardattributes FROM standardattributes JOIN securitygrouprules ON standard_attr_id = standardattributes.id
      WHERE ethertype = 'IPv6' AND direction = 'egress'`);
    await repair();
    const left = (await nb.rows('ACL')).length;
    t.ok(left < acls);
    const cost = await recover(t, () =>
      withoutNorthd(async () => {
        await nb.replace({ file: backup });
        await repair();
      }),
    );
    t.has(cost, { changed: 0 });
    t.same(cost.moved, []);
    t.equal((await nb.rows('ACL')).length, left, 'no revoked rule is back');
  });

  await t.test('NB is lost', async (t) => {
    const cost = await recover(t, () =>
      withoutNorthd(async () => {
        await nb.wipe();
        await ovn.nbctl('init');
        await repair();
      }),
    );
    t.same(cost, { changed: 0, moved: [], told: [] });
  });

  await t.test('NB is lost, and northd has seen it', async (t) => {
    await recover(t, async () => {
      await nb.wipe();
      await waitFor('northd to empty SB', async () => (await sb.rows('Port_Binding')).length === 0);
      await withoutNorthd(() => repair());
    });
  });

  await t.test('SB is lost', async (t) => {
    const { moved } = await recover(t, () => sb.wipe());
    t.same(moved, []);
  });

  await t.test('SQL is an old copy', async (t) => {
    const dump = await output('mariadb-dump', [
      '--no-defaults',
      '-uroot',
      '-S',
      sql.socket,
      'neutron',
      'networks',
      'standardattributes',
      'ovn_revision_numbers',
    ]);
    await sql.query(`UPDATE networks JOIN standardattributes ON standard_attr_id = standardattributes.id
      SET name = 'newer', revision_number = revision_number + 1 WHERE name = 'private'`);
    await repair();
    const names = async () =>
      (await nb.rows('Logical_Switch')).map((row) => String(row.external_ids['neutron:network_name'])).sort();
    const cost = await recover(t, async () => {
      await sql.load(dump);
      await sync('--ovn-neutron_sync_mode', 'repair');
      t.same(await names(), ['newer', 'public'], 'a plain repair leaves what is newer');
      await repair('--force', '--allow-mass-deletion', '--journal', sandbox.path('journal'));
    });
    t.same([await names(), cost], [['private', 'public'], { changed: 0, moved: [], told: [] }]);
  });
  // The sandbox ends restarted controllers before it gets to the supervisor.
  clearInterval(supervisor);
});
