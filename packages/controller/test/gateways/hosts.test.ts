import { GatewayProbe, Sandbox, startCloud, StubNova, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { gatewayHostController } from '../../src/roles/events/gateways/gateway-host.js';
import { segmentHostController } from '../../src/roles/events/gateways/segment-hosts.js';
import { startManager } from '../support/manager.js';

const sandbox = Sandbox.for(t);
const nova = await StubNova.start(sandbox);
const cloud = await startCloud(sandbox, 'full', {
  'nova.auth_type': 'none',
  'nova.endpoint': nova.url,
  'ovnkeeper.grace_period': 0,
});
const probe = new GatewayProbe(cloud);
const recorded = await cloud.sql.checksums();
const { idle, logs } = await startManager(sandbox, cloud, [gatewayHostController(), segmentHostController()]);
await idle();

const physnetsOf = async (host: string) => {
  const rows = await cloud.sql.query<{ physnet: string }>(
    `SELECT DISTINCT physical_network AS physnet FROM segmenthostmappings
     JOIN networksegments ON id = segment_id WHERE host = ? ORDER BY 1`,
    [host],
  );
  return rows.map(({ physnet }) => physnet);
};

const [routerPort = ''] = (await probe.group('main')).ports;
const gatewayPort = async () => {
  const [row] = await cloud.sql.query(
    `SELECT binding.host, vif_type, vif_details, ports.status, driver, segment_id, revision_number
     FROM ports JOIN ml2_port_bindings binding ON binding.port_id = ports.id
     LEFT JOIN ml2_port_binding_levels level ON level.port_id = ports.id
     JOIN standardattributes ON standardattributes.id = standard_attr_id WHERE ports.id = ?`,
    [routerPort.slice('lrp-'.length)],
  );
  return { ...row, vif_details: JSON.parse(String(row?.vif_details) || '{}') } as Record<string, unknown>;
};

await t.test("upstream's own cloud needs no write", async (t) => {
  const ignored = { ovn_hash_ring: 0 };
  t.same({ ...(await cloud.sql.checksums()), ...ignored }, { ...recorded, ...ignored });
});

await t.test(
  "the gateway port's host follows the chassis that claims it, and stays when none does",
  async (t) => {
    const before = await gatewayPort();
    await probe.claim(`cr-${routerPort}`, 'gateway4');
    await idle();
    const moved = { ...before, host: 'gateway4', revision_number: Number(before.revision_number) + 1 };
    t.same(await gatewayPort(), moved);
    t.has(logs.find(({ message }) => message.includes('new host'))?.fields, {
      resource: 'main',
      from: 'gateway1',
      to: 'gateway4',
    });

    const where = [['logical_port', '==', `cr-${routerPort}`]];
    await cloud.sb.transact({ op: 'update', table: 'Port_Binding', where, row: { chassis: wire.set() } });
    await idle();
    t.same(await gatewayPort(), moved);
  },
);

await t.test(
  'a DPDK host binds it as vhost-user, and a host without the physnet fails to bind it',
  async (t) => {
    await probe.claim(`cr-${routerPort}`, 'compute3');
    await idle();
    const socket = `/var/run/openvswitch/vhu${routerPort.slice(4, 15)}`;
    t.has(await gatewayPort(), {
      vif_type: 'vhostuser',
      vif_details: { vhostuser_socket: socket, datapath_type: 'netdev' },
    });
    await probe.addChassis('island', { physnets: [] });
    await probe.claim(`cr-${routerPort}`, 'island');
    await idle();
    t.has(await gatewayPort(), { host: 'island', vif_type: 'binding_failed', driver: null });
  },
);

await t.test('a disabled gateway port gets its host, and stays DOWN', async (t) => {
  const name = routerPort.slice('lrp-'.length);
  await cloud.sql.query("UPDATE ports SET status = 'DOWN', admin_state_up = 0 WHERE id = ?", [name]);
  await cloud.nb.transact({
    op: 'update',
    table: 'Logical_Switch_Port',
    where: [['name', '==', name]],
    row: { enabled: false },
  });
  await idle();
  await probe.claim(`cr-${routerPort}`, 'gateway1');
  await idle();
  t.has(await gatewayPort(), { host: 'gateway1', status: 'DOWN' });
});

await t.test("on a routed network it is bound to its subnet's segment", async (t) => {
  const portId = routerPort.slice('lrp-'.length);
  await cloud.sql.query(
    "INSERT INTO standardattributes (id, resource_type) VALUES (999999, 'networksegments')",
  );
  await cloud.sql.query(
    `INSERT INTO networksegments (id, network_id, network_type, physical_network, is_dynamic, segment_index, standard_attr_id)
     SELECT 'second', network_id, 'flat', 'rack9', 0, 1, 999999 FROM ports WHERE id = ?`,
    [portId],
  );
  await cloud.sql.query(
    "UPDATE subnets JOIN ports USING (network_id) SET segment_id = 'second' WHERE ports.id = ?",
    [portId],
  );
  await probe.addChassis('two-racks', { physnets: ['physnet1', 'physnet2', 'rack9'] });
  await probe.claim(`cr-${routerPort}`, 'two-racks');
  await idle();
  t.has(await gatewayPort(), { host: 'two-racks', segment_id: 'second' });
});

await t.test("mappings and Nova's aggregates follow a chassis as it comes, changes and goes", async (t) => {
  const [segment] = await cloud.sql.query<{ id: string }>(
    "SELECT id FROM networksegments WHERE physical_network = 'rack1'",
  );
  const aggregate = { id: 1, uuid: 'a', name: `Neutron segment id ${segment?.id}`, hosts: ['compute1'] };
  nova.aggregates.push(aggregate);

  await probe.addChassis('compute4', { options: '', physnets: ['rack1', 'physnet1'] });
  await idle();
  t.same(
    [await physnetsOf('compute4'), aggregate.hosts],
    [
      ['physnet1', 'rack1'],
      ['compute1', 'compute4'],
    ],
  );
  await probe.changeChassis('compute4', { options: '', physnets: ['physnet2'] });
  await idle();
  t.same([await physnetsOf('compute4'), aggregate.hosts], [['physnet2'], ['compute1']]);
  await probe.removeChassis('compute4');
  await idle();
  t.same(await physnetsOf('compute4'), []);
});

await t.test('a malformed mapping is reported, removes nothing and harms no other host', async (t) => {
  const { _uuid } = await probe.chassis('gateway1');
  await cloud.sb.setKey(
    'Chassis',
    _uuid,
    'other_config',
    'ovn-bridge-mappings',
    'physnet1:br-ex,physnet2;br-vlan',
  );
  await probe.addChassis('compute5', { options: '' });
  await idle();
  t.same(
    [await physnetsOf('gateway1'), await physnetsOf('compute5')],
    [['physnet1', 'physnet2'], ['physnet1']],
  );
  t.match(logs.find(({ level }) => level === 'warn')?.fields.problems, [/physnet2;br-vlan/]);
});

await t.test('chassis that go in one stroke with most others keep their mappings', async (t) => {
  const before = await cloud.sql.query('SELECT * FROM segmenthostmappings');
  const hosts = (await cloud.sb.rows('Chassis')).map(({ hostname }) => String(hostname));
  await probe.removeChassis(...hosts.filter((host) => host !== 'compute1'));
  await idle();
  t.same(await cloud.sql.query('SELECT * FROM segmenthostmappings'), before);
  await probe.addChassis('gateway2', { physnets: ['physnet2'] });
  await idle();
  t.same(await physnetsOf('gateway2'), ['physnet2'], 'one that is back is followed again');
});

await t.test('an emptied southbound database takes no mapping away', async (t) => {
  const before = await cloud.sql.query('SELECT * FROM segmenthostmappings');
  await probe.removeChassis();
  await idle();
  t.same(await cloud.sql.query('SELECT * FROM segmenthostmappings'), before);
});

await t.test('many new chassis make one short line', async (t) => {
  const other_config = wire.map({ 'ovn-bridge-mappings': 'physnet2:br-vlan' });
  await cloud.sb.transact(
    ...Array.from({ length: 100 }, (_, index) => [
      {
        op: 'insert',
        table: 'Encap',
        'uuid-name': `e${index}`,
        row: { type: 'geneve', ip: `198.51.100.${index}` },
      },
      {
        op: 'insert',
        table: 'Chassis',
        row: {
          name: `hv${index}`,
          hostname: `hv${index}.rack2.example.org`,
          other_config,
          encaps: ['named-uuid', `e${index}`],
        },
      },
    ]).flat(),
  );
  await idle();
  const { fields } = logs.findLast(({ message }) => message === 'changed segment-host mappings')!;
  t.same([fields.hostCount, fields.hosts.length], [100, 10]);
});
