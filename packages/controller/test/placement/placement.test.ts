import { defaultSettings } from '@ovnkeeper/neutron';
import { Sandbox, startCloud, StubNova, StubPlacement, waitFor } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { placementControllers } from '../../src/roles/events/placement/index.js';
import { writeOffer } from '../../src/roles/rpc/reports/agent-placement.js';
import { alignSegmentAggregates } from '../../src/shared/placement/aggregates.js';
import { PlacementApi } from '../../src/shared/placement/api.js';
import { startManager } from '../support/manager.js';

const sandbox = Sandbox.for(t);
const placement = await StubPlacement.start(sandbox);
const nova = await StubNova.start(sandbox);
const cloud = await startCloud(sandbox, 'full', { ...placement.overrides, ...nova.overrides });
const [compute1, compute2] = await Promise.all(
  ['compute1', 'compute2'].map(
    async (hostname) => (await cloud.sb.rows('Chassis', { hostname }))[0]?._uuid ?? '',
  ),
);

const setConfig = (key: string, value: string, chassis = compute1) =>
  cloud.sb.setKey('Chassis', chassis ?? '', 'other_config', key, value);
const offer = (bandwidths: string, hypervisors: string, more = '', chassis = compute1) =>
  setConfig(
    'ovn-cms-options',
    `resource_provider_bandwidths=${bandwidths},resource_provider_hypervisors=${hypervisors}${more}`,
    chassis,
  );
const device = (name: string, hypervisor = 'compute1') =>
  placement.named(`${hypervisor}:OVN Controller agent:${name}`);
const egressOf = (name: string, hypervisor?: string) =>
  device(name, hypervisor)?.inventories.NET_BW_EGR_KILOBIT_PER_SEC;
const start = (t: Test, options = {}) => startManager(Sandbox.for(t), cloud, placementControllers, options);
const warned = (logs: { fields: object }[], pattern: RegExp) =>
  waitFor(`a warning like ${pattern}`, () => logs.some(({ fields }) => pattern.test(JSON.stringify(fields))));

await setConfig('ovn-bridge-mappings', 'phys-net.1:br-ex,two:br-two');
t.beforeEach(async () => {
  placement.providers.clear();
  placement.intercept = undefined;
  placement.requests.length = 0;
  placement.add('compute1');
  await offer('br-ex:10:20;br-two:30:', 'br-ex:compute1;br-two:compute1');
});

await t.test(
  "providers have upstream's UUIDs, traits and inventories, and a second look writes nothing",
  async (t) => {
    const defaults = ',resource_provider_inventory_defaults=allocation_ratio:1.5;min_unit:2';
    await offer('br-ex:10:20;rp_tunnelled:0:5', 'br-ex:compute1;rp_tunnelled:compute1', defaults);
    const first = await start(t);
    await waitFor('the report', () => device('rp_tunnelled')?.generation === 2);
    await first.stop();

    const agent = placement.named('compute1:OVN Controller agent');
    t.equal(agent?.uuid, '45d5a756-4fb1-561d-96cf-00f96b3a1b40');
    t.equal(agent?.parent_provider_uuid, placement.named('compute1')?.uuid);
    t.equal(agent?.traits.length, 8);
    t.hasStrict(device('br-ex'), {
      uuid: '489effaf-00ae-51d7-8654-60faca440860',
      parent_provider_uuid: agent?.uuid,
      traits: ['CUSTOM_PHYSNET_PHYS_NET_1', ...(agent?.traits ?? [])],
    });
    t.strictSame(egressOf('br-ex'), { total: 10, allocation_ratio: 1.5, min_unit: 2 });
    t.equal(device('rp_tunnelled')?.traits[0], 'CUSTOM_NETWORK_TUNNEL_PROVIDER');
    t.strictSame(Object.keys(device('rp_tunnelled')?.inventories ?? {}), ['NET_BW_IGR_KILOBIT_PER_SEC']);

    placement.requests.length = 0;
    const second = await start(t);
    await waitFor('the sweep', () => placement.requests.length);
    await second.idle();
    t.strictSame(placement.writes, []);
  },
);

await t.test(
  "a hypervisor with another name than the host's is found, however late it registers",
  async (t) => {
    await offer('br-ex:10:20', 'br-ex:compute1.example');
    const { logs, metric } = await start(t);
    await warned(logs, /no provider for the hypervisor compute1.example/);
    t.equal(metric('ovnkeeper_placement_waiting_hypervisors'), 1);
    placement.add('compute1.example');
    t.match(await waitFor('the report', () => egressOf('br-ex', 'compute1.example')), { total: 10 });
    t.equal(device('br-ex'), undefined);

    await setConfig('ovn-cms-options', '');
    await waitFor('the provider to go with the last option', () => !device('br-ex', 'compute1.example'));
  },
);

await t.test(
  'a bridge that leaves while it has allocations holds up nothing, and goes once it is free',
  async (t) => {
    const { logs } = await start(t);
    await waitFor('the report', () => egressOf('br-two'));
    const leaving = Object.assign(device('br-ex') ?? {}, { inUse: true });
    await offer('br-two:31:', 'br-two:compute1');
    await warned(logs, /DELETE .* 409/);
    t.equal(egressOf('br-two')?.total, 31);
    leaving.inUse = false;
    await waitFor('the provider to go', () => !device('br-ex'));
  },
);

