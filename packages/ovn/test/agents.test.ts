import { connect } from '@ovnkeeper/ovsdb';
import { installedSchemas, OvsdbServer, Sandbox, waitFor, wire } from '@ovnkeeper/testing';
import t from 'tap';
import {
  AgentCache,
  agentColumns,
  northbound,
  raiseGeneration,
  southbound,
  toNeutronAgent,
} from '../src/index.js';

const sandbox = Sandbox.for(t);
const nb = await OvsdbServer.start(sandbox, { schema: installedSchemas.northbound });
const sb = await OvsdbServer.start(sandbox, { schema: installedSchemas.southbound });
const nbGlobal = await nb.insert('NB_Global', {});
await sb.insert('SB_Global', {});

const start = Date.UTC(2026, 10, 1, 12);
const stampKey = 'neutron:liveness_check_at';
const metadata = (counter: number) => ({
  'neutron:ovn-metadata-id': 'meta',
  'neutron:ovn-metadata-sb-cfg': `${counter}`,
});
let now = start;

async function open() {
  const nbClient = await connect(northbound, { remotes: nb.remote });
  const sbClient = await connect(southbound, { remotes: sb.remote });
  sandbox.defer(() => Promise.all([nbClient.close(), sbClient.close()]));
  const cache = new AgentCache({
    nb: await nbClient.monitor(agentColumns.northbound),
    sb: await sbClient.monitor(agentColumns.southbound),
    downTimeMs: 75_000,
    now: () => now,
  });
  const list = async () => {
    await Promise.all([nbClient.barrier(), sbClient.barrier()]);
    return cache.listAll();
  };
  const states = async () => (await list()).map(({ id, state, lag }) => `${id} ${state} ${lag}`);
  return { cache, list, states };
}

const named = (name: string) => [['name', '==', name]];
const setGeneration = (nb_cfg: number) => nb.update('NB_Global', nbGlobal, { nb_cfg });
const remove = (table: string, name: string) => sb.transact({ op: 'delete', table, where: named(name) });
const answer = (name: string, nb_cfg: number, ids?: object) =>
  sb.transact({
    op: 'update',
    table: 'Chassis_Private',
    where: named(name),
    row: { nb_cfg, nb_cfg_timestamp: now, ...(ids && { external_ids: wire.map({ ...ids }) }) },
  });

function register(name: string, hostname: string, ids = {}, config = {}) {
  const encap = { type: 'geneve', ip: name, chassis_name: name };
  const chassis = { name, hostname, encaps: ['named-uuid', 'e'], other_config: wire.map(config) };
  const row = { name, chassis: ['named-uuid', 'c'], nb_cfg_timestamp: now, external_ids: wire.map(ids) };
  return sb.transact(
    { op: 'insert', table: 'Encap', row: encap, 'uuid-name': 'e' },
    { op: 'insert', table: 'Chassis', row: chassis, 'uuid-name': 'c' },
    { op: 'insert', table: 'Chassis_Private', row },
  );
}

t.beforeEach(async () => {
  now = start;
  await sb.transact(...['Chassis', 'Chassis_Private'].map((table) => ({ op: 'delete', table, where: [] })));
  await nb.update('NB_Global', nbGlobal, { nb_cfg: 0, external_ids: wire.map({}) });
});

await t.test(
  "all four kinds have upstream's ids and fields, whatever the system-id looks like",
  async (t) => {
    const config = {
      'ovn-cms-options': 'enable-chassis-as-gw,availability-zones=a:b',
      'ovn-bridge-mappings': 'p:br',
    };
    await register('not a UUID', 'host1', metadata(0), config);
    await register('two', 'host2', { ...metadata(0), 'neutron:ovn-neutron-agent-id': 'new' });
    const agents = (await (await open()).list()).map(toNeutronAgent);
    t.strictSame(agents[0], {
      id: 'not a UUID',
      agent_type: 'OVN Controller Gateway agent',
      binary: 'ovn-controller',
      topic: 'n/a',
      host: 'host1',
      admin_state_up: true,
      start_flag: true,
      alive: true,
      heartbeat_timestamp: '2026-11-01 12:00:00',
      availability_zone: 'a, b',
      description: '',
      configurations: { chassis_name: 'not a UUID', 'bridge-mappings': 'p:br' },
    });
    t.strictSame(
      agents.slice(1).map(({ id, agent_type, binary }) => [id, agent_type, binary]),
      [
        ['meta', 'OVN Metadata agent', 'neutron-ovn-metadata-agent'],
        ['two', 'OVN Controller agent', 'ovn-controller'],
        ['new', 'OVN Neutron agent', 'neutron-ovn-agent'],
      ],
    );
  },
);

