// A cloud that went from 2025.1 to 2026.2: who is taken to be running, and how its old forms are converted.
import {
  applyConversion,
  applySync,
  describeReleases,
  findOldForms,
  loadSettings,
  openCloud,
  planConversion,
  planSync,
  releasesOf,
} from '@ovnkeeper/neutron';
import {
  bin,
  contentDifferences,
  GatewayProbe,
  northboundContent,
  run,
  Sandbox,
  type Cloud,
  type Overrides,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { MODE, recordedSettings, startRecorded, sync, syncJson } from './support/command.js';

t.setTimeout(600_000);

const NAMED = { 'ovnkeeper.neutron_release': '2026.2' };
const FAULTS = ['DHCP_Options options:mtu', 'NAT gateway_port'];
const fields = (changes) => changes.map(({ table, field }) => `${table} ${field}`).sort();

async function open(cloud: Cloud, overrides: Overrides = {}) {
  await cloud.configure({ ...recordedSettings, ...overrides });
  return openCloud(await loadSettings(cloud.configFiles));
}

async function releases(cloud: Cloud, overrides: Overrides = {}) {
  await using opened = await open(cloud, overrides);
  const all = releasesOf(opened, await opened.sync.observe());
  return { ...describeReleases(all), whyNotConvert: all.whyNotConvert, ovn: all.target.settings.ovn };
}

const loggedDrops = async ({ nb }: Cloud) =>
  (await nb.rows('ACL'))
    .filter(({ log, action }) => log && action === 'drop')
    .map(({ match }) => (match.includes('pg_drop') ? 'common' : 'group'))
    .sort();

await t.test('while the old code may run on the new schema', async (t) => {
  const sandbox = Sandbox.for(t);
  const cloud = await startRecorded(sandbox, 'upgraded-raw');
  const { nb, sql } = cloud;

  await t.test('the report tells old forms from drift, and converting is refused', async (t) => {
    const before = await nb.dump();
    const report = await syncJson(cloud);
    t.match(report.release, { name: '2025.1', schema: '2026.2', reason: /priority 1001/ });
    t.strictSame(fields(report.changes), FAULTS);
    const notes = report.oldForms.flatMap((form) => form.notes).join('\n');
    for (const note of ['SNAT is widened', 'moves its external ports', 'drops are logged only'])
      t.match(notes, note);
    const refused = await sync(cloud, MODE, 'repair', '--convert', '--journal', sandbox.freshPath('journal'));
    t.match(refused, { status: 1, stderr: /refusing to convert: .*neutron_release = 2026\.2/ });
    t.strictSame(await nb.dump(), before);
  });

  await t.test('options are read as the running release reads them', async (t) => {
    const { stdout } = await run(bin('ovnkeeper'), ['config', '--release', ...cloud.configArgs]);
    t.match(stdout, /^Neutron 2025\.1, or up to 2026\.2: .*^\[ovn\] fdb_age_threshold = 0 in 2025\.1$/ms);
    const { ovn } = await releases(cloud, {
      'ovn.fdb_age_threshold': 300,
      'ovn.stateless_nat_enabled': true,
    });
    t.match(ovn, { fdb_age_threshold: 300, mac_binding_age_threshold: 0, stateless_nat_enabled: false });
  });

  await t.test('the option overrides, within what the schema allows', async (t) => {
    t.match(await releases(cloud, NAMED), { writers: ['2026.2'], earlier: ['2025.1', '2025.2', '2026.1'] });
    t.match(await releases(cloud, { 'ovnkeeper.neutron_release': '26.0.1' }), { version: '26.0.1' });
    await t.rejects(releases(cloud, { 'ovnkeeper.neutron_release': '2027.1' }), /no release from Zed/);
  });

  await t.test('a VLAN changes by its tag alone, and a stale request goes', async (t) => {
    const port = async () =>
      (await nb.rows('Logical_Switch_Port')).find(
        ({ type, tag }) => type === 'localnet' && [110, 111].includes(tag),
      )!;
    await nb.update('Logical_Switch_Port', (await port())._uuid, { tag_request: 110 });
    await sql.query(
      "UPDATE networksegments SET segmentation_id = 111 WHERE segmentation_id = 110 AND network_type = 'vlan'",
    );
    await using opened = await open(cloud);
    await applySync(opened, await planSync(opened, { mode: 'repair' }));
    const { tag, tag_request } = await port();
    t.strictSame([tag, tag_request], [111, undefined]);
  });

  await t.test('a live old worker stops a conversion, whatever the option says', async (t) => {
    await sql.query('UPDATE ovn_hash_ring SET updated_at = utc_timestamp()');
    t.match(await releases(cloud, NAMED), { whyNotConvert: /running on controller/ });
  });

  await t.test('an empty NB is rebuilt for the worker in the ring', async (t) => {
    await nb.wipe();
    await using opened = await open(cloud);
    await applySync(opened, await planSync(opened, { mode: 'repair' }));
    t.ok((await nb.rows('Gateway_Chassis')).length > 0);
    t.notOk((await nb.rows('Logical_Switch_Port')).some((row) => row.tag_request));
    t.match(await releases(cloud), { name: '2026.1' });
  });

  await t.test('once the ring holds only new workers, the old ones are gone', async (t) => {
    await cloud.resetNorthbound();
    await sql.query("UPDATE ovn_hash_ring SET node_uuid = md5('a process'), updated_at = utc_timestamp()");
    const found = await releases(cloud);
    t.strictSame([found.writers, found.whyNotConvert], [['2026.2'], undefined]);
  });

  await t.test('drops are logged at every stage of a conversion', async (t) => {
    await using opened = await open(cloud);
    await applyConversion(opened, await planConversion(opened, { mode: 'repair', scope: ['global'] }));
    t.strictSame(await loggedDrops(cloud), ['common', 'common']);
    await applyConversion(opened, await planConversion(opened, { mode: 'repair' }));
    t.strictSame(await loggedDrops(cloud), Array(4).fill('group'));
  });
});

await t.test('after the new tasks, a repair leaves old forms, and a conversion can be undone', async (t) => {
  const sandbox = Sandbox.for(t);
  const cloud = await startRecorded(sandbox, 'upgraded-stuck');
  const repaired = await syncJson(cloud, MODE, 'repair');
  t.strictSame([repaired.release.writers, fields(repaired.changes)], [['2026.2'], FAULTS]);
  t.strictSame(await loggedDrops(cloud), ['common', 'common']);
  const before = await northboundContent(cloud.nb);

  const journal = sandbox.freshPath('journal');
  t.equal((await sync(cloud, MODE, 'repair', '--convert', '--journal', journal)).status, 0);
  t.strictSame(await loggedDrops(cloud), Array(4).fill('group'));
  t.strictSame(await cloud.nb.rows('Gateway_Chassis'), []);
  const after = await syncJson(cloud);
  t.strictSame([after.changes, after.oldForms, after.release.earlier], [[], [], []]);

  t.equal((await sync(cloud, 'undo', journal)).status, 0);
  t.strictSame(contentDifferences(before, await northboundContent(cloud.nb)), []);
});

await t.test('old rows that outlive an upgrade are neither drift nor a sign of old code', async (t) => {
  await using opened = await open(await startRecorded(Sandbox.for(t), 'upgraded'));
  const { northbound } = await planSync(opened, { mode: 'log' });
  // Upstream's conversion writes `az2` as `a,z,2`.
  const hints = Array<string>(2).fill('HA_Chassis_Group external_ids:neutron:availability_zone_hints');
  t.strictSame(fields(northbound.units.flatMap(({ changes }) => changes)), [...FAULTS, ...hints].sort());
  t.strictSame(describeReleases(releasesOf(opened, await opened.sync.observe())).writers, ['2026.2']);
});

await t.test('SNAT does not widen on a small cloud where nothing else shows an upgrade', async (t) => {
  const sandbox = Sandbox.for(t);
  const cloud = await startRecorded(sandbox, 'basic');
  const sources = async () => (await cloud.nb.rows('NAT', { type: 'snat' })).map((row) => row.logical_ip);
  const repairFrom = async (logical_ip: string, overrides: Overrides = {}) => {
    const [snat] = await cloud.nb.rows('NAT', { type: 'snat' });
    await cloud.nb.update('NAT', snat!._uuid, { logical_ip });
    await using opened = await open(cloud, overrides);
    await applySync(opened, await planSync(opened, { mode: 'repair' }));
    return sources();
  };
  const [inside] = await cloud.sql.query<{ cidr: string }>(`SELECT cidr FROM subnets
    JOIN ipallocations ON subnet_id = subnets.id JOIN routerports USING (port_id)
    WHERE port_type = 'network:router_interface' AND ip_version = 4`);
  const { cidr } = inside!;

  t.strictSame(await repairFrom('10.200.0.0/24'), ['0.0.0.0/0'], 'damage is repaired');
  t.strictSame(
    await repairFrom(cidr, { 'ovn.ovn_router_indirect_snat': true }),
    ['0.0.0.0/0'],
    'the option is obeyed',
  );
  t.strictSame(await repairFrom(cidr), [cidr], 'the default alone changes nothing');
  const report = await syncJson(cloud);
  t.strictSame(report.changes, []);
  t.match(report.oldForms, [{ notes: [/SNAT is widened/] }]);

  await using opened = await open(cloud, NAMED);
  await cloud.sql.query('DELETE FROM ovn_hash_ring');
  await applyConversion(opened, await planConversion(opened, { mode: 'repair' }));
  t.strictSame(await sources(), ['0.0.0.0/0']);

  await t.test('a list is named as an old form even when it is the last', async (t) => {
    const [router] = await cloud.nb.rows('Logical_Router');
    await new GatewayProbe(cloud).makeLegacy(router!.external_ids['neutron:router_name'], {
      gateway1: 2,
      gateway2: 1,
    });
    await applySync(opened, await planSync(opened, { mode: 'repair' }));
    const oldForms = await findOldForms(opened, await planSync(opened, { mode: 'log' }));
    t.ok(oldForms.some(({ changes }) => changes.some(({ table }) => table === 'Gateway_Chassis')));
  });
});
