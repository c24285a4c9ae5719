import { documentedUser, ovsLeftovers, Sandbox, startCloud, waitFor } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import t from 'tap';
import {
  applySync,
  defaultSettings,
  loadSettings,
  openCloud,
  planSync,
  type SyncMode,
} from '../../src/index.js';
import { autoAddress, firstFreeAddress } from '../../src/store/ipam.js';
import { planMetadataPorts } from '../../src/repairs/metadata-ports.js';

const sandbox = Sandbox.for(t);
const { sql, nb, configFiles } = await startCloud(sandbox, 'full', { 'ovnkeeper.grace_period': 0 });
const database = { connection: await documentedUser(sql, 'repair', 'migrate') };
const cloud = await openCloud(defaultSettings({ database }, await loadSettings(configFiles)));
sandbox.defer(() => cloud.close());

const column = async (query: string, ...values: unknown[]) =>
  (await sql.query(query, values)).map((row) => String(Object.values(row)[0]));
const plan = (mode: SyncMode = 'repair') => planSync(cloud, { mode });
const findings = async (pattern: RegExp) =>
  (await plan()).findings.filter(({ message }) => pattern.test(message));

/** Returns what was done to SQL, once a second run has found nothing. */
async function repair(mode: SyncMode = 'repair') {
  const report = await applySync(cloud, await plan(mode));
  const again = await plan(mode);
  const left = [...again.sql, ...again.northbound.units.flatMap((unit) => unit.changes)];
  if (left.length > 0) throw new Error(`a second run found ${JSON.stringify(left)}`);
  return report.sql.map(({ change, error }) => error ?? `${change.kind} ${change.table}`);
}

const networkNamed = async (name: string) =>
  (await column('SELECT id FROM networks WHERE name = ?', name))[0];
const [front, back] = [await networkNamed('front'), await networkNamed('back')];
const metadataPorts = (network?: string) =>
  column('SELECT id FROM ports WHERE device_id = ?', `ovnmeta-${network}`);
const addressesOf = (port?: string) =>
  column('SELECT ip_address FROM ipallocations WHERE port_id = ? ORDER BY 1', port);
const HELD = 'SELECT concat(subnet_id, ip_address) FROM ipallocations ORDER BY 1';
const ALLOCATED =
  'SELECT concat(neutron_subnet_id, ip_address) FROM ipamallocations JOIN ipamsubnets ON id = ipam_subnet_id ORDER BY 1';

const releaseAddresses = (port?: string) =>
  sql.query(
    `DELETE held, ipam FROM ipallocations held JOIN ipamsubnets s ON neutron_subnet_id = subnet_id
     JOIN ipamallocations ipam ON ipam_subnet_id = s.id AND ipam.ip_address = held.ip_address WHERE port_id = ?`,
    [port],
  );
async function deletePort(id?: string) {
  await releaseAddresses(id);
  await sql.query(
    'DELETE FROM standardattributes WHERE id = (SELECT standard_attr_id FROM ports WHERE id = ?)',
    [id],
  );
}

await t.test('a healthy cloud needs no repair in SQL, and its statuses agree', async (t) => {
  t.strictSame((await plan()).findings, []);
  t.strictSame(await repair(), []);
});

await t.test(
  'creates a missing metadata port, with its addresses, its switch port and its route',
  async (t) => {
    await deletePort((await metadataPorts(front))[0]);
    t.strictSame(await repair(), ['insert ports']);
    const [id] = await metadataPorts(front);
    t.match(await addressesOf(id), ['10.1.0.2', /^2001:db8:1:0:f816:3eff:fe/]);
    t.strictSame(await column(ALLOCATED), await column(HELD), 'IPAM agrees');
    t.match(await nb.rows('Logical_Switch_Port', { name: id }), [{ type: 'localport' }]);
    t.strictSame(
      await column('SELECT revision_number FROM ovn_revision_numbers WHERE resource_uuid = ?', id),
      ['1'],
    );
  },
);

