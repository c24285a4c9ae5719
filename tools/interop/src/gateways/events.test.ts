// Chassis and gateway events: once handled by upstream alone and by ovnkeeper alone, and then by both together.
import { isDeepStrictEqual } from 'node:util';
import {
  fixture,
  GatewayProbe,
  Sandbox,
  startCloud,
  startReference,
  startServer,
  waitFor,
  withoutReference as skip,
  type OvsdbAccess,
  type Reference,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { NeutronApi } from '../api/neutron-api.js';

const PATIENCE_MS = 180_000;
const HEAD_START_SECONDS = 3;
const BOTH = ['physnet1', 'physnet2'];

interface Side {
  nb: OvsdbAccess;
  probe: GatewayProbe;
  /** Each row as its values, separated by tabs. */
  query(sql: string): Promise<string[]>;
}

const sandbox = Sandbox.for(t);
let started: Promise<Reference> | undefined;
const reference = () =>
  (started ??= startReference(sandbox, { load: fixture('clouds/full'), switches: ['--no-northd'] }));

const routerGroups = async (probe: GatewayProbe) =>
  Object.entries(await probe.groups())
    .filter(([, { ids }]) => !ids['neutron:network_id'])
    .sort(([left], [right]) => left.localeCompare(right));

/** Plays the events, waiting for the effect of each, and returns the rows that they bear on. */
async function play(side: Side) {
  const { probe } = side;
  const query = (sql: string) => side.query(sql);
  const until = (what: string, probe: () => Promise<unknown>) => waitFor(what, probe, PATIENCE_MS);
  const mappings = (host: string) =>
    query(`SELECT segment_id FROM segmenthostmappings WHERE host = '${host}' ORDER BY 1`);
  const rows: Record<string, unknown> = {};

  const [routerPort = ''] = (await probe.group('main')).ports;
  const portId = routerPort.slice('lrp-'.length);
  for (const host of ['gateway4', 'compute3']) {
    await probe.claim(`cr-${routerPort}`, host);
    const port = await until(`the gateway port to move to ${host}`, async () => {
      const [switchPort] = await side.nb.rows('Logical_Switch_Port', { name: portId });
      const [settled] = await query(
        `SELECT 1 FROM ports JOIN standardattributes a ON a.id = standard_attr_id
         JOIN ovn_revision_numbers r ON resource_uuid = ports.id AND r.resource_type = 'ports'
         WHERE ports.id = '${portId}' AND status = 'ACTIVE' AND r.revision_number = a.revision_number`,
      );
      return settled && switchPort?.external_ids['neutron:host_id'] === host && switchPort;
    });
    const [binding = ''] = await query(
      `SELECT b.host, vif_type, vnic_type, profile, b.status, level, driver, segment_id, vif_details
       FROM ml2_port_bindings b JOIN ml2_port_binding_levels USING (port_id) WHERE port_id = '${portId}'`,
    );
    const values = binding.split('\t');
    const { options, external_ids } = port as { options: object; external_ids: object };
    rows[`port on ${host}`] = [
      JSON.parse(values.pop() ?? ''),
      values,
      // Upstream writes this on some paths only. OVN does not read it on a router's port, so it is not kept up.
      { ...options, 'requested-chassis': '' },
      { ...external_ids, 'neutron:revision_number': '' },
    ];
  }

  await probe.addChassis('compute4', { options: '', physnets: ['rack1', 'physnet2'] });
  await until('mappings', async () => (await mappings('compute4')).length);
  const added = (rows.added = await mappings('compute4'));
  await probe.changeChassis('compute4', { options: '', physnets: ['physnet1'] });
  await until('other mappings', async () => !isDeepStrictEqual(await mappings('compute4'), added));
  rows.changed = await mappings('compute4');

  await probe.addChassis('edge', { physnets: ['physnet9'] });
  await until('the unhosted router to be placed', async () => (await probe.groups()).unhosted);
  await probe.removeChassis('gateway3');
  await until('gateway3 to leave', async () =>
    (await routerGroups(probe)).every(([, { hosts }]) => !hosts.includes('gateway3')),
  );
  await until('its mappings to go', async () => (await mappings('gateway3')).length === 0);
  rows.mappings = await query('SELECT host, segment_id FROM segmenthostmappings ORDER BY 1, 2');
  rows.routers = (await routerGroups(probe)).map(([name, { ids, hosts, ports }]) => [
    name,
    ids,
    hosts[0],
    ports,
  ]);
  rows.pin = await probe.pin('on-geneve');
  const { hosts, priorities } = await probe.group('no-snat');
  rows.hinted = [hosts, priorities];
  return { rows, groups: await probe.groups() };
}

await t.test("the same events give upstream's rows", { skip }, async (t) => {
  const upstream = await reference();
  // With two gateway ports on one router, upstream's whole rescheduling fails on a dangling reference.
  const api = new NeutronApi(upstream.apiUrl);
  const [[router], [network]] = [
    await api.list('routers', 'name=multihomed'),
    await api.list('networks', 'name=ext-flat'),
  ];
  for (const { id } of await api.list('floatingips', `router_id=${router?.id}`))
    await api.request('DELETE', `floatingips/${id}`);
  await api.request('PUT', `routers/${router?.id}/remove_external_gateways`, {
    router: { external_gateways: [{ network_id: network?.id }] },
  });
  const start = sandbox.freshPath('start');
  await upstream.run('dump', start);

  const theirs = await play({
    nb: upstream.nb,
    probe: new GatewayProbe(upstream),
    query: async (sql) => (await upstream.run('sql', '-NBr', '-e', sql)).split('\n').filter(Boolean),
  });

  const alone = Sandbox.for(t);
  const cloud = await startCloud(alone, start);
  await startServer(alone, cloud, ['--role', 'events']);
  const ours = await play({
    nb: cloud.nb,
    probe: new GatewayProbe(cloud),
    query: async (sql) => (await cloud.sql.query(sql)).map((row) => Object.values(row).join('\t')),
  });

  for (const [name, rows] of Object.entries(theirs.rows)) t.same(ours.rows[name], rows, name);
  t.ok(theirs.groups.main?.hosts.includes('edge'), 'upstream appends a chassis that lacks the physnet');
  t.notOk(ours.groups.main?.hosts.includes('edge'), 'ovnkeeper does not');
});

await t.test('beside live API workers the groups settle, and are right', { skip }, async (t) => {
  const upstream = await reference();
  const probe = new GatewayProbe(upstream);
  const api = new NeutronApi(upstream.apiUrl);
  const flags = [
    '--role',
    'events',
    '--ovnkeeper-python_head_start',
    String(HEAD_START_SECONDS),
    '--ovnkeeper-sweep_interval',
    '4',
    '--ovnkeeper-adopt_groups',
  ];
  const server = await startServer(Sandbox.for(t), upstream, flags);

  /** Waits for a right state that then lasts through several sweeps and head starts. */
  async function settles(
    step: string,
    isRight: (groups: Awaited<ReturnType<GatewayProbe['groups']>>) => unknown,
  ) {
    let [last, since] = [{}, 0];
    const groups = await waitFor(
      `the groups to settle ${step}`,
      async () => {
        const now = await probe.groups();
        const state = { now, writes: (await server.metrics()).get('ovnkeeper_gateway_group_changes_total') };
        if (!isRight(now) || !isDeepStrictEqual(state, last)) [last, since] = [state, Date.now()];
        return Date.now() - since > 5 * HEAD_START_SECONDS * 1000 && now;
      },
      PATIENCE_MS,
    );
    t.same(
      [groups.front?.hosts, groups['project-vlan']?.hosts],
      [groups.main?.hosts, groups.main?.hosts],
      step,
    );
    return groups;
  }

  const before = await settles('at the start', (groups) => !groups.main?.hosts.includes('edge'));
  await probe.addChassis('gateway7', {
    options: 'enable-chassis-as-gw,availability-zones=az2',
    physnets: BOTH,
  });
  await probe.addChassis('gateway8', { physnets: ['physnet2'] });
  const joined = await settles(
    'after two chassis join',
    (groups) => groups['no-snat']?.hosts.includes('gateway7') && !groups.main?.hosts.includes('gateway8'),
  );
  for (const [name, { hosts }] of await routerGroups(probe))
    t.equal(hosts[0], before[name]?.hosts[0], `${name} keeps its primary`);

  const [external] = await api.list('networks', 'name=ext-flat');
  const network = await api.create('networks', { name: 'new-network', project_id: 'p' });
  const subnet = await api.create('subnets', {
    network_id: network.id,
    ip_version: 4,
    cidr: '10.99.0.0/24',
    project_id: 'p',
  });
  const port = await api.create('ports', {
    network_id: network.id,
    'binding:vnic_type': 'direct',
    project_id: 'p',
  });
  const router = await api.create('routers', {
    name: 'new-router',
    external_gateway_info: { network_id: external?.id },
    project_id: 'p',
  });
  await api.request('PUT', `routers/${router.id}/add_router_interface`, { subnet_id: subnet.id });
  await api.update('ports', port.id, { name: 'renamed' });
  const lost = joined.main?.hosts[0] ?? '';
  await probe.removeChassis(lost);
  const after = await settles(
    'after a new router and a lost chassis',
    (groups) =>
      Object.values(groups).every(({ hosts }) => !hosts.includes(lost)) &&
      isDeepStrictEqual(groups['new-network']?.hosts, groups['new-router']?.hosts),
  );
  t.same([after.main?.hosts[0], after['new-network']?.ports], [joined.main?.hosts[1], [port.id]]);

  const [, standby = ''] = after.main?.hosts ?? [];
  await api.request(
    'DELETE',
    `agents/${(await probe.chassis(standby)).name}/l3-routers/${after.main?.ids['neutron:router_id']}`,
  );
  await settles(
    'after the API removes a standby, which is not put back',
    (groups) => !groups.main?.hosts.includes(standby),
  );
});
