import {
  bin,
  fixture,
  output,
  Sandbox,
  startReference,
  startServer,
  waitFor,
  withoutReference,
} from '@ovnkeeper/testbed';
import t from 'tap';

interface Listed {
  id: string;
  alive: boolean;
}

const byId = (agents: Listed[]) => Object.fromEntries(agents.map((agent) => [agent.id, agent]));
/** Upstream lists a chassis' zones in the order of a Python set, which differs from run to run. */
const sortZones = (text: string) =>
  text.replace(/az\d(, az\d)+/g, (zones) => zones.split(', ').sort().join(', '));
const agentsAt = async (url: string) =>
  (JSON.parse(sortZones(await (await fetch(url)).text())) as { agents: Listed[] }).agents;

await t.test("agents, beside upstream's API", { skip: withoutReference }, async (t) => {
  const sandbox = Sandbox.for(t);
  const overrides = { 'DEFAULT.agent_down_time': 7200 };
  const upstream = await startReference(sandbox, { load: fixture('clouds/full'), overrides });
  await upstream.script('scenario.py', 'heartbeat');
  await upstream.run(
    'sql',
    '-e',
    `INSERT INTO agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
     VALUES (uuid(), 'NIC Switch agent', 'neutron-sriov-nic-agent', 'N/A', 'sriov1', now(), now(), now(), '{"devices": 0}')`,
  );
  const server = await startServer(sandbox, upstream, ['--role', 'events']);
  const ctl = (...args: string[]) => output('node', [bin('ovnkeeper'), ...upstream.configArgs, ...args]);
  const theirs = (path: string) => agentsAt(`${upstream.apiUrl}/v2.0/${path}`);
  const ours = (path: string) => agentsAt(`${server.url}/v2.0/${path}`);

  await t.test('the listener and the command give the same objects', async (t) => {
    const expected = byId(await theirs('agents'));
    t.ok(Object.keys(expected).length > 10);
    t.strictSame(byId(await ours('agents')), expected);
    t.strictSame(byId(JSON.parse(await ctl('agents', 'list', '--format=json'))), expected);
    for (const { name } of await upstream.nb.rows('Logical_Router')) {
      const path = `routers/${name.replace('neutron-', '')}/l3-agents`;
      t.strictSame(byId(await ours(path)), byId(await theirs(path)), path);
    }
  });

  await t.test('the openstack command prints the same against either', async (t) => {
    const openstack = async (url: string, ...args: string[]) => {
      const connection = ['--os-auth-type=none', `--os-endpoint=${url}`];
      const text = await upstream.run(
        'exec',
        'openstack',
        ...connection,
        'network',
        'agent',
        ...args,
        '-f',
        'value',
      );
      return sortZones(text).trim().split('\n').sort();
    };
    const group = (await upstream.nb.rows('Logical_Router_Port')).find((port) => port.ha_chassis_group);
    const router = group?.external_ids['neutron:router_name'].replace('neutron-', '');
    const [agent] = await ours('agents');
    for (const args of [
      ['list'],
      ['list', '--host', 'compute1'],
      ['show', agent?.id ?? ''],
      ['list', '--router', router],
    ]) {
      t.strictSame(
        await openstack(server.url, ...args),
        await openstack(upstream.apiUrl, ...args),
        args.join(' '),
      );
    }
  });

  await t.test('a deletion by either side is known to the other', async (t) => {
    const [first, second] = await upstream.sb.rows('Chassis');
    await ctl('agents', 'delete', first?.name, '--yes');
    const isGone = async (agents: Promise<Listed[]>) => (await agents).length === 0;
    await t.resolves(waitFor('upstream to forget', () => isGone(theirs(`agents?host=${first?.hostname}`))));
    t.notOk(byId(await theirs('agents'))[first?.name]);
    await fetch(`${upstream.apiUrl}/v2.0/agents/${second?.name}`, { method: 'DELETE' });
    await t.resolves(waitFor('the server to forget', () => isGone(ours(`agents?id=${second?.name}`))));
  });
});