await t.test(
  'gives a metadata port the addresses that it lacks, and takes those that it does not need',
  async (t) => {
    const [id] = await metadataPorts(back);
    await releaseAddresses(id);
    t.strictSame(await repair(), ['insert ipallocations', 'insert ipallocations']);
    t.strictSame(await addressesOf(id), ['10.2.0.2', '10.2.1.1']);
    await sql.query("UPDATE subnets SET enable_dhcp = 0 WHERE cidr = '10.2.1.0/24'");
    t.strictSame(await repair(), ['delete ipallocations']);
    t.strictSame(await column(ALLOCATED), await column(HELD), 'IPAM agrees');
  },
);

await t.test('deletes a surplus metadata port, but no health monitor in either form', async (t) => {
  const [original] = await metadataPorts(front);
  const others = await column(
    "SELECT id FROM ports WHERE network_id = ? AND device_owner = '' AND id NOT IN (SELECT fixed_port_id FROM floatingips WHERE fixed_port_id IS NOT NULL) ORDER BY id",
    front,
  );
  const become = (id: string | undefined, owner: string, device: string) =>
    sql.query('UPDATE ports SET device_owner = ?, device_id = ? WHERE id = ?', [owner, device, id]);
  await become(others[0], 'network:distributed', `ovnmeta-${front}`);
  await releaseAddresses(others[0]);
  await become(others[1], 'network:distributed', 'ovn-lb-hm-old');
  await become(others[2], 'ovn-lb-hm:distributed', 'ovn-lb-hm-new');
  t.strictSame((await plan('add')).sql, [], 'mode add deletes nothing');
  t.strictSame(await repair(), ['delete ports']);
  t.strictSame(await metadataPorts(front), [original], 'the one with addresses stays');
  t.equal((await column("SELECT id FROM ports WHERE device_id LIKE 'ovn-lb-hm%'")).length, 2);
  t.strictSame(await nb.rows('Logical_Switch_Port', { name: others[0] }), []);
});

await t.test('waits for the API to finish a young network, and then does nothing', async (t) => {
  const [id] = await metadataPorts(back);
  await sql.query(
    "UPDATE ports SET device_id = 'hidden' WHERE id = ?; UPDATE standardattributes SET updated_at = now() WHERE resource_type = 'networks'",
    [id],
  );
  const settings = defaultSettings({ ovnkeeper: { grace_period: 3600 } }, cloud.settings);
  const { changes } = await planMetadataPorts({
    db: cloud.db,
    settings,
    observed: await cloud.sync.observe(),
    networkIds: [back ?? ''],
  });
  const snapshots = async () => Number((await sql.query("SHOW GLOBAL STATUS LIKE 'Com_rollback'"))[0]?.Value);
  const before = await snapshots();
  const applying = changes[0]?.apply();
  await waitFor('it to look twice', async () => (await snapshots()) >= before + 2);
  await sql.query('UPDATE ports SET device_id = ? WHERE id = ?', [`ovnmeta-${back}`, id]);
  t.strictSame(await applying, []);
  t.strictSame(await metadataPorts(back), [id]);
});

await t.test('two repairs at once make one port', async (t) => {
  await deletePort((await metadataPorts(back))[0]);
  const observed = await cloud.sync.observe();
  const plans = await Promise.all(
    [1, 2].map(() => planMetadataPorts({ ...cloud, observed, networkIds: 'all' })),
  );
  await Promise.all(plans.map(async ({ changes }) => changes[0]?.apply()));
  t.equal((await metadataPorts(back)).length, 1);
});

await t.test('reports an exhausted subnet, and repairs everything else', async (t) => {
  for (const network of [front, back]) await deletePort((await metadataPorts(network))[0]);
  const [subnet] = await column('SELECT id FROM subnets WHERE network_id = ? AND ip_version = 4', front);
  await sql.query(
    "UPDATE ipamallocationpools SET first_ip = '10.1.0.1', last_ip = '10.1.0.1' WHERE ipam_subnet_id IN (SELECT id FROM ipamsubnets WHERE neutron_subnet_id = ?)",
    [subnet],
  );
  t.strictSame(await repair(), ['insert ports', 'insert ports']);
  t.match(await findings(/no free address/), [{ unit: `subnet:${subnet}`, severity: 'problem' }]);
  t.strictSame(await addressesOf((await metadataPorts(back))[0]), ['10.2.0.2']);

  await sql.query('DELETE FROM ipamsubnets WHERE neutron_subnet_id = ?', [subnet]);
  t.match(
    await findings(/IPAM driver/),
    [{ unit: `subnet:${subnet}` }],
    "so is one of another IPAM driver's",
  );
});

