// Real Nova and Placement hear only from ovnkeeper here: Python's own settings for them name a stub.
import { isolate, METADATA_URLS, Sandbox, withoutStack } from '@ovnkeeper/testbed';
import t from 'tap';
import type { Resource } from '../api/neutron-api.js';
import { Hypervisor, metadataOf, type Instance } from './hypervisor.js';
import { COMPUTE_HOST, Nova } from './nova.js';
import { Stack, until } from './stack.js';

const skip = withoutStack || isolate();
const TIMEOUT_MS = 3_600_000;
const BANDWIDTH = `resource_provider_bandwidths=br-physnet1:9000:9000,resource_provider_hypervisors=br-physnet1:${COMPUTE_HOST}`;

t.setTimeout(TIMEOUT_MS);

await t.test('instances of a real Nova', { skip, timeout: TIMEOUT_MS }, async (t) => {
  const stack = await Stack.start(Sandbox.for(t));
  const { api, keystone, neutron } = stack;
  const [nova] = await Promise.all([Nova.start(stack), neutron.run('up')]);
  const hypervisor = await Hypervisor.start(stack, nova, BANDWIDTH);
  let agent = await hypervisor.agentHost.startAgent();
  const network = await stack.createNetwork('192.0.2.0/24', {
    'provider:network_type': 'vlan',
    'provider:physical_network': 'physnet1',
  });
  const stubHeard = async ({ port }: Instance): Promise<string[]> =>
    (await neutron.novaEvents()).filter(({ tag }) => tag === port.id).map(({ name }) => name);
  const novaGot = (event: string, { id, port }: Instance): boolean =>
    nova.process.stderr.includes(`Creating event ${event}:${port.id} for instance ${id}`);

  const unheard = await hypervisor.plug(await hypervisor.create('unheard', { network_id: network.id }));
  await until("Python's event", async () => (await stubHeard(unheard)).includes('network-vif-plugged'));
  t.equal(await nova.status(unheard.id), 'BUILD', "without the server, Python's event boots nothing");

  const services = { ...keystone.login('nova'), ...keystone.login('placement') };
  const server = await stack.startServer(services);
  const device = await until("the bridge's bandwidth in Placement", async () => {
    const path =
      '/resource_providers?resources=NET_BW_EGR_KILOBIT_PER_SEC:9000&required=CUSTOM_PHYSNET_PHYSNET1';
    return (await nova.placement<{ resource_providers: Resource[] }>('GET', path)).resource_providers[0];
  });
  const policy = await api.create('qos/policies', { name: 'guaranteed' });
  await api.create(`qos/policies/${policy.id}/minimum_bandwidth_rules`, { min_kbps: 1000 });
  const waiting = await hypervisor.create('ours', { network_id: network.id, qos_policy_id: policy.id });
  t.hasStrict(
    await nova.placement('GET', `/allocations/${waiting.id}`),
    { allocations: { [device.uuid]: { resources: { NET_BW_EGR_KILOBIT_PER_SEC: 1000 } } } },
    "Nova schedules a port's guarantee on the server's provider",
  );
  t.equal(await nova.status(waiting.id), 'BUILD', 'the instance waits for its port');

  // With no API worker there is no other handler of OVN's events.
  await neutron.run('down', 'api');
  const ours = await hypervisor.plug(waiting);
  await until('the event', () => novaGot('network-vif-plugged', ours));
  t.notOk((await stubHeard(ours)).includes('network-vif-plugged'), 'Python has sent no event');
  await neutron.run('up');
  t.equal(await nova.built(ours.id), 'ACTIVE', "the server's event makes it ACTIVE");
  t.equal(await nova.status(unheard.id), 'BUILD', 'the instance that had no event still waits');

  t.equal(await metadataOf(ours, '/latest/user-data'), 'for ours', 'it reads its own user data');
  t.equal(await metadataOf(unheard, '/latest/user-data'), 'for unheard', 'and so does its neighbour');
  t.equal(await metadataOf(ours, '/latest/meta-data/local-ipv4'), ours.address);
  t.has(JSON.parse(await metadataOf(ours, '/openstack/latest/meta_data.json')), {
    uuid: ours.id,
    name: 'ours',
  });
  t.has(JSON.parse(await metadataOf(ours, '/openstack/latest/network_data.json')), {
    links: [{ vif_id: ours.port.id, ethernet_mac_address: ours.port.mac_address }],
  });
  const ask = async (path: string, ...curlArgs: string[]): Promise<number> =>
    (await ours.vm.fetch(METADATA_URLS[4] + path, ...curlArgs)).status;
  t.equal(await ask('/openstack/latest/password', '-d', 'sealed'), 200, 'it stores a password');
  t.equal(await ask('/latest/meta-data/nothing'), 404);
  await agent.stop();
  agent = await hypervisor.agentHost.startAgent({ 'DEFAULT.metadata_proxy_shared_secret': 'wrong' });
  await until('the network to be served', () => agent.stderr.includes('serving a network'));
  t.equal(await ask('/latest/user-data'), 403, 'Nova checks the signature');

  await neutron.run('down', 'api');
  await ours.vm.unplug();
  const received = `Received unexpected event network-vif-unplugged-${ours.port.id}`;
  await until('nova-compute to get the event', () => nova.process.stderr.includes(received));
  t.notOk(
    (await stubHeard(ours)).includes('network-vif-unplugged'),
    "network-vif-unplugged is the server's too",
  );

  await neutron.run('up');
  await server.process.stop();
  await unheard.vm.unplug();
  await until("Python's event", async () => (await stubHeard(unheard)).includes('network-vif-unplugged'));
  await stack.startServer({ ...services, 'ovnkeeper.repeat_plug_events': true });
  await hypervisor.plug(unheard);
  t.equal(
    await nova.built(unheard.id),
    'ACTIVE',
    'repeat_plug_events makes up for an event that Python lost',
  );
});