await t.test('a VPN agent is listed beside the others, and lives by its own counter', async (t) => {
  const vpn = (counter: number) => ({
    'neutron:ovn-vpnagent-id': 'vpn',
    'neutron:ovn-vpnagent-sb-cfg': `${counter}`,
  });
  await register('one', 'host', { ...metadata(0), ...vpn(0) }, { 'ovn-cms-options': 'availability-zones=a' });
  const { cache, list, states } = await open();
  await cache.setDescription('vpn', 'tunnels');
  const [controller, , agent] = (await list()).map(toNeutronAgent);
  const own = { id: 'vpn', agent_type: 'VPN Agent', binary: 'neutron-ovn-vpn-agent', description: 'tunnels' };
  t.strictSame(agent, { ...controller, ...own });
  t.match(await sb.rows('Chassis_Private'), [
    { external_ids: { 'neutron:description-vpnagent': 'tunnels' } },
  ]);

  now += 80_000;
  await setGeneration(2);
  await answer('one', 2, { ...metadata(2), ...vpn(0) });
  t.strictSame(await states(), ['one current 0', 'meta current 0', 'vpn dead 2']);
  await answer('one', 2, { ...metadata(4), ...vpn(4) });
  now += 80_000;
  await setGeneration(4);
  t.strictSame(await states(), ['one dead 2', 'meta dead 0', 'vpn current 0']);
  t.strictSame([cache.list().length, (await cache.delete('vpn')).length, await states()], [2, 2, []]);
});

await t.test('an agent that is catching up is behind, not dead', async (t) => {
  await register('one', 'host');
  const { states } = await open();
  now += 3_600_000;
  await setGeneration(1);
  t.strictSame(await states(), ['one current 1'], 'a ping after a quiet hour kills nobody');
  await answer('one', 1);
  await setGeneration(30);
  now += 74_000;
  t.strictSame(await states(), ['one behind 29']);
  now += 1000;
  t.strictSame(await states(), ['one dead 29']);
});

await t.test(
  'a live controller does not keep its metadata agent alive, and a dead one takes it along',
  async (t) => {
    await register('one', 'host', metadata(0));
    const { states } = await open();
    now += 80_000;
    await setGeneration(2);
    await answer('one', 2);
    t.strictSame(await states(), ['one current 0', 'meta dead 2']);
    await answer('one', 2, metadata(4));
    t.strictSame(await states(), ['one current 0', 'meta current 0']);
    now += 80_000;
    await setGeneration(4);
    t.strictSame(await states(), ['one dead 2', 'meta dead 0']);
  },
);

await t.test('a new cache does not revive a metadata agent that fell silent long ago', async (t) => {
  await register('one', 'host');
  await setGeneration(50);
  await answer('one', 50, metadata(3));
  t.strictSame(await (await open()).states(), ['one current 0', 'meta dead 47']);
  await answer('one', 50, metadata(48));
  const { states } = await open();
  t.strictSame(await states(), ['one current 0', 'meta behind 2']);
  now += 20_000;
  t.strictSame(await states(), ['one current 0', 'meta dead 2']);
});

await t.test(
  'a new cache can wait to tell a dead metadata agent from one that is about to answer',
  async (t) => {
    await setGeneration(5);
    for (const name of ['dead', 'slow']) {
      await register(name, name);
      await answer(name, 5, { ...metadata(3), 'neutron:ovn-metadata-id': `${name}-meta` });
    }
    const { cache, states } = await open();
    await cache.settle({ only: ({ host }) => host === 'other', onWait: () => t.fail('nothing to wait for') });
    let awaited: string[] = [];
    const settled = cache.settle({ onWait: (agents) => (awaited = agents.map(({ id }) => id)) }).then(states);
    await answer('slow', 5, { ...metadata(5), 'neutron:ovn-metadata-id': 'slow-meta' });
    await states();
    now += 15_000;
    t.strictSame(await settled, [
      'dead current 0',
      'dead-meta dead 2',
      'slow current 0',
      'slow-meta current 0',
    ]);
    t.strictSame(awaited, ['dead-meta', 'slow-meta']);
  },
);

await t.test('a metadata agent that let the last ping pass gets no fresh time from the next', async (t) => {
  await register('one', 'host');
  await setGeneration(5);
  await answer('one', 5, metadata(4));
  now += 40_000;
  const { cache, states } = await open();
  t.strictSame(await states(), ['one current 0', 'meta current 1']);
  await cache.ping();
  t.strictSame(await states(), ['one current 1', 'meta dead 2']);
});