await t.test('reports a status that disagrees with the switch port', async (t) => {
  const [up] = await column(
    "SELECT id FROM ports WHERE status = 'ACTIVE' AND device_owner = 'compute:nova' AND name <> 'migrating'",
  );
  const [down] = await column("SELECT id FROM ports WHERE status = 'DOWN' AND device_owner = 'compute:nova'");
  await sql.query(
    "UPDATE standardattributes s JOIN ports p ON p.standard_attr_id = s.id SET updated_at = utc_timestamp() WHERE name = 'migrating'",
  );
  await sql.query(
    "UPDATE ports SET status = IF(status = 'DOWN', 'ACTIVE', 'DOWN') WHERE id IN (?) OR name = 'migrating'",
    [[up, down]],
  );
  const found = Object.fromEntries(
    (await findings(/its status/)).map(({ unit, message }) => [unit, message]),
  );
  t.strictSame(found, {
    [`port:${up}`]: 'its status is DOWN, but its switch port is up',
    [`port:${down}`]: 'its status is ACTIVE, but its switch port is down or disabled',
  });
});

await t.test(
  'of the ports that ML2/OVS gave a router, only those with a router port are its peers',
  async (t) => {
    const [id] = await column(
      "SELECT port_id FROM routerports WHERE port_type = 'network:router_interface' ORDER BY 1",
    );
    async function rowsAs(owner: string) {
      await sql.query(
        'UPDATE ports JOIN routerports ON port_id = id SET device_owner = ?, port_type = ? WHERE id = ?',
        [owner, owner, id],
      );
      await repair();
      const [switchPort] = await nb.rows('Logical_Switch_Port', { name: id });
      return [switchPort?.type, (await nb.rows('Logical_Router_Port', { name: `lrp-${id}` })).length];
    }
    t.strictSame(await rowsAs('network:router_centralized_snat'), ['', 0]);
    t.strictSame(await rowsAs('network:router_ha_interface'), ['router', 1]);
  },
);

await t.test('the audit leaves what the server leaves: a port that is up on another host', async (t) => {
  const [id] = await column("SELECT id FROM ports WHERE name = 'web2'");
  const isReported = async () => (await findings(/its status/)).some(({ unit }) => unit === `port:${id}`);
  await sql.query("UPDATE ports SET status = 'DOWN' WHERE id = ?", [id]);
  t.ok(await isReported());
  const [host] = await column('SELECT host FROM ml2_port_bindings WHERE port_id = ?', id);
  await sql.query("UPDATE ml2_port_bindings SET host = 'next' WHERE port_id = ?", [id]);
  t.notOk(await isReported());
  await sql.query('UPDATE ml2_port_bindings SET host = ? WHERE port_id = ?', [host, id]);
});

await t.test("a floating IP's wrong status is reported, and repaired once OVN is right", async (t) => {
  const STATUS = 'SELECT concat(id, status) FROM floatingips ORDER BY id';
  const OWED = `SELECT resource_uuid FROM ovn_revision_numbers r JOIN standardattributes s ON s.id = standard_attr_id
    WHERE r.resource_type = 'floatingips' AND r.revision_number <> s.revision_number`;
  const right = await column(STATUS);
  await sql.query("UPDATE floatingips SET status = IF(status = 'DOWN', 'ACTIVE', 'DOWN')");
  const [nat] = await nb.rows('NAT', { type: 'dnat_and_snat' });
  await nb.update('NAT', nat!._uuid, { logical_ip: '192.0.2.9' });
  const early = (await plan()).sql.find(({ unit }) => unit.endsWith(nat!.external_ids['neutron:fip_id']));
  await t.rejects(early!.apply(), /until its rows in OVN are right/);
  t.strictSame(
    await repair(),
    right.map(() => 'update floatingips'),
  );
  t.strictSame(await column(STATUS), right);
  t.strictSame(await column(OWED), []);
});

