// A run on a few units fetches only their rows. `CLOUDS=all` takes every recording, and `ROUNDS` and `SEED` go further.
import { readdirSync } from 'node:fs';
import { applySync, loadSettings, openCloud, openScopedCloud, planSync } from '@ovnkeeper/neutron';
import { fixture, Sandbox, wire, type PlainRow } from '@ovnkeeper/testbed';
import t from 'tap';
import { startRecorded } from './support/command.js';
import { releasesIn, testScoped } from './support/scoped-rounds.js';

const { CLOUDS = 'full,zed-full,upgraded,plugins', ROUNDS = '1' } = process.env;

t.setTimeout(1_800_000);
for (const name of CLOUDS === 'all' ? readdirSync(fixture('clouds')) : CLOUDS.split(',')) {
  await t.test(`on ${name}, a scoped plan is that of a whole replica`, async (t) => {
    t.setTimeout(900_000);
    const cloud = await startRecorded(Sandbox.for(t), name);
    await testScoped(t, cloud, { rounds: Number(ROUNDS) });
    if (name !== 'plugins') return;
    await cloud.resetNorthbound();
    await testScoped(t, cloud, { rounds: Number(ROUNDS), unplaced: ['Port_Group', 'ACL', 'Mirror'] });
  });
}

await t.test('a scoped repair gives a lost switch or router the UUID that SB remembers', async (t) => {
  t.setTimeout(900_000);
  const { nb, configFiles } = await startRecorded(Sandbox.for(t), 'zed-full');
  const settings = await loadSettings(configFiles);
  for (const [table, kind] of [
    ['Logical_Router', 'router'],
    ['Logical_Switch', 'network'],
  ] as const) {
    const { _uuid, name } = (await nb.rows(table)).find((row) => row.name.startsWith('neutron-'))!;
    await nb.update(table, _uuid, { name: 'damaged' });
    await using cloud = await openScopedCloud(settings);
    const plan = await cloud.sync.plan([`${kind}:${name.slice('neutron-'.length)}`]);
    t.match(
      plan.units[0]?.changes.find((change) => change.table === table),
      { kind: 'update', from: 'damaged', to: name },
    );
    await nb.update(table, _uuid, { name });
  }
});

await t.test('a scoped repair knows an old copy by any six stamps, without a download', async (t) => {
  t.setTimeout(900_000);
  const { nb, configFiles } = await startRecorded(Sandbox.for(t), 'full');
  const settings = await loadSettings(configFiles);
  const REVISION = 'neutron:revision_number';
  const stamped = async (table: string) => (await nb.rows(table)).filter((row) => row.external_ids[REVISION]);
  const stampOf = (row: PlainRow) => Number(row.external_ids[REVISION]);
  const ports = (await stamped('Logical_Switch_Port'))
    .filter(({ type, enabled }) => type === '' && enabled)
    .sort((left, right) => stampOf(left) - stampOf(right));
  const [first, second, port] = [ports[0]!, ports[1]!, ports.at(-1)!];
  const raise = (table: string, row: PlainRow, to = 1000) =>
    nb.setKey(table, row._uuid, 'external_ids', REVISION, String(to));
  async function repair() {
    await nb.update('Logical_Switch_Port', port._uuid, { enabled: false });
    await using cloud = await openScopedCloud(settings);
    const plan = await planSync(cloud, { mode: 'repair', scope: [`port:${port.name}`] });
    const { northbound } = await applySync(cloud, plan);
    t.ok(await cloud.sync.examine((observed) => observed.retryAfter !== undefined));
    return [northbound.map(({ outcome }) => outcome === 'applied'), cloud.sync.brake.unitsAhead];
  }

  // One stamp is a revision that other ports have, and one is not.
  await raise('Logical_Switch_Port', first, stampOf(port));
  await raise('Logical_Switch_Port', second);
  for (const table of ['Logical_Switch', 'Logical_Router', 'NAT'])
    await raise(table, (await stamped(table))[0]!);
  t.same(await repair(), [[true], 5]);
  const subnet = (await stamped('DHCP_Options')).find((row) => !row.external_ids.port_id)!;
  await raise('DHCP_Options', subnet);
  t.same(await repair(), [[false], 6]);
});

await t.test('ports with the very same options are several signs of a release', async (t) => {
  t.setTimeout(900_000);
  const servers = await startRecorded(Sandbox.for(t), '2025.1-full');
  const ports = (await servers.nb.dump()).Logical_Switch_Port!.filter(({ type }) => type === '');
  for (const [at, { _uuid }] of ports.entries()) {
    const options = wire.map(at < 2 ? { 'requested-chassis': 'one', qos_max_rate: '1000000' } : {});
    await servers.nb.update('Logical_Switch_Port', _uuid, { options });
  }
  const settings = await loadSettings(servers.configFiles);
  await using whole = await openCloud(settings);
  await using scoped = await openScopedCloud(settings);
  const expected = await releasesIn(whole);
  t.equal(expected.version, '26.0.1');
  t.same(await releasesIn(scoped), expected);
});