await t.test(
  'however many servers list agents, the chassis are pinged once in half of agent_down_time',
  async (t) => {
    const servers = [await open(), await open(), await open()];
    const pingAll = async () => {
      await Promise.all(servers.map(({ list }) => list()));
      await Promise.all(servers.flatMap(({ cache }) => [cache.ping(), cache.ping()]));
      return (await nb.rows('NB_Global'))[0];
    };
    t.match(await pingAll(), { nb_cfg: 1, external_ids: { [stampKey]: '2026-11-01 12:00:00.000000+00:00' } });
    now += 36_900;
    t.match(await pingAll(), { nb_cfg: 1 });
    now += 100;
    t.match(await pingAll(), { nb_cfg: 2 });

    now += 600_000;
    const stamps = {
      '2026-11-01 12:10:30.123456+00:00': 2,
      '2026-11-01 12:11:00': 2,
      nonsense: 3,
      '2090-01-01 00:00:00+00:00': 4,
    };
    for (const [stamp, nb_cfg] of Object.entries(stamps)) {
      await nb.setKey('NB_Global', nbGlobal, 'external_ids', stampKey, stamp);
      t.match(await pingAll(), { nb_cfg }, stamp);
    }
  },
);

await t.test('of two that raise one generation, one wins and the other learns its value', async (t) => {
  const client = await connect(northbound, { remotes: nb.remote });
  t.teardown(() => client.close());
  const replica = await client.monitor(agentColumns.northbound);
  t.strictSame(await Promise.all(['a', 'b'].map((key) => raiseGeneration(replica, key, now))), [
    { generation: 1, won: true },
    { generation: 1, won: false },
  ]);
  t.same(Object.keys(replica.rows('NB_Global')[0]!.external_ids), ['a']);
});

await t.test('a Chassis_Private without its Chassis is listed as down, and can be deleted', async (t) => {
  await register('one', 'host', metadata(0));
  const running = await open();
  await remove('Chassis', 'one');
  t.match(await running.list(), [
    { host: 'host', alive: false },
    { id: 'meta', alive: false },
  ]);
  const fresh = await open();
  t.strictSame(await fresh.states(), ['one removed 0', 'meta removed 0']);
  await fresh.cache.delete('meta');
  t.strictSame(await sb.rows('Chassis_Private'), []);
  t.strictSame([await fresh.list(), await running.list()], [[], []]);
});

await t.test(
  'deleting removes both rows, tells the other servers, and lets the chassis come back',
  async (t) => {
    await register('one', 'host', metadata(0));
    await register('two', 'other');
    const [here, there] = [await open(), await open()];
    t.match(await here.cache.delete('one'), [{ id: 'one' }, { id: 'meta' }]);
    const { Chassis, Chassis_Private, SB_Global } = await sb.dump();
    t.strictSame([Chassis?.length, Chassis_Private?.length, SB_Global?.[0]?.external_ids], [1, 1, {}]);
    t.strictSame(await there.states(), ['two current 0']);
    await register('one', 'host', metadata(0));
    t.equal((await there.list()).length, 3);
    await t.rejects(here.cache.delete('three'), { name: 'AgentNotFoundError' });
  },
);

await t.test('an agent that stopped stays listed until a Python worker says to forget it', async (t) => {
  await register('one', 'host', metadata(0));
  const { states } = await open();
  await remove('Chassis_Private', 'one');
  t.strictSame(await states(), ['one removed 0', 'meta removed 0']);
  const announce = (ids: object) =>
    sb.transact({ op: 'update', table: 'SB_Global', where: [], row: { external_ids: wire.map({ ...ids }) } });
  await announce({ delete_agent: 'one' });
  t.strictSame(await states(), ['meta removed 0']);
  await announce({});
});

await t.test('a reinstalled host has two chassis, and the newer one is marked as the live one', async (t) => {
  await register('old', 'host');
  now += 600_000;
  await register('new', 'host');
  await setGeneration(2);
  await answer('new', 2);
  t.strictSame(
    (await (await open()).list()).map(({ id, alive, replacedBy }) => [id, alive, replacedBy]),
    [
      ['new', true, undefined],
      ['old', false, 'new'],
    ],
  );
});

await t.test("a description is written where it is read, and is the agent's own", async (t) => {
  await register('one', 'host', metadata(0));
  const [here, there] = [await open(), await open()];
  await here.cache.setDescription('meta', 'rack "7"');
  await waitFor('the description', () => there.cache.get('meta')?.description);
  t.strictSame(
    there.cache.list().map(({ description }) => description),
    ['', 'rack "7"'],
  );
});
