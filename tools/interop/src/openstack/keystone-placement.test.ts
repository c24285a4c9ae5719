import { clientFromConfig, type ServiceClient } from '@ovnkeeper/keystone';
import { loadSettings } from '@ovnkeeper/neutron';
import { NovaNotifier, statusEvent } from '@ovnkeeper/nova-notifier';
import {
  Sandbox,
  startCloud,
  startServer,
  StubNova,
  toIni,
  waitFor,
  type Overrides,
  withoutOpenStack,
} from '@ovnkeeper/testbed';
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import t from 'tap';
import { Keystone, startPlacement } from './services.js';

await t.test("Debian's Keystone and Placement", { skip: withoutOpenStack }, async (t) => {
  const sandbox = Sandbox.for(t);
  const keystone = await Keystone.start(sandbox);
  const placement = await startPlacement(sandbox, keystone);

  // Nova is a stub, but the real Keystone judges each token that it gets.
  const nova = await StubNova.start(sandbox);
  const inspect = (method: string, token: unknown) =>
    fetch(`${keystone.url}/v3/auth/tokens`, {
      method,
      headers: { 'x-auth-token': String(token), 'x-subject-token': String(token) },
    });
  nova.intercept = async ({ headers }) =>
    (await inspect('GET', headers['x-auth-token'])).ok ? undefined : { status: 401 };
  await keystone.register('compute', {
    public: `${nova.url}/public`,
    internal: `${nova.url}/internal/$(project_id)s`,
  });

  const novaClient = async (options: Overrides): Promise<ServiceClient> => {
    const file = sandbox.freshPath('nova.conf');
    writeFileSync(file, toIni(options));
    const client = clientFromConfig((await loadSettings([file])).nova, 'compute');
    if (!client) throw new Error('[nova] is not configured');
    sandbox.defer(() => client.close());
    return client;
  };
  const listWith = async (options: Overrides) =>
    (await (await novaClient(options)).request({ method: 'GET', path: '/os-aggregates' })).status;

  await t.test('a password logs in, also through auth_section, and the catalog is followed', async (t) => {
    t.equal(await listWith(keystone.login('nova')), 200);
    t.equal(nova.requests.at(-1)?.path, '/public/os-aggregates');
    const elsewhere = {
      'nova.auth_section': 'shared',
      ...keystone.login('shared'),
      'shared.auth_url': `${keystone.url}/v3/`,
    };
    t.equal(
      await listWith({ ...elsewhere, 'nova.endpoint_type': 'internal', 'nova.region_name': 'RegionOne' }),
      200,
    );
    t.match(nova.requests.at(-1)?.path, /^\/internal\/[0-9a-f]{32}\/os-aggregates$/);
    t.equal(
      await listWith({ ...keystone.login('nova'), 'nova.project_name': '', 'nova.system_scope': 'all' }),
      200,
    );
  });

  await t.test('a wrong password and a wrong region are told apart', async (t) => {
    await t.rejects(listWith({ ...keystone.login('nova'), 'nova.password': 'wrong' }), {
      message: /refused the cred/,
    });
    await t.rejects(listWith({ ...keystone.login('nova'), 'nova.region_name': 'Two' }), {
      message: /in region Two/,
    });
  });

  await t.test('an application credential logs in, by id and by name', async (t) => {
    const { users } = await keystone.admin<{ users: { id: string }[] }>('GET', '/users?name=admin');
    const { application_credential: made } = await keystone.admin<{
      application_credential: Record<string, string>;
    }>('POST', `/users/${users[0]?.id}/application_credentials`, {
      application_credential: { name: 'neutron' },
    });
    const common = {
      ...keystone.login('nova'),
      'nova.auth_type': 'v3applicationcredential',
      'nova.password': '',
      'nova.application_credential_secret': made.secret ?? '',
    };
    t.equal(await listWith({ ...common, 'nova.application_credential_id': made.id ?? '' }), 200);
    t.equal(await listWith({ ...common, 'nova.application_credential_name': 'neutron' }), 200);
  });

  await t.test('the notifier delivers after its token is revoked', async (t) => {
    const notifier = new NovaNotifier({ client: await novaClient(keystone.login('nova')) });
    const stop = new AbortController();
    const running = notifier.run(stop.signal);
    const port = { id: randomUUID(), device_owner: 'compute:nova', device_id: randomUUID() };
    notifier.notify(statusEvent(port, 'DOWN', 'ACTIVE'));
    await waitFor('the first event', () => nova.events.length === 1);

    const token = nova.requests.at(-1)?.headers['x-auth-token'];
    t.equal((await inspect('DELETE', token)).status, 204);
    notifier.notify(statusEvent(port, 'ACTIVE', 'DOWN'));
    await waitFor('the second event', () => nova.events.length === 2);
    stop.abort();
    await running;
    t.match(nova.events, [{ name: 'network-vif-plugged' }, { name: 'network-vif-unplugged' }]);
    t.not(nova.requests.at(-1)?.headers['x-auth-token'], token);
  });

  await t.test("the server keeps Placement's providers", async (t) => {
    const cloud = await startCloud(sandbox, 'full', keystone.login('placement'));
    const [chassis] = await cloud.sb.rows('Chassis', { hostname: 'compute1' });
    await cloud.sql.query('DELETE FROM ovn_hash_ring');
    const server = await startServer(sandbox, cloud, ['--role', 'events']);
    const logged = (text: string) => waitFor(text, () => server.process.stderr.includes(text));
    const pathOf = async (bridge: string) => {
      const query = new URLSearchParams({ name: `compute1:OVN Controller agent:${bridge}` }).toString();
      const found = await placement<{ resource_providers: { uuid: string }[] }>(
        'GET',
        `/resource_providers?${query}`,
      );
      return found.resource_providers.map(({ uuid }) => `/resource_providers/${uuid}`)[0];
    };
    const stateOf = async (bridge: string) =>
      placement<{ inventories: Record<string, { total: number }> }>(
        'GET',
        `${await pathOf(bridge)}/inventories`,
      );
    const egressOf = async (bridge: string) => (await stateOf(bridge)).inventories.NET_BW_EGR_KILOBIT_PER_SEC;

    await logged('no provider for the hypervisor compute1');
    await placement('POST', '/resource_providers', { name: 'compute1' });
    await waitFor('the report', () => egressOf('br-physnet2'), 120_000);
    t.hasStrict(await egressOf('br-physnet1'), { total: 1_000_000, min_unit: 10, allocation_ratio: 1 });
    const leaving = (await pathOf('br-physnet1')) ?? '';
    const { traits } = await placement<{ traits: string[] }>('GET', `${leaving}/traits`);
    t.ok(traits.includes('CUSTOM_PHYSNET_PHYSNET1') && traits.length === 9);

    const allocation = `/allocations/${randomUUID()}`;
    await placement('PUT', allocation, {
      allocations: { [leaving.slice(-36)]: { resources: { NET_BW_EGR_KILOBIT_PER_SEC: 100 } } },
      project_id: 'project',
      user_id: 'user',
      consumer_generation: null,
    });
    const options =
      'resource_provider_bandwidths=br-physnet2:7000:,resource_provider_hypervisors=br-physnet2:compute1,' +
      'resource_provider_inventory_defaults=allocation_ratio:1.1';
    await cloud.sb.setKey('Chassis', chassis?._uuid ?? '', 'other_config', 'ovn-cms-options', options);
    await logged(`refused DELETE ${leaving} with HTTP 409`);
    const settled = await stateOf('br-physnet2');
    t.strictSame(Object.keys(settled.inventories), ['NET_BW_EGR_KILOBIT_PER_SEC']);
    t.hasStrict(await egressOf('br-physnet2'), { total: 7000, min_unit: 1 });

    await placement('DELETE', allocation);
    await waitFor('the provider to go', async () => !(await pathOf('br-physnet1')), 120_000);
    await waitFor(
      'the retry to end',
      async () => (await server.metrics()).get('ovnkeeper_placement_waiting_hypervisors') === 0,
    );
    t.strictSame(await stateOf('br-physnet2'), settled, 'the retries raised no generation');
  });
});
