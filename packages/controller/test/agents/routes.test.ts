import { Sandbox, startCloud, startServer, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'full', { 'DEFAULT.agent_down_time': 3600 });
await cloud.sql.query(
  `INSERT INTO agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
   VALUES ('dhcp', 'DHCP agent', 'neutron-dhcp-agent', 'dhcp_agent', 'net1', '2020-01-01', '2020-01-01', '2020-01-02', '{"cut')`,
);
const server = await startServer(sandbox, cloud, ['--role', 'events']);

async function get(path: string) {
  const response = await fetch(`${server.url}/v2.0/${path}`);
  return { status: response.status, body: JSON.parse(await response.text()) };
}
const generation = async () => (await cloud.nb.rows('NB_Global'))[0]?.nb_cfg;

await t.test('the list holds every chassis and RPC agent, and pings once', async (t) => {
  const before = await generation();
  const [{ body }] = await Promise.all([get('agents'), get('agents.json')]);
  await get('agents');
  t.equal(await generation(), before + 1);
  const ids = body.agents.map(({ id }) => id);
  for (const { name } of await cloud.sb.rows('Chassis')) t.ok(ids.includes(name));
  t.hasStrict(body.agents.at(-1), { id: 'dhcp', alive: false, heartbeat_timestamp: '2020-01-02 00:00:00' });
});

await t.test('filters and fields narrow it', async (t) => {
  t.strictSame((await get('agents?host=compute1&host=net1&binary=ovn-controller&fields=host')).body, {
    agents: [{ host: 'compute1' }],
  });
  t.strictSame((await get('agents?alive=False&topic=dhcp_agent&fields=id')).body, {
    agents: [{ id: 'dhcp' }],
  });
  t.equal((await get('agents?colour=red')).status, 400);
});

await t.test('one agent is shown by its id', async (t) => {
  const [first] = (await get('agents')).body.agents;
  t.strictSame((await get(`agents/${first.id}`)).body, { agent: first });
  t.equal((await get('agents/dhcp')).body.agent.host, 'net1');
  t.hasStrict(await get('agents/%zz'), { status: 404, body: { NeutronError: { type: 'AgentNotFound' } } });
});

await t.test("a router's gateways come with their priorities", async (t) => {
  const routers = new Set((await cloud.nb.rows('Logical_Router')).map(({ name }) => name));
  const group = (await cloud.nb.rows('HA_Chassis_Group')).find(
    ({ name, ha_chassis }) => routers.has(name) && ha_chassis.length > 2,
  );
  const members = (await cloud.nb.rows('HA_Chassis')).filter(({ _uuid }) =>
    group?.ha_chassis.includes(_uuid),
  );
  const { agents } = (await get(`routers/${group?.name.replace('neutron-', '')}/l3-agents`)).body;
  t.ok(members.length > 2);
  t.strictSame(
    agents.map(({ id, ha_chassis_priority }) => [id, ha_chassis_priority]),
    members
      .toSorted((a, b) => b.priority - a.priority)
      .map(({ chassis_name, priority }) => [chassis_name, priority]),
  );
  const id = group?.name.replace('neutron-', '');
  t.strictSame((await get(`routers/${id}`)).body, { router: { id } });
  t.equal((await get('routers/unknown')).status, 404);
  t.strictSame((await get('routers/unknown/l3-agents')).body, { agents: [] });
});

await t.test('a stale view is not served', async (t) => {
  await cloud.sb.process?.stop();
  await t.resolves(waitFor('a refusal', async () => (await get('agents')).status === 503));
});