await t.test(
  'a metadata port that is newer in OVN gets its address, but keeps its revision and its row',
  async (t) => {
    const [id] = await metadataPorts(back);
    const REVISION =
      'SELECT revision_number FROM ports p JOIN standardattributes s ON s.id = standard_attr_id WHERE p.id = ?';
    const [revision] = await column(REVISION, id);
    const [row] = await nb.rows('Logical_Switch_Port', { name: id });
    const stamp = (value: string) =>
      nb.setKey('Logical_Switch_Port', row!._uuid, 'external_ids', 'neutron:revision_number', value);
    await stamp(String(Number(revision) + 1));
    await releaseAddresses(id);
    for (const change of (await plan()).sql) await change.apply();
    t.notSame(await addressesOf(id), []);
    t.strictSame(await column(REVISION, id), [revision]);
    await stamp(revision!);
    await applySync(cloud, await planSync(cloud, { mode: 'repair', force: true }));
  },
);

await t.test('migrates from ML2/OVS, once', async (t) => {
  const subports =
    'SELECT profile FROM ml2_port_bindings JOIN subports USING (port_id) WHERE status = "ACTIVE" ORDER BY port_id';
  const profiles = await column(subports);
  for (const statement of ovsLeftovers) await sql.query(statement);
  const vnis = await column("SELECT segmentation_id FROM networksegments WHERE network_type = 'vxlan'");
  t.strictSame((await plan('repair')).sql, [], 'a repair does not');
  t.ok((await repair('migrate')).every((done) => done.startsWith('update ')));

  t.strictSame(await column(subports), profiles);
  t.strictSame(
    await column('SELECT network_type FROM networksegments WHERE segmentation_id IN (?)', vnis),
    vnis.map(() => 'geneve'),
  );
  t.strictSame(
    await column('SELECT allocated FROM ml2_geneve_allocations WHERE geneve_vni IN (?)', vnis),
    vnis.map(() => '1'),
  );
  t.strictSame(await column('SELECT 1 FROM ml2_vxlan_allocations WHERE allocated'), []);
  t.strictSame(
    await column(
      "SELECT DISTINCT provider_name FROM providerresourceassociations WHERE provider_name <> 'vendor'",
    ),
    ['ovn'],
  );
  const details = await column(
    "SELECT vif_details FROM ml2_port_bindings WHERE vif_type = 'ovs' AND vnic_type = 'normal' AND status = 'ACTIVE'",
  );
  t.strictSame([...new Set(details.map((json) => JSON.parse(json).bridge_name))], ['br-int']);
  t.ok(
    details.some((json) => JSON.parse(json).note === 'žluť'),
    'other details stay',
  );
});

await t.test('migrate starts the revision rows that a cloud born on OVN has', async (t) => {
  const ROWS =
    "SELECT concat_ws(' ', resource_type, resource_uuid, standard_attr_id) FROM ovn_revision_numbers WHERE standard_attr_id ORDER BY 1";
  const born = await column(ROWS);
  await sql.query('DELETE FROM ovn_revision_numbers');
  t.strictSame((await plan('repair')).sql, [], 'a repair does not');
  await repair('migrate');
  t.strictSame(await column(ROWS), born);
  t.strictSame(await cloud.sync.pending(), []);
});

await t.test('picks the lowest free address of any pool', async (t) => {
  const pools = [
    { first_ip: '10.0.0.20', last_ip: '10.0.0.22' },
    { first_ip: '10.0.0.8', last_ip: '10.0.0.10' },
  ];
  const all = [8, 9, 10, 20, 21, 22].map((host) => `10.0.0.${host}`);
  const property = fc.property(fc.subarray(all), (taken) => {
    const chosen = firstFreeAddress(
      { gatewayIp: '10.0.0.9' },
      { ipamSubnetId: '', pools, taken: new Set(taken) },
    );
    return chosen === all.find((address) => address !== '10.0.0.9' && !taken.includes(address));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
  t.equal(autoAddress('2001:db8:3::/64', 'fa:16:3e:f0:03:91'), '2001:db8:3:0:f816:3eff:fef0:391');
});
