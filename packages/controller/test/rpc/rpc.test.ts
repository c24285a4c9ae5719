import { defaultSettings } from '@ovnkeeper/neutron';
import { RpcTransport, type Endpoint } from '@ovnkeeper/oslo-messaging';
import {
  RabbitMq,
  Sandbox,
  sriovAgentState,
  startCloud,
  StubNova,
  StubPlacement,
  waitFor,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { rpcControllers } from '../../src/roles/rpc/index.js';
import { startManager } from '../support/manager.js';

t.setTimeout(600_000);
const sandbox = Sandbox.for(t);
const [rabbit, cloud, nova, placement] = await Promise.all([
  RabbitMq.start(sandbox),
  startCloud(sandbox, 'full'),
  StubNova.start(sandbox),
  StubPlacement.start(sandbox),
]);
const { sql } = cloud;
await cloud.configure({
  ...nova.overrides,
  ...placement.overrides,
  'DEFAULT.transport_url': rabbit.url,
  'DEFAULT.rpc_workers': 1,
  'DEFAULT.agent_down_time': 3600,
  'DEFAULT.send_events_interval': 1,
  'ml2.mechanism_drivers': 'ovn,sriovnicswitch',
});
const server = await startManager(sandbox, cloud, rpcControllers);
const notReady = () => server.manager.checks().rpc;
await waitFor('the queues to be consumed', () => notReady() === undefined);

const transport = new RpcTransport({ url: rabbit.url, exchange: 'neutron' });
const stop = new AbortController();
const connected = transport.run(stop.signal);
sandbox.defer(() => (stop.abort(), connected));
const reports = transport.client({ topic: 'q-reports-plugin', version: '1.4' });
const plugin = transport.client({ topic: 'q-plugin', version: '1.9' });

const reportOf = (state: object, time = new Date()) => ({
  agent_state: { agent_state: state },
  time: time.toISOString().replace('Z', '000'),
});
const report = (state: object) => reports.call('report_state', reportOf(state));
const running = (host: string, devices = 0) => sriovAgentState(host, { starting: false, devices });
const agent = async (host: string) => (await sql.query('SELECT * FROM agents WHERE host = ?', [host]))[0];
const failure = (call: Promise<unknown>) => call.catch((error: unknown) => error);

/** Collects the arguments of a method that is fanned out on a topic. */
async function overhear(topic: string, method: string) {
  const heard: Record<string, unknown>[] = [];
  const endpoints: Endpoint[] = [{ methods: { [method]: (args) => heard.push(args) } }];
  const listener = transport.server({ topic, server: 'listener', endpoints });
  void listener.run();
  await waitFor(`a listener on ${topic}`, () => listener.problem === undefined);
  return heard;
}

async function portNamed(name: string) {
  const [port] = await sql.query<{
    id: string;
    mac: string;
    status: string;
    revision: number;
    vif_type: string;
  }>(
    `SELECT p.id, mac_address AS mac, p.status, revision_number AS revision, vif_type FROM ports p
     JOIN standardattributes s ON s.id = standard_attr_id JOIN ml2_port_bindings ON port_id = p.id WHERE name = ?`,
    [name],
  );
  return port!;
}

await t.test('the role is off without a broker, and a bad URL stops the start', async (t) => {
  const count = (DEFAULT: object) => rpcControllers(defaultSettings({ DEFAULT })).length;
  t.equal(count({}), 0);
  t.equal(count({ transport_url: 'fake://' }), 0);
  t.equal(count({ transport_url: rabbit.url, rpc_workers: 0 }), 0);
  t.ok(count({ transport_url: rabbit.url }) > 0);
  t.throws(() => count({ transport_url: 'kafka://127.0.0.1/' }), { name: 'ConfigError', message: /kafka/ });
});

await t.test('an agent is new, alive, then revived, and other servers learn its versions', async (t) => {
  const versions = await overhear('q-server-resource-versions', 'report_agent_resource_versions');
  t.equal(await report(sriovAgentState('compute1')), 'new');
  t.equal(await report(running('compute1', 2)), 'alive');
  t.match(await agent('compute1'), {
    admin_state_up: 1,
    configurations:
      /^{"device_mappings": {"physnet1": \["ens1"\]}, "devices": 2, .*"allocation_ratio": 1\.0,/,
    resource_versions: '{"Port": "1.11", "QosPolicy": "1.10"}',
  });

  await sql.query('UPDATE agents SET heartbeat_timestamp = "2020-01-01", started_at = "2020-01-01"');
  t.match(await reports.call('get_agents', { is_active: false }), [
    { host: 'compute1', admin_state_up: true },
  ]);
  t.equal(await report(running('COMPUTE1', 2)), 'revived');
  t.strictSame(await reports.call('get_agents', { is_active: false }), []);
  t.strictSame((await agent('compute1'))?.started_at, new Date('2020-01-01T00:00Z'));
  await waitFor('two announcements', () => versions.length === 2);
  t.match(versions[1], { agent_type: 'NIC Switch agent', version_map: { QosPolicy: '1.10' } });
});

await t.test(
  'a report maps segments, and its bandwidth reaches Placement once that has the host',
  async (t) => {
    await report(sriovAgentState('sriov1'));
    const physnets = `SELECT DISTINCT physical_network FROM segmenthostmappings
    JOIN networksegments ON id = segment_id WHERE host = 'sriov1'`;
    await waitFor('the first try', async () => (await agent('sriov1'))?.resources_synced === 0);
    await server.idle();
    t.same(await sql.query(physnets), [{ physical_network: 'physnet1' }]);

    placement.add('sriov1');
    await report(running('sriov1'));
    await waitFor('the second try', async () => (await agent('sriov1'))?.resources_synced === 1);
    t.match(placement.named('sriov1:NIC Switch agent:ens1')?.inventories, {
      NET_BW_EGR_KILOBIT_PER_SEC: { total: 10_000_000 },
    });

    const requests = placement.requests.length;
    await report(running('sriov1'));
    await server.idle();
    t.equal(placement.requests.length, requests, 'a heartbeat leaves Placement alone');
  },
);

await t.test('a host that another server recorded, but did not live to map, is mapped', async (t) => {
  await sql.query(
    `INSERT INTO agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, resources_synced, configurations)
     VALUES ('orphan', 'NIC Switch agent', '', '', 'sriov2', NOW(), NOW(), NOW(), 1, '')`,
  );
  t.equal(await report(running('sriov2')), 'alive');
  await server.idle();
  t.ok((await sql.query("SELECT 1 FROM segmenthostmappings WHERE host = 'sriov2'")).length > 0);
});

await t.test('a bad or stale report is refused, and harms no other in its batch', async (t) => {
  const node = (host: string, configurations = {}) => ({
    ...running(host),
    agent_type: 'Baremetal Node',
    configurations,
  });
  const states = [
    node('n1'),
    node('huge', { text: 'x'.repeat(5000) }),
    node('🐎'),
    node("n2'; --"),
    node('n1'),
  ];
  for (const state of states) await reports.cast('report_state', reportOf(state));
  t.equal(await report(node('n3')), 'new');
  t.equal(await reports.call('report_state', reportOf(node('stale'), new Date(0))), null);
  t.match(await failure(report({ host: 'nameless' })), { type: 'ValueError', message: /agent_type/ });
  t.match(await failure(reports.call('report_state', { ...reportOf(node('n4')), time: 'noon' })), {
    message: /time/,
  });

  const hosts = async () =>
    ((await reports.call('get_agents', { agent_type: 'Baremetal Node' })) as { host: string }[]).map(
      ({ host }) => host,
    );
  t.strictSame((await hosts()).sort(), ['n1', "n2'; --", 'n3']);
  await reports.call('delete_agent', { agent_type: 'Baremetal Node', host: 'n3' });
  t.strictSame((await hosts()).sort(), ['n1', "n2'; --"]);
});

await t.test('a device is bound, described, and goes up and down, and Nova is told', async (t) => {
  const { id, mac, revision } = await portNamed('sriov');
  await sql.query(
    `UPDATE ports SET device_owner = 'compute:nova', device_id = UUID() WHERE id = ?;
     UPDATE ml2_port_bindings SET host = 'sriov1', vif_type = 'binding_failed', profile = '{"pci_slot": "0:1"}'
     WHERE port_id = ?`,
    [id, id],
  );
  const device = [mac.toUpperCase(), '0:1'];
  const status = async () => (await portNamed('sriov')).status;
  const told = () =>
    nova.events.filter(({ tag }) => tag === id).map(({ name }) => name.replace('network-vif-', ''));

  await sql.query(
    `CREATE TRIGGER refuse BEFORE INSERT ON ml2_port_bindings FOR EACH ROW SIGNAL SQLSTATE '45000'`,
  );
  await failure(plugin.call('get_devices_details_list', { devices: [device], host: 'sriov1' }));
  await sql.query('DROP TRIGGER refuse');
  t.match(await portNamed('sriov'), { vif_type: 'binding_failed', revision }, 'no binding, no revision');

  const devices = [device, [mac, '0:2'], '%', '', 'tap'];
  const [details, ...unknown] = (await plugin.call('get_devices_details_list', {
    devices,
    host: 'sriov1',
  })) as object[];
  t.match(details, { port_id: id, network_type: 'vlan', segmentation_id: 110, profile: { pci_slot: '0:1' } });
  t.strictSame(unknown, [{ device: mac }, { device: '%' }, { device: '' }, { device: 'tap' }]);
  t.match(await portNamed('sriov'), { status: 'BUILD', vif_type: 'hw_veb', revision: revision + 3 });

  t.strictSame(
    await plugin.call('update_device_list', { devices_up: [device], devices_down: [], host: 'sriov1' }),
    {
      devices_up: [device],
      failed_devices_up: [],
      devices_down: [],
      failed_devices_down: [],
    },
  );
  t.equal(await status(), 'ACTIVE');
  await waitFor('the plug', () => told().length === 1);

  // The other end of a migration changes nothing, but Nova hears of its plug.
  const elsewhere = { device, host: 'compute1' };
  t.strictSame(await plugin.call('get_device_details', elsewhere), {
    device: device[0],
    no_active_binding: true,
  });
  await plugin.call('update_device_down', elsewhere);
  await plugin.call('update_device_up', elsewhere);
  t.equal(await status(), 'ACTIVE');
  await waitFor('the second plug', () => told().length === 2);

  const interfaceName = `tap${id.slice(0, 11)}`;
  t.strictSame(await plugin.call('update_device_down', { device: interfaceName, host: 'sriov1' }), {
    device: interfaceName,
    exists: true,
  });
  t.equal(await status(), 'DOWN');
  await waitFor('the unplug', () => told().length === 3);
  t.strictSame(told(), ['plugged', 'plugged', 'unplugged']);
});

await t.test('a port on a network that the agent has no card for stays unbound', async (t) => {
  const { id } = await portNamed('macvtap');
  await sql.query('UPDATE ml2_port_bindings SET host = "sriov1" WHERE port_id = ?', [id]);
  t.strictSame(await plugin.call('get_device_details', { device: id, host: 'sriov1' }), { device: id });
  t.match(await portNamed('macvtap'), { status: 'DOWN', vif_type: 'unbound' });
});

await t.test('a port that this server moves is announced, and a change of status is not', async (t) => {
  const updates = await overhear('q-agent-notifier-port-update', 'port_update');
  const [moved, downed] = [await portNamed('switchdev'), await portNamed('on-vlan')];
  await server.context.ports.edit([downed.id], () => ({ status: 'DOWN' }));
  await server.context.ports.edit(
    [moved.id],
    ({ binding }) => binding && { binding: { ...binding, host: 'compute2' } },
  );
  await waitFor('the announcement', () => updates.length > 0);
  t.equal(updates.length, 1);
  t.match(updates[0], {
    segmentation_id: 110,
    port: { id: moved.id, mac_address: moved.mac, 'binding:profile': { pci_slot: '0000:03:00.2' } },
  });
});

await t.test('a QoS policy is pulled in the version that the agent reads', async (t) => {
  const [policy] = await sql.query<{ id: string }>(
    'SELECT id FROM qos_policies WHERE name = "limit-and-dscp"',
  );
  await sql.query('INSERT INTO qos_packet_rate_limit_rules VALUES (UUID(), ?, 5, 0, "egress")', [policy?.id]);
  const pull = (more: object) =>
    plugin.call('pull', { resource_type: 'QosPolicy', resource_id: policy?.id, ...more }, { version: '1.1' });
  const namesIn = async (version: string) => [
    ...new Set(JSON.stringify(await pull({ version })).match(/Qos\w+/g)),
  ];
  t.strictSame(await namesIn('1.8'), ['QosPolicy', 'QosBandwidthLimitRule', 'QosDscpMarkingRule']);
  t.equal((await namesIn('1.10')).at(-1), 'QosPacketRateLimitRule');
  t.equal(await pull({ version: '1.10', resource_id: 'gone' }), null);
  t.match(await failure(pull({ version: '2.0' })), { type: 'InvalidTargetVersion' });
  t.match(await failure(pull({ version: '1.0', resource_type: 'Trunk' })), { type: 'CallbackNotFound' });
});

await t.test('stays off the queues of an agent that it cannot serve, and says why', async (t) => {
  const consuming = () =>
    ['q-reports-plugin', 'q-plugin'].map((topic) => server.metric('ovnkeeper_rpc_consuming', { topic }));
  await report({ ...running('net1'), agent_type: 'DHCP agent' });
  t.match(
    await waitFor('the retreat', notReady),
    /not on q-reports-plugin: .*"DHCP agent" on net1.*not on q-plugin/,
  );
  t.match(server.logs.find(({ message }) => message.includes('staying off'))?.fields, {
    reason: /DHCP agent/,
  });
  t.match(await failure(plugin.call('has_alive_neutron_server', {}, { version: '1.4', timeoutMs: 300 })), {
    name: 'RpcTimeoutError',
  });

  await sql.query('UPDATE agents SET agent_type = "Metering agent" WHERE host = "net1"');
  await waitFor('q-plugin to be served', () => consuming()[1]);
  t.strictSame(consuming(), [0, 1]);
  await sql.query('DELETE FROM agents WHERE host = "net1"');
  await waitFor('the return', () => notReady() === undefined);
  t.equal(await report(running('sriov1')), 'alive');
});

await t.test('says so while SQL is away, and recovers', async (t) => {
  await sql.process?.stop();
  t.equal(await reports.call('has_alive_neutron_server'), false);
  t.match(await failure(report(running('sriov1'))), { type: 'RuntimeError' });
  t.match(await plugin.call('update_device_list', { devices_up: ['abc'], host: 'sriov1' }), {
    failed_devices_up: ['abc'],
  });
  await sql.resume();
  t.equal(await waitFor('a report to be taken', () => report(running('sriov1'))), 'alive');
});

await t.test('is not ready while the broker is away', async (t) => {
  await rabbit.process?.stop('SIGKILL');
  t.match(await waitFor('the loss to show', () => notReady()?.match(/RabbitMQ at .*/)?.[0]), /127\.0\.0\.1/);
  await t.resolves(server.stop(), 'and still stops');
});
