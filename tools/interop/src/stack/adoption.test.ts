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
  type Process,
} from '@ovnkeeper/testbed';
import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { Controllers } from './controllers.js';
import { Hypervisor, metadataOf } from './hypervisor.js';
import { COMPUTE_HOST, Nova } from './nova.js';
import { Stack, until } from './stack.js';

const skip = withoutStack || isolate();
const TIMEOUT_MS = 3_600_000;
const EVERY_ROLE = 'events,periodic,maintenance,rpc';
const LIVENESS =
  /^NB_Global\[\] (\w+_cfg|\w+_timestamp|external_ids:neutron:(liveness_check_at|nb_cfg_bump_at))$/;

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
  const [nova] = await Promise.all([
    Nova.start(stack),
    neutron.run('up', '--maintenance', '--periodic', '--rpc'),
  ]);
  const hypervisor = await Hypervisor.start(stack, nova);
  const { agentHost } = hypervisor;
  const startPythonAgent = (): Promise<Process> =>
    spawnUpstreamAgent(
      sandbox,
      'neutron-ovn-metadata-agent',
      agentHost.configArgs({ 'DEFAULT.agent_down_time': 75 }),
    );
  let agent = await startPythonAgent();

  const external_gateway_info = { network_id: (await stack.createPublicNetwork()).id };
  const router = await api.create('routers', { name: 'edge', external_gateway_info });
  const [red, blue] = [
    await stack.createNetwork('192.0.2.0/24', { name: 'red' }),
    await stack.createNetwork('203.0.113.0/24', { name: 'blue' }),
  ];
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
    await until('an RPC server', () =>
      reports.call('report_state', { agent_state, time: new Date().toISOString().replace('Z', '000') }),
    );
    t.match(await api.list('agents', `host=${host}`), [{ alive: true }], 'an SR-IOV agent can register');
  }

  const controllers = new Controllers(stack);
  const probe = new GatewayProbe(neutron);
  const northbound = (): Promise<Content> => northboundContent(neutron.nb);
  const changesSince = async (before: Content): Promise<string[]> =>
    contentDifferences(before, await northbound(), [LIVENESS]);
  const spareRow = async () => (await neutron.nb.rows('Logical_Switch_Port', { name: spare.id }))[0];
  const isDamaged = async (): Promise<boolean> => (await spareRow())?.port_security.length === 0;
  const metadataAgents = async (): Promise<string[]> =>
    (await api.list('agents', `host=${COMPUTE_HOST}&agent_type=OVN Metadata agent`)).map(
      ({ id, alive }) => `${id} ${alive}`,
    );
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
  await until("Python to shorten the networks' groups too", async () =>
    Object.values(await probe.groups()).every((group) => group.hosts.length === 1),
  );
  await neutron.nb.update('Logical_Switch_Port', (await spareRow())?._uuid ?? '', {
    port_security: wire.set(),
  });
  const original = await northbound();
  const originalGroups = await probe.groups();

  await step('1. audit, repair and undo', async (t) => {
    const [plan, journal] = [sandbox.path('plan.json'), sandbox.path('repair.jsonl')];
    t.has(await run(bin('ovnkeeper'), ['config', '--changed', ...neutron.configArgs]), { status: 0 });
    const audit = await stack.sync('--ovn-neutron_sync_mode', 'log', '--save-plan', plan);
    t.match(audit, { status: 0, stdout: new RegExp(`${spare.id}.*port_security`) });
    t.strictSame(await changesSince(original), [], 'the audit writes nothing');
    t.has(await stack.sync('apply', plan, '--journal', journal), { status: 0 });
    t.has(await stack.audit(), { status: 0 }, 'the repair leaves nothing');
    t.has(await stack.sync('undo', journal), { status: 0 });
    t.strictSame(await changesSince(original), [], 'the undo restores NB');
  });

  await step('2. shadow, and back', async (t) => {
    const { process } = await stack.startServer({}, '--dry-run', '--log-dir', '', '--log-file', '');
    for (const text of ['would change an HA chassis group', 'tasks are done', 'OVN differs from Neutron'])
      await until(text, () => process.stderr.includes(text));
    t.strictSame(await controllers.ringGroups(), [], 'it joins no ring');
    await process.stop();
    t.strictSame(await changesSince(original), [], 'it has written nothing');
  });

  await step('3. backstop', async (t) => {
    await controllers.restart('events,periodic');
    await neutron.run('down', 'periodic');
    await controllers.logged('left working HA chassis groups as they are');
    await controllers.logged('would change an HA chassis group');
    t.strictSame(await changesSince(original), [], 'unasked, the servers only show what they would change');

    await controllers.restart('events,periodic', 'groups');
    await controllers.logged('about to change an HA chassis group');
    await until('a full group', async () => (await probe.group('edge')).hosts.length === 3);
    t.equal(
      (await probe.group('edge')).hosts[0],
      primary,
      'with a journal they fill the group, behind its primary',
    );
    await checkBoot(t);
  });

  await step('4. the maintenance lock', async (t) => {
    await checkRpc(t, 'before');
    await neutron.run('down', 'maintenance');
    await controllers.restart(EVERY_ROLE, 'healing');
    await neutron.run('down', 'rpc');
    await until('the lock', () => controllers.holdLock());
    await checkRpc(t, 'during');
    await controllers.logged('OVN differs from Neutron');
    t.ok(await isDamaged(), 'heal = log only reports');

    await controllers.restart(EVERY_ROLE, 'healing', { 'ovnkeeper.heal': 'repair' });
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
    await controllers.restart(EVERY_ROLE, 'healing', {
      'ovnkeeper.heal': 'repair',
      'ovnkeeper.ring_mode': 'shared',
    });
    await until(
      "both in Python's ring",
      async () => (await controllers.ringGroups()).filter((name) => name === 'mechanism_driver').length === 2,
    );
    await checkBoot(t);
  });

  await step('back from 6', async (t) => {
    // An instance boots while the first server has left the ring, and Python may not know yet.
    await Promise.all([
      controllers.restart(EVERY_ROLE, 'healing', { 'ovnkeeper.heal': 'repair' }),
      checkBoot(t),
    ]);
    t.notOk((await controllers.ringGroups()).includes('mechanism_driver'), "they have left Python's ring");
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
    await controllers.restart('events,periodic', 'groups');
    await controllers.undo('healing');
    t.ok(await isDamaged(), 'the repair is taken back');
    // Only the holder of the lock delivers what is owed.
    await neutron.sql.query('UPDATE ovn_revision_numbers SET revision_number = 0 WHERE resource_uuid = ?', [
      red.id,
    ]);
    await neutron.run('up', '--maintenance', '--rpc');
    await checkRpc(t, 'after');
    const owed = 'SELECT 1 FROM ovn_revision_numbers WHERE revision_number = 0 AND resource_uuid = ?';
    await until(
      "Python's maintenance worker",
      async () => (await neutron.sql.query(owed, [red.id])).length === 0,
    );
  });

  await step('back from 3', async (t) => {
    await neutron.run('up', '--periodic');
    await controllers.stop();
    await controllers.undo('groups');
    t.strictSame(await probe.groups(), originalGroups, 'the groups are as they were');
    t.strictSame(await controllers.ringGroups(), [], 'no row of the servers is left in the ring');
    await checkBoot(t);
    // The new instances have added rows, and revisions have moved on.
    const lasting = (await changesSince(original)).filter(
      (line) => !/: \(none\) -> |revision_number: /.test(line),
    );
    t.strictSame(lasting, [], 'all that NB had is as it was');
  });

  const { stdout } = await ping.stop('SIGINT');
  const [summary = '', sent, received] = /(\d+) packets transmitted, (\d+) received/.exec(stdout) ?? [];
  t.comment(summary);
  t.ok(Number(sent) - Number(received) <= 1, 'no ping was lost in all this, but for one that was on its way');
});
