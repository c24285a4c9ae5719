// The steps of docs/adopting.md on a cloud that runs all of Python, and then each way back, under two instances that keep talking.
import { RpcTransport } from '@ovnkeeper/oslo-messaging';
import {
  bin,
  contentDifferences,
  GatewayProbe,
  isolate,
  NetworkNamespace,
  northboundContent,
  RabbitMq,
  repositoryRoot,
  run,
  Sandbox,
  spawnUpstreamAgent,
  sriovAgentState,
  wire,
  withoutStack,
  type Content,
  type Overrides,
  type Process,
  type TestServer,
} from '@ovnkeeper/testbed';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { Hypervisor, metadataOf } from './hypervisor.js';
import { COMPUTE_HOST, Nova } from './nova.js';
import { holdsLock, Stack, until } from './stack.js';

const skip = withoutStack || isolate();
const TIMEOUT_MS = 3_600_000;
const CONTROLLERS = ['controller1', 'controller2'];
const EVERY_ROLE = 'events,periodic,maintenance,rpc';
const LIVENESS = /^NB_Global\[\] (\w+_cfg|\w+_timestamp|external_ids:neutron:(liveness_check_at|nb_cfg_bump_at))$/;

t.setTimeout(TIMEOUT_MS);

await t.test('adoption, and the way back', { skip, timeout: TIMEOUT_MS }, async (t) => {
  const sandbox = Sandbox.for(t);
  const [stack, broker] = await Promise.all([Stack.start(sandbox), RabbitMq.start(sandbox)]);
  const { api, keystone, neutron } = stack;
  await neutron.configure({
    ...keystone.login('nova'),
    ...keystone.login('placement'),
    'DEFAULT.transport_url': broker.url,
    'DEFAULT.rpc_workers': 1,
  });
  const hosts = stack.fakeHosts();
  for (const gateway of ['gateway1', 'gateway2', 'gateway3'])
    await hosts.add(randomUUID(), gateway, 'enable-chassis-as-gw');
  const [nova] = await Promise.all([Nova.start(stack), neutron.run('up', '--maintenance', '--periodic', '--rpc')]);
  const hypervisor = await Hypervisor.start(stack, nova);
  const { agentHost } = hypervisor;
  const startPythonAgent = (): Promise<Process> =>
    spawnUpstreamAgent(sandbox, 'neutron-ovn-metadata-agent', agentHost.configArgs({ 'DEFAULT.agent_down_time': 75 }));
  let agent = await startPythonAgent();

  const external_gateway_info = { network_id: (await stack.createPublicNetwork()).id };
  const router = await api.create('routers', { name: 'edge', external_gateway_info });
  const [red, blue] = [await stack.createNetwork('192.0.2.0/24'), await stack.createNetwork('203.0.113.0/24')];
  for (const { subnet } of [red, blue])
    await api.request('PUT', `routers/${router.id}/add_router_interface`, { subnet_id: subnet.id });
  const spare = await api.create('ports', { name: 'spare', network_id: red.id });
  const first = await hypervisor.boot('first', { network_id: red.id });
  const second = await hypervisor.boot('second', { network_id: blue.id });
  await until('a path through the router', () => first.vm.pings(second.address));
  const ping = sandbox.spawn(...first.vm.namespace.command('ping', ['-n', second.address]));

  const transport = new RpcTransport({ url: broker.url, exchange: 'neutron' });
  const stopTransport = new AbortController();
  const transporting = transport.run(stopTransport.signal);
  sandbox.defer(() => (stopTransport.abort(), transporting));
  const reports = transport.client({ topic: 'q-reports-plugin', timeoutMs: 20_000 });
  async function checkRpc(t: Test, host: string): Promise<void> {
    const agent_state = { agent_state: sriovAgentState(host) };
    await until('an RPC server', () => reports.call('report_state', { agent_state, time: new Date().toISOString().replace('Z', '000') }));
    t.match(await api.list('agents', `host=${host}`), [{ alive: true }], 'an SR-IOV agent can register');
  }

  let servers: TestServer[] = [];
  async function stopServers(): Promise<void> {
    for (const { process } of servers.splice(0)) t.equal((await process.stop()).status, 0, 'a server stops');
  }
  const journalOf = (step: string, host: string): string => sandbox.path(`${step}-${host}.jsonl`);
  /** One by one, as the manual has it. */
  async function restartServers(roles: string, options: Overrides = {}, journal?: string): Promise<void> {
    for (const [index, host] of CONTROLLERS.entries()) {
      await servers[index]?.process.stop();
      const own = { 'DEFAULT.host': host, ...(journal && { 'ovnkeeper.heal_journal': journalOf(journal, host) }) };
      servers[index] = await stack.startServer({ ...own, ...options }, '--role', roles);
    }
  }
  async function undo(t: Test, journal: string): Promise<void> {
    for (const file of CONTROLLERS.map((host) => journalOf(journal, host)).filter(existsSync))
      t.has(await stack.sync('undo', file), { status: 0 }, 'a journal is undone');
  }
  const logged = (text: string): Promise<boolean> =>
    until(text, () => servers.some(({ process }) => process.stderr.includes(text)));
  const oneHoldsLock = async (): Promise<boolean> => (await Promise.all(servers.map(holdsLock))).includes(true);

  const probe = new GatewayProbe(neutron);
  const northbound = (): Promise<Content> => northboundContent(neutron.nb);
  const changesSince = async (before: Content): Promise<string[]> =>
    contentDifferences(before, await northbound(), [LIVENESS]);
  const ringGroups = async (): Promise<string[]> =>
    (await neutron.sql.query<{ name: string }>("SELECT group_name name FROM ovn_hash_ring WHERE hostname <> 'controller' ORDER BY 1")).map(({ name }) => name);
  const spareRow = async () => (await neutron.nb.rows('Logical_Switch_Port', { name: spare.id }))[0];
  const isDamaged = async (): Promise<boolean> => (await spareRow())?.port_security.length === 0;
  const metadataAgents = async (): Promise<string[]> =>
    (await api.list('agents', `host=${COMPUTE_HOST}&agent_type=OVN Metadata agent`)).map(({ id, alive }) => `${id} ${alive}`);
  async function checkBoot(t: Test): Promise<void> {
    const fresh = await hypervisor.boot(t.name, { network_id: blue.id });
    t.equal(await metadataOf(fresh, '/latest/user-data'), `for ${t.name}`, 'a new instance boots');
  }
  /** After each, the first instance must still get its metadata. */
  async function step(name: string, body: (t: Test) => Promise<void>): Promise<void> {
    await t.test(name, { timeout: TIMEOUT_MS }, async (t) => {
      await body(t);
      t.equal(await metadataOf(first, '/latest/user-data'), 'for first', 'the first instance is served');
    });
  }

  // What years leave: a port without its protection, and a router with one gateway chassis of three.
  const [primary = ''] = (await probe.group('edge')).hosts;
  await probe.setMembers('edge', { [primary]: 1 });
  await neutron.nb.update('Logical_Switch_Port', (await spareRow())?._uuid ?? '', { port_security: wire.set() });
  const original = await northbound();
  const originalGroups = await probe.groups();

  await step('1. audit, repair and undo', async (t) => {
    const [plan, journal] = [sandbox.path('plan.json'), sandbox.path('repair.jsonl')];
    t.has(await run(bin('ovnkeeper'), ['config', '--changed', ...neutron.configArgs]), { status: 0 });
    const audit = await stack.sync('--ovn-neutron_sync_mode', 'log', '--save-plan', plan);
    t.match(audit, { status: 0, stdout: new RegExp(`${spare.id}.*port_security`) });
    t.comment(audit.stdout);
    t.strictSame(await changesSince(original), [], 'the audit writes nothing');
    t.has(await stack.sync('apply', plan, '--journal', journal), { status: 0 });
    t.has(await stack.audit(), { status: 0 }, 'the repair leaves nothing');
    t.has(await stack.sync('undo', journal), { status: 0 });
    t.strictSame(await changesSince(original), [], 'the undo restores NB');
  });

  await step('2. shadow, and back', async (t) => {
    servers = [await stack.startServer({}, '--dry-run', '--log-dir', '', '--log-file', '')];
    await logged('would change an HA chassis group');
    await logged('the maintenance tasks are done');
    await logged('OVN differs from Neutron');
    t.comment(servers[0]?.process.stderr);
    t.strictSame(await ringGroups(), [], 'it joins no ring');
    await stopServers();
    t.strictSame(await changesSince(original), [], 'it has written nothing');
  });

  await step('3. backstop', async (t) => {
    await restartServers('events,periodic');
    await neutron.run('down', 'periodic');
    await logged('left working HA chassis groups as they are');
    await logged('would change an HA chassis group');
    t.strictSame(await changesSince(original), [], 'unasked, the servers only show what they would change');

    await restartServers('events,periodic', {}, 'groups');
    await logged('about to change an HA chassis group');
    await until('a full group', async () => (await probe.group('edge')).hosts.length === 3);
    t.equal((await probe.group('edge')).hosts[0], primary, 'with a journal they fill the group, behind its primary');
    await checkBoot(t);
  });

  await step('4. the maintenance lock', async (t) => {
    await checkRpc(t, 'before');
    await neutron.run('down', 'maintenance');
    await restartServers(EVERY_ROLE, {}, 'healing');
    await neutron.run('down', 'rpc');
    await until('the lock', oneHoldsLock);
    await checkRpc(t, 'during');
    await logged('OVN differs from Neutron');
    t.ok(await isDamaged(), 'heal = log only reports');

    await restartServers(EVERY_ROLE, { 'ovnkeeper.heal': 'repair' }, 'healing');
    await until('the repair', async () => !(await isDamaged()));
    t.has(await stack.audit(), { status: 0 }, 'heal = repair leaves nothing');
  });

  const agentsBefore = await metadataAgents();
  await step('5. one hypervisor', async (t) => {
    await agent.stop();
    agent = await agentHost.startAgent({ 'DEFAULT.agent_down_time': 75 });
    await until('both networks', () => agent.stderr.match(/adopted=true/g)?.length === 2);
    await checkBoot(t);
    t.match(agentsBefore, [/ true$/]);
    t.strictSame(await metadataAgents(), agentsBefore, 'Neutron lists the same agent');
  });

  await step('6. the shared ring', async (t) => {
    await restartServers(EVERY_ROLE, { 'ovnkeeper.heal': 'repair', 'ovnkeeper.ring_mode': 'shared' }, 'healing');
    await until("both in Python's ring", async () => (await ringGroups()).filter((name) => name === 'mechanism_driver').length === 2);
    await checkBoot(t);
  });

  await step('back from 6', async (t) => {
    // An instance boots while the first server has left the ring, and Python may not know yet.
    await Promise.all([restartServers(EVERY_ROLE, { 'ovnkeeper.heal': 'repair' }, 'healing'), checkBoot(t)]);
    t.notOk((await ringGroups()).includes('mechanism_driver'), "they have left Python's ring");
  });

  await step('back from 5', async (t) => {
    await agent.stop();
    const manual = await readFile(join(repositoryRoot, 'docs/metadata-agent.md'), 'utf8');
    await NetworkNamespace.outer.output('sh', '-c', /^for namespace in .*/m.exec(manual)?.[0] ?? 'false');
    agent = await startPythonAgent();
    await checkBoot(t);
    t.strictSame(await metadataAgents(), agentsBefore, 'Neutron lists the same agent');
  });

  await step('back from 4', async (t) => {
    await restartServers('events,periodic', {}, 'groups');
    await undo(t, 'healing');
    t.ok(await isDamaged(), 'the repair is taken back');
    // Only the holder of the lock delivers what is owed.
    await neutron.sql.query('UPDATE ovn_revision_numbers SET revision_number = 0 WHERE resource_uuid = ?', [red.id]);
    await neutron.run('up', '--maintenance', '--rpc');
    await checkRpc(t, 'after');
    const owed = 'SELECT 1 FROM ovn_revision_numbers WHERE revision_number = 0 AND resource_uuid = ?';
    await until("Python's maintenance worker", async () => (await neutron.sql.query(owed, [red.id])).length === 0);
  });

  await step('back from 3', async (t) => {
    await neutron.run('up', '--periodic');
    await stopServers();
    await undo(t, 'groups');
    t.strictSame(await probe.groups(), originalGroups, 'the groups are as they were');
    t.strictSame(await ringGroups(), [], 'no row of the servers is left in the ring');
    await checkBoot(t);
    t.comment((await changesSince(original)).join('\n'));
  });

  const { stdout } = await ping.stop('SIGINT');
  const answered = new Set([...stdout.matchAll(/bytes from .* icmp_seq=(\d+)/g)].map(([, number]) => Number(number)));
  t.comment(stdout.slice(stdout.indexOf('---')));
  t.equal(answered.size, Math.max(...answered), 'no ping was lost in all this');
});