await t.test('a row that two parents hold is one sign of a release', async (t) => {
  t.setTimeout(900_000);
  const { nb, configFiles } = await startRecorded(Sandbox.for(t), 'full');
  const settings = await loadSettings(configFiles);
  await using whole = await openCloud(settings);
  const undamaged = await releasesIn(whole);
  const port = (await nb.rows('Logical_Switch_Port')).find(({ type }) => type === 'localport')!;
  await nb.setKey('Logical_Switch_Port', port._uuid, 'external_ids', 'neutron:mtu', '');
  const subport = (await nb.rows('Logical_Switch_Port')).find(({ tag }) => tag !== undefined)!;
  await nb.update('Logical_Switch_Port', subport._uuid, { tag_request: wire.set() });
  for (const { _uuid } of await nb.rows('Logical_Switch'))
    await nb.mutate('Logical_Switch', _uuid, [
      'ports',
      'insert',
      wire.set(...[port, subport].map((row) => wire.uuid(row._uuid))),
    ]);
  await whole.nb.client.barrier();
  await using scoped = await openScopedCloud(settings);
  t.same([await releasesIn(whole), await releasesIn(scoped)], [undamaged, undamaged]);
});

await t.test('two meters that share a band get one each, in one round', async (t) => {
  t.setTimeout(900_000);
  const { nb, configFiles } = await startRecorded(Sandbox.for(t), 'full');
  const settings = await loadSettings(configFiles);
  const rates = async () => {
    const { Meter = [], Meter_Band = [] } = await nb.dump();
    const ratesOf = ({ bands }: PlainRow) =>
      Meter_Band.filter(({ _uuid }) => bands.includes(_uuid)).map(({ rate }) => rate);
    return Object.fromEntries(Meter.map((meter) => [meter.name, ratesOf(meter)]));
  };
  const before = await rates();
  t.same(before, { acl_log_meter: [100], acl_log_meter_stateless: [50] });

  for (const keepsOwn of [true, false]) {
    const [one, other] = (await nb.rows('Meter')) as [PlainRow, PlainRow];
    const bands = [...other.bands, ...(keepsOwn ? one.bands : [])];
    await nb.update('Meter', one._uuid, { bands: wire.set(...bands.map(wire.uuid)) });
    await using cloud = await openScopedCloud(settings);
    const plan = await planSync(cloud, { mode: 'repair', scope: ['global'], force: true });
    const { northbound } = await applySync(cloud, plan);
    t.same([await rates(), northbound.map(({ outcome }) => outcome)], [before, ['applied']]);
  }
});

await t.test('a gateway port that a second router holds keeps its list of chassis', async (t) => {
  t.setTimeout(900_000);
  const { nb, configFiles } = await startRecorded(Sandbox.for(t), 'zed-full');
  const settings = await loadSettings(configFiles);
  // The order of the routers' UUIDs decides under which of them the list is matched.
  const routers = (await nb.rows('Logical_Router')).sort((a, b) => (a._uuid < b._uuid ? -1 : 1));
  const ownerOf = ({ _uuid }: PlainRow) => routers.slice(1, -1).find(({ ports }) => ports.includes(_uuid));
  const ports = await nb.rows('Logical_Router_Port');
  const port = ports.find((row) => row.gateway_chassis.length > 1 && ownerOf(row))!;
  const only = ({ name }: PlainRow) => [`router:${name.slice('neutron-'.length)}`] as const;

  for (const [other, scope, holders] of [routers[0]!, routers.at(-1)!].flatMap(
    (other) =>
      [
        [other, only(ownerOf(port)!), 2],
        [other, only(other), 1],
        [other, 'all', 1],
      ] as const,
  )) {
    await nb.mutate('Logical_Router', other._uuid, ['ports', 'insert', wire.uuid(port._uuid)]);
    await using cloud = await (scope === 'all' ? openCloud : openScopedCloud)(settings);
    await applySync(cloud, await planSync(cloud, { mode: 'repair', scope }));
    const dump = await nb.dump();
    const after = dump.Logical_Router_Port!.find(({ _uuid }) => _uuid === port._uuid)!;
    t.same(after.gateway_chassis, port.gateway_chassis, String(scope));
    t.equal(dump.Logical_Router!.filter(({ ports }) => ports.includes(port._uuid)).length, holders);
  }
});