await t.test(
  "a report survives an outage and a racing writer, and keeps the operator's traits",
  async (t) => {
    await placement.stop();
    const { logs } = await start(t);
    await warned(logs, /placement/);
    placement.traits.add('CUSTOM_FAST');
    placement.intercept = ({ method, path }) => {
      const provider = device('br-ex');
      if (method === 'PUT' && path.endsWith(`${provider?.uuid}/traits`) && provider?.generation === 0) {
        Object.assign(provider, { generation: 1, traits: ['CUSTOM_FAST', 'CUSTOM_PHYSNET_OLD'] });
      }
      return undefined;
    };
    await placement.resume();
    await waitFor('the report', () => egressOf('br-two'));
    t.strictSame(
      device('br-ex')?.traits.filter((trait) => !trait.includes('VNIC')),
      ['CUSTOM_PHYSNET_PHYS_NET_1', 'CUSTOM_FAST'],
    );
  },
);

await t.test(
  'a typing mistake deletes nothing, and neither does another chassis of the hypervisor',
  async (t) => {
    const { logs, idle } = await start(t);
    await waitFor('the report', () => egressOf('br-two'));
    await offer('rp_tunnelled:7:7', 'rp_tunnelled:compute1', '', compute2);
    await waitFor("the other chassis' report", () => egressOf('rp_tunnelled'));
    await offer('br-ex:10G:20;br-two:32:', 'br-ex:compute1;br-two:compute1');
    await warned(logs, /bad or repeated entry .*br-ex:10G:20/);
    await idle();
    t.strictSame(
      ['br-ex', 'br-two', 'rp_tunnelled'].map((name) => egressOf(name)?.total),
      [10, 32, 7],
    );
    await setConfig('ovn-cms-options', '', compute2);
  },
);

await t.test('nothing is written in a dry run, or without the plugin', async (t) => {
  const { logs } = await start(t, { dryRun: true });
  await warned(logs, /resource_providers\//);
  t.strictSame(placement.writes, []);
  t.strictSame(placementControllers(defaultSettings()), []);
});

await t.test("an RPC agent's report says what was not accepted", async (t) => {
  const { services } = (await startManager(Sandbox.for(t), cloud, [])).context;
  const offered = {
    device_mappings: { physnet1: ['eth0', 'eth1'] },
    resource_provider_bandwidths: { eth0: { egress: 5, ingress: null }, eth1: { egress: 6 } },
    resource_provider_hypervisors: { eth1: 'absent' },
    resource_provider_inventory_defaults: { reserved: 1 },
  };
  const api = new PlacementApi(services.placement!);
  t.match(await writeOffer(api, offered, 'compute1', ['direct']), [/hypervisor absent/]);
  t.hasStrict(placement.named('compute1:NIC Switch agent:eth0'), {
    traits: ['CUSTOM_PHYSNET_PHYSNET1', 'CUSTOM_VNIC_TYPE_DIRECT'],
    inventories: { NET_BW_EGR_KILOBIT_PER_SEC: { reserved: 1, total: 5 } },
  });
});

await t.test("Nova's aggregates follow the mappings of routed segments", async (t) => {
  const { context } = await startManager(Sandbox.for(t), cloud, []);
  const routed = await cloud.sql.query<{ id: string }>(
    'SELECT DISTINCT segment_id AS id FROM subnets WHERE segment_id IS NOT NULL',
  );
  const [named = '', renamed = ''] = routed.map(({ id }) => id);
  await cloud.sql.query('DELETE FROM segmenthostmappings');
  const mappings = [
    [named, 'a'],
    [named, 'gateway'],
    [renamed, 'b'],
  ];
  await cloud.sql.query('INSERT INTO segmenthostmappings (segment_id, host) VALUES ?', [mappings]);
  placement.add('segment', { uuid: renamed, aggregates: ['second'] });
  nova.computeHosts = ['a', 'b'];
  nova.aggregates = [
    { id: 1, uuid: 'first', name: `Neutron segment id ${named}`, hosts: ['b', 'unasked'] },
    { id: 2, uuid: 'second', name: 'Renamed', hosts: [] },
    { id: 3, uuid: 'third', name: "The operator's", hosts: ['a'] },
  ];
  const align = () => alignSegmentAggregates(context, ['a', 'b', 'gateway']);

  nova.intercept = () => ({ status: 503 });
  await t.rejects(align(), { message: /HTTP 503/ });
  nova.intercept = undefined;
  await align();
  await align();
  t.strictSame(
    nova.aggregates.map(({ hosts }) => hosts),
    [['unasked', 'a'], ['b'], ['a']],
  );
  t.equal(nova.writes.length, 3);
});

await t.test("Placement's outage shows in the metrics, and takes no server out of service", async (t) => {
  placement.intercept = () => ({ status: 503 });
  const { manager, metric } = await start(t);
  await waitFor(
    'the failures',
    () => metric('ovnkeeper_controller_ready', { controller: 'placement' }) === 0,
  );
  t.same(Object.values(manager.checks()).filter(Boolean), []);
  t.same(
    ['placement', 'nova'].map((service) => metric('ovnkeeper_service_failing', { service })),
    [1, 0],
  );
});
