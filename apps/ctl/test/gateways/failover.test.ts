// Three real chassis with BFD, a machine, and a host beyond its router, all in namespaces without an uplink.
import {
  BEYOND,
  bin,
  buildProviderNetwork,
  GatewayProbe,
  isolate,
  moreRoutersSql,
  output,
  Sandbox,
  startCloud,
  startOvnCentral,
  startServer,
  TestChassis,
  TestVm,
  waitFor,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = isolate();
const PATIENCE_MS = 180_000;

await t.test(
  "a machine's ping survives a drain, a rebalance and the loss of its gateway",
  { skip },
  async (t) => {
    const sandbox = Sandbox.for(t);
    const ovn = await startOvnCentral(sandbox);
    const cloud = await startCloud(sandbox, 'basic', {
      'ovn.ovn_nb_connection': ovn.nb.remote,
      'ovn.ovn_sb_connection': ovn.sb.remote,
      'ovnkeeper.grace_period': 0,
    });
    const probe = new GatewayProbe(ovn);
    const command = (name: string, ...args: string[]) =>
      output(process.execPath, [bin(name), ...cloud.configArgs, ...args]);
    const change = (...args: string[]) =>
      command('ovnkeeper', 'gateways', ...args, '--yes', '--timeout', '180');

    const start = (name: string, more = {}) =>
      TestChassis.start(sandbox, { name, sb: ovn.sb, ownNamespace: true, ...more });
    const asGateway = { physnets: ['physnet1'], externalIds: { 'ovn-cms-options': 'enable-chassis-as-gw' } };
    const [compute, first, second] = await Promise.all([
      start('compute2'),
      start('gw1', asGateway),
      start('gw2', asGateway),
    ]);
    await buildProviderNetwork([first, second]);
    // With a second router there is something to balance.
    await cloud.sql.query(moreRoutersSql(1));
    await command('ovnkeeper-sync', '--ovn-neutron_sync_mode', 'repair');
    await startServer(sandbox, cloud, ['--role', 'events']);

    const [port] = await cloud.sql.query<{ id: string; mac: string }>(
      "SELECT id, mac_address AS mac FROM ports WHERE name = 'vm2'",
    );
    const vm = await TestVm.plug(compute, {
      port: port?.id ?? '',
      mac: port?.mac ?? '',
      addresses: ['10.0.0.25/24'],
      routes: ['default via 10.0.0.1'],
    });
    const ping = sandbox.spawn(...vm.namespace.command('ping', ['-n', '-i', '0.1', '-c', '9000', BEYOND]));
    const answered = () =>
      [...ping.stdout.matchAll(/bytes from .* icmp_seq=(\d+)/g)].map(([, number]) => Number(number));

    /** Waits until the one running ping is answered through this host, and Neutron's port says so too. */
    async function expectOn(host: string, step: string, since = 0) {
      const gatewayPort = () =>
        cloud.sql.query(
          `SELECT host, ports.status FROM routers JOIN ports ON ports.id = gw_port_id
         JOIN ml2_port_bindings ON port_id = gw_port_id WHERE routers.name = 'router'`,
        );
      await waitFor(
        `the port to be on ${host} ${step}`,
        async () => (await gatewayPort())[0]?.host === host,
        PATIENCE_MS,
      );
      const before = answered().length;
      await waitFor(`answers ${step}`, () => answered().length >= before + 10, PATIENCE_MS);
      await waitFor(
        `the port to settle on ${host}`,
        async () => (await gatewayPort())[0]?.host === host,
        PATIENCE_MS,
      );
      t.same(await gatewayPort(), [{ host, status: 'ACTIVE' }], step);
      const numbers = new Set(answered().slice(Math.max(since - 1, 0)));
      if (since > 0)
        t.comment(`pings lost ${step}: ${Math.max(...numbers) - Math.min(...numbers) + 1 - numbers.size}`);
      return answered().length;
    }

    t.same((await probe.group('router')).hosts, ['gw2', 'gw1']);
    let seen = await expectOn('gw2', 'at first');

    await change('drain', 'gw2');
    t.same((await probe.group('router')).hosts, ['gw1']);
    seen = await expectOn('gw1', 'after the drain', seen);

    await change('undrain', 'gw2');
    for (const chassis of [compute, first]) {
      await chassis.vsctl('wait-until', 'Interface', 'ovn-gw2-0', 'bfd_status:forwarding=true');
    }
    await change('rebalance');
    t.same((await probe.group('router')).hosts, ['gw2', 'gw1']);
    seen = await expectOn('gw2', 'after the rebalance', seen);

    await Promise.all([second.controller?.stop('SIGKILL'), second.vswitchd?.stop('SIGKILL')]);
    seen = await expectOn('gw1', 'after the crash', seen);
    t.same((await probe.group('router')).hosts, ['gw2', 'gw1'], 'OVN fails over by itself');

    await probe.removeChassis('gw2');
    await waitFor('the rescheduling', async () => (await probe.group('router')).hosts.join() === 'gw1');
    await expectOn('gw1', 'after its chassis is deleted', seen);
  },
);
