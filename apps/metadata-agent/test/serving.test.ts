import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import {
  freePort,
  isolate,
  METADATA_URLS,
  MetadataNova,
  MetadataRig,
  Sandbox,
  TestVm,
  waitFor,
  type RigNetwork,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = isolate();

async function innerLink({ namespace, tap }: RigNetwork) {
  const json = await namespace.output('ip', '-json', 'address', 'show', 'dev', tap.replace(/0$/, '1'));
  const [{ address, mtu, addr_info }] = JSON.parse(json);
  return { mac: address, mtu, cidrs: addr_info.map((each) => `${each.local}/${each.prefixlen}`).sort() };
}

await t.test('the agent on a real chassis', { skip }, async (t) => {
  const sandbox = Sandbox.for(t);
  const rig = await MetadataRig.start(sandbox);
  const { central, chassis, host, nova } = rig;
  const listen = await freePort();
  const agent = await host.startAgent({ 'ovnkeeper.listen': listen, 'DEFAULT.debug': true });
  const metrics = async () => (await fetch(`http://127.0.0.1:${listen}/metrics`)).text();
  const isGone = async (network: RigNetwork) => Object.keys(await rig.partsOf(network)).length === 0;
  const setPort = (id: string, ...values: string[]) =>
    central.nbctl('set', 'Logical_Switch_Port', id, ...values);

  const red = await rig.addNetwork(['192.0.2.2/24', '203.0.113.2/24', '2001:db8::2/64']);
  const blue = await rig.addNetwork(['192.0.2.2/24', '2001:db8::2/64']);
  const onRed = await rig.boot(red, ['192.0.2.5/24', '2001:db8::5/64']);
  const onBlue = await rig.boot(blue, ['192.0.2.5/24', '2001:db8::5/64']);

  await t.test('two instances with the same addresses each get their own metadata', async (t) => {
    for (const instance of [onRed, onBlue]) {
      t.equal(await instance.served(4), instance.id, 'over IPv4');
      t.equal(await instance.served(6), instance.id, 'over IPv6');
    }
    t.strictSame(await innerLink(red), {
      mac: red.metadataPort.mac,
      mtu: 1442,
      cidrs: ['169.254.169.254/32', '192.0.2.2/24', 'fe80::a9fe:a9fe/128', 'fe80::f816:3eff:fe00:1/64'],
    });
  });

  await t.test("a guest's own identity headers change nothing", async (t) => {
    const headers = [
      `X-OVN-Network-ID: ${blue.id}`,
      `x-ovn-network-id: ${blue.id}`,
      'X-Forwarded-For: 192.0.2.6',
      `X-Instance-ID: ${onBlue.id}`,
      'Connection: X-Forwarded-For, X-OVN-Network-ID',
    ];
    const answer = await onRed.vm.fetch(METADATA_URLS[4], ...headers.flatMap((header) => ['-H', header]));
    t.strictSame(answer, { status: 200, body: onRed.id });

    const url = METADATA_URLS[4];
    const again = await onRed.vm.fetch(url, '-H', headers[0]!, url);
    t.strictSame(again, { status: 200, body: `${onRed.id}200${onRed.id}` }, 'nor in a later request');
    const http2 = await onRed.vm.fetch(url, '--http2-prior-knowledge', '-H', headers[0]!);
    t.strictSame(http2, { status: 200, body: onRed.id }, 'nor over HTTP/2, which haproxy speaks');
  });

  await t.test('large bodies pass in both directions', async (t) => {
    nova.intercept = (request, response) => void request.pipe(response);
    t.teardown(() => void (nova.intercept = undefined));
    const body = 'user-data\n'.repeat(10_000);
    writeFileSync(sandbox.path('body'), body);
    for (const url of Object.values(METADATA_URLS)) {
      const answer = await onRed.vm.fetch(url, '--data-binary', `@${sandbox.path('body')}`);
      t.ok(answer.body === body, url);
    }
    writeFileSync(sandbox.path('body'), body.repeat(2));
    t.match(await onRed.vm.fetch(METADATA_URLS[4], '--data-binary', `@${sandbox.path('body')}`), {
      status: 413,
    });
  });

  await t.test('holds only the ports of this chassis, and their metadata ports', async (t) => {
    const elsewhere = await rig.addNetwork(['192.0.2.2/24']);
    await rig.addPort(elsewhere.id, ['192.0.2.9/24'], { device_id: 'remote' });
    // The stale port of a deleted instance, with the address of a live one.
    const stale = await rig.addPort(red.id, ['192.0.2.5/24'], { device_id: 'deleted' });
    // OVN may answer ARP with its MAC, which would cut the live one off later on.
    t.teardown(() => central.nbctl('lsp-del', stale.id));
    await central.nbctl('--wait=hv', 'sync');
    t.equal(await onRed.served(), onRed.id, 'an unbound port with the same address is no match');
    t.match(await metrics(), /^ovnkeeper_metadata_port_bindings 4$/m);
    t.ok(await isGone(elsewhere));
  });

  await t.test('reports its health, and keeps the secret out of its log', async (t) => {
    t.equal((await fetch(`http://127.0.0.1:${listen}/readyz`)).status, 200);
    const text = await metrics();
    t.match(text, /^ovnkeeper_metadata_networks\{state="serving"\} 2$/m);
    t.match(text, /^ovnkeeper_metadata_requests_total\{status="413"\} 1$/m);
    t.notMatch(agent.stderr, MetadataNova.secret);
    t.equal(statSync(host.socket).mode & 0o777, 0o644);
    t.match(await chassis.namespace.output('ss', '-xlH', 'src', host.socket), /LISTEN +0 +4096 /);
  });

  await t.test('unplugging the last instance of a network removes everything', async (t) => {
    const haproxy = host.haproxyPid(blue.id);
    await onBlue.vm.unplug();
    await waitFor('the network to go', () => isGone(blue));
    await waitFor('haproxy to be gone', () => !existsSync(`/proc/${haproxy}`));
    t.match(await metrics(), /^ovnkeeper_metadata_port_bindings 2$/m);
    t.equal(await onRed.served(), onRed.id, 'the other network is still served');
  });

  await t.test('an IPv6-only instance keeps its network served, on a bracketed listener', async (t) => {
    const dual = await rig.boot(blue, ['192.0.2.7/24']);
    t.equal(await dual.served(), dual.id);
    t.strictSame((await innerLink(blue)).cidrs, ['169.254.169.254/32', '192.0.2.2/24']);
    const ipv6Only = await rig.boot(blue, ['2001:db8::8/64']);
    t.equal(await ipv6Only.served(6), ipv6Only.id, 'haproxy was restarted for IPv6');

    const before = await rig.partsOf(blue);
    await dual.vm.unplug();
    await waitFor(
      'the IPv4 subnet to go',
      async () => !(await innerLink(blue)).cidrs.includes('192.0.2.2/24'),
    );
    t.equal(await ipv6Only.served(6), ipv6Only.id);
    t.strictSame(await rig.partsOf(blue), before);
    t.match(readFileSync(host.configFile(blue.id), 'utf8'), 'bind [fe80::a9fe:a9fe]:80');
    await ipv6Only.vm.unplug();
    await waitFor('the network to go', () => isGone(blue));
  });

  await t.test('a live migration is prepared for, and keeps its namespace when it lands', async (t) => {
    await central.sbctl('chassis-add', 'hv2', 'geneve', '198.51.100.200');
    const port = await rig.addPort(blue.id, ['192.0.2.9/24'], { device_id: 'migrant' });
    await setPort(port.id, 'options:requested-chassis="hv2,hv1"');
    await central.sbctl('wait-until', 'Port_Binding', port.id, '--', 'lsp-bind', port.id, 'hv2');
    const routes = ['169.254.169.254/32 via 192.0.2.2'];
    const vm = await TestVm.plug(chassis, { port: port.id, mac: port.mac, addresses: port.cidrs, routes });
    await waitFor('the network to come early', async () => (await rig.partsOf(blue)).ovsPort);
    const [binding] = await central.sb.rows('Port_Binding', { logical_port: port.id });
    t.equal(binding?.additional_chassis.length, 1, 'this chassis is only the additional one');
    const before = await rig.partsOf(blue);

    await setPort(port.id, 'options:requested-chassis=hv1');
    await central.sbctl('wait-until', 'Port_Binding', port.id, `chassis=${binding?.additional_chassis[0]}`);
    t.equal(await waitFor('metadata', async () => (await vm.fetch(METADATA_URLS[4])).body), 'migrant');
    t.strictSame(await rig.partsOf(blue), before);

    await setPort(port.id, 'options:requested-chassis=hv2');
    await waitFor('the network to follow its instance away', () => isGone(blue));
    await vm.unplug();
  });

  await t.test('an external port gets its network served on the chassis that claims it', async (t) => {
    const port = await rig.addPort(blue.id, ['192.0.2.10/24'], { device_id: 'bare-metal' }, 'external');
    await central.nbctl(...'ha-chassis-group-add ext -- ha-chassis-group-add-chassis ext hv1 1'.split(' '));
    await setPort(port.id, `ha_chassis_group=${(await central.nb.rows('HA_Chassis_Group'))[0]?._uuid}`);
    await waitFor('the network to come', async () => (await rig.partsOf(blue)).ovsPort);
    const identity = ['-H', `X-OVN-Network-ID: ${blue.id}`, '-H', 'X-Forwarded-For: 192.0.2.10'];
    t.equal(
      await chassis.namespace.output(
        'curl',
        '-s',
        '--unix-socket',
        host.socket,
        ...identity,
        'http://localhost',
      ),
      'bare-metal',
    );
    await central.nbctl('lsp-del', port.id);
    await waitFor('the network to go', () => isGone(blue));
  });

  await t.test("follows the metadata port's addresses, MAC and MTU", async (t) => {
    const before = await rig.partsOf(red);
    await setPort(
      red.metadataPort.id,
      'addresses="fa:16:3e:aa:00:01 192.0.2.3"',
      'external_ids:"neutron:cidrs"="192.0.2.3/24"',
      'external_ids:"neutron:mtu"=1400',
    );
    await onRed.vm.namespace.ip('route replace 169.254.169.254/32 via 192.0.2.3', 'neighbour flush all');
    t.equal(await onRed.served(4), onRed.id);
    t.equal(await onRed.served(6), onRed.id);
    t.strictSame(await innerLink(red), {
      mac: 'fa:16:3e:aa:00:01',
      mtu: 1400,
      cidrs: ['169.254.169.254/32', '192.0.2.3/24', 'fe80::a9fe:a9fe/128', 'fe80::f816:3eff:feaa:1/64'],
    });
    t.match(await chassis.namespace.output('ip', 'link', 'show', 'dev', red.tap), 'mtu 1400');
    t.strictSame(await rig.partsOf(red), before);
  });

  await t.test(
    'follows a metadata port that is deleted and made again, however it is labelled',
    async (t) => {
      await central.nbctl('lsp-del', red.metadataPort.id);
      await waitFor('the network to go', () => isGone(red));
      t.match(agent.stderr, `network ${red.id} has no metadata port`);
      const labels = { device_owner: 'network:distributed', network_name: 'unusual' };
      await rig.addPort(red.id, ['192.0.2.3/24'], labels, 'localport');
      await onRed.vm.namespace.ip('neighbour flush all');
      t.equal(await onRed.served(), onRed.id);
      t.match(await metrics(), /^ovnkeeper_metadata_port_bindings 2$/m);
    },
  );

  await t.test('a port that only looks like the metadata port gives way to the true one', async (t) => {
    const { mac } = await rig.addMetadataPort(red.id, ['192.0.2.4/24']);
    await waitFor('its MAC', async () => (await innerLink(red)).mac === mac);
    await onRed.vm.namespace.ip('route replace 169.254.169.254/32 via 192.0.2.4', 'neighbour flush all');
    t.equal(await onRed.served(), onRed.id);
  });

  await t.test('moves its ports to a changed integration bridge, once that exists', async (t) => {
    await chassis.controller?.stop('SIGKILL');
    await chassis.vsctl('set', 'Open_vSwitch', '.', 'external_ids:ovn-bridge=br-new');
    await waitFor('a complaint', () => agent.stderr.includes('the integration bridge br-new does not exist'));
    // ovn-controller stays down until the guest has moved too, or it would release the guest's port.
    const datapath = (await chassis.vsctl('get', 'Bridge', 'br-int', 'datapath_type')).trim();
    await chassis.vsctl(
      ...`add-br br-new -- set Bridge br-new fail_mode=secure datapath_type=${datapath}`.split(' '),
    );
    await waitFor(
      'the port to move',
      async () => (await chassis.vsctl('port-to-br', red.tap)) === 'br-new\n',
    );
    const { tap } = onRed.vm;
    await chassis.vsctl(
      'del-port',
      tap,
      '--',
      'add-port',
      'br-new',
      tap,
      '--',
      'set',
      'Interface',
      tap,
      `external_ids:iface-id=${onRed.port.id}`,
      `external_ids:vm-uuid=${onRed.id}`,
    );
    chassis.startController();
    t.equal(await onRed.served(), onRed.id);
    t.equal((await central.sb.rows('Chassis_Private'))[0]?.external_ids['neutron:ovn-bridge'], 'br-new');
  });

  t.match(await agent.stop(), { status: 0 });
  t.notMatch(agent.stderr, /Warning:/);
});
