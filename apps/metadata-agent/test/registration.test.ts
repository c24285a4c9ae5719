import { readFileSync, writeFileSync } from 'node:fs';
import {
  AgentHost,
  installedSchemas,
  isolate,
  MetadataNova,
  OvsdbServer,
  readmeExample,
  Sandbox,
  waitFor,
  wire,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = isolate();

await t.test('the agent before the control plane', { skip }, async (t) => {
  const sandbox = Sandbox.for(t);
  const sb = await OvsdbServer.start(sandbox, { schema: installedSchemas.southbound });
  const ovs = await OvsdbServer.start(sandbox, { schema: installedSchemas.vswitch });
  const host = new AgentHost(sandbox, {
    sb: sb.remote,
    ovs: ovs.remote,
    nova: await MetadataNova.start(sandbox),
  });
  const global = await sb.insert('SB_Global', { nb_cfg: 7 });
  const vswitch = await ovs.insert('Open_vSwitch', {});
  const keys = async () => (await sb.rows('Chassis_Private', { name: 'hv1' }))[0]?.external_ids;
  const asMetadataAgent = (counter: string) => ({
    'neutron:ovn-metadata-id': 'a7dc6e11-ec68-5dbe-8524-f0ebe596d985',
    'neutron:ovn-metadata-sb-cfg': counter,
    'neutron:ovn-bridge': 'br-int',
  });

  let agent = host.spawnAgent();

  await t.test(
    'waits for its system-id and chassis, and registers when Chassis_Private appears',
    async (t) => {
      await waitFor('a complaint', () => agent.stderr.includes('has no external_ids:system-id'));
      await ovs.setKey('Open_vSwitch', vswitch, 'external_ids', 'system-id', 'hv1');
      await waitFor('a complaint', () => agent.stderr.includes('has not registered the chassis hv1'));
      await sb.transact(
        { op: 'insert', table: 'Encap', 'uuid-name': 'encap', row: { type: 'geneve', ip: '198.51.100.1' } },
        { op: 'insert', table: 'Chassis', row: { name: 'hv1', encaps: ['named-uuid', 'encap'] } },
      );
      await waitFor('the agent to be ready', () => agent.stderr.includes('] ready'));
      await sb.insert('Chassis_Private', { name: 'hv2' });
      await sb.insert('Chassis_Private', { name: 'hv1' });
      await waitFor('the registration', async () => (await keys())['neutron:ovn-metadata-id']);
      t.strictSame(await keys(), asMetadataAgent('7'));
      t.strictSame((await sb.rows('Chassis_Private', { name: 'hv2' }))[0]?.external_ids, {});
    },
  );

  await t.test('answers a burst of pings with the latest, which may pass 2^53', async (t) => {
    for (const nb_cfg of [8, 9, 2 ** 53 - 1]) await sb.update('SB_Global', global, { nb_cfg });
    await sb.mutate('SB_Global', global, ['nb_cfg', '+=', 2]);
    const latest = '9007199254740993';
    await waitFor('the heartbeat', async () => (await keys())['neutron:ovn-metadata-sb-cfg'] === latest);
    t.strictSame(await keys(), asMetadataAgent(latest));
    await sb.update('SB_Global', global, { nb_cfg: 10 });
  });

  await t.test('registers, heartbeat included, in a Chassis_Private that is made again', async (t) => {
    await sb.transact(
      { op: 'delete', table: 'Chassis_Private', where: [['name', '==', 'hv1']] },
      {
        op: 'insert',
        table: 'Chassis_Private',
        row: { name: 'hv1', external_ids: wire.map({ other: 'kept' }) },
      },
    );
    await waitFor('the registration', async () => (await keys())['neutron:ovn-metadata-id']);
    t.strictSame(await keys(), { ...asMetadataAgent('10'), other: 'kept' });
  });

  await t.test("as the other flavour, it drops the first one's keys", async (t) => {
    await agent.stop();
    agent = await host.startAgent({ 'agent.extensions': 'metadata' });
    await waitFor('the registration', async () => (await keys())['neutron:ovn-neutron-agent-id']);
    t.strictSame(await keys(), {
      'neutron:ovn-neutron-agent-id': '178fea69-71be-5d97-9749-1c3a5ed0e586',
      'neutron:ovn-neutron-agent-sb-cfg': '10',
      'neutron:ovn-bridge': 'br-int',
      other: 'kept',
    });
    await agent.stop();
  });

  await t.test('tells systemd when it is ready and when it stops', async (t) => {
    const script = `#!/bin/sh\nfor last; do :; done; echo "$last" >>${sandbox.path('notified')}\n`;
    writeFileSync(sandbox.path('systemd-notify'), script, { mode: 0o755 });
    const env = [`PATH=${sandbox.directory}:/usr/bin:/bin`, `NOTIFY_SOCKET=${sandbox.path('notify')}`];
    agent = await host.startAgent({}, ['env', ...env]);
    await waitFor('the notice', () => readFileSync(sandbox.path('notified'), 'utf8'));
    t.has(await agent.stop(), { status: 0 });
    t.equal(readFileSync(sandbox.path('notified'), 'utf8'), 'READY=1\nSTOPPING=1\n');
  });

  await t.test('stops cleanly while it waits for a database', async (t) => {
    agent = host.spawnAgent({ 'ovn.ovn_sb_connection': `unix:${sandbox.path('absent')}` });
    await waitFor('a failed attempt', () => agent.stderr.includes('WARNING'));
    t.has(await agent.stop(), { status: 0 });
  });

  await t.test('says what it lacks', async (t) => {
    const failure = async (...args: Parameters<AgentHost['spawnAgent']>) => {
      const { status, stderr } = await host.spawnAgent(...args).finished;
      return `${status} ${stderr}`;
    };
    t.match(await failure({ 'agent.extensions': 'metadata,qos_hwol' }), /^1 .*not qos_hwol/);
    t.match(
      await failure({ 'DEFAULT.metadata_proxy_user': 'no such' }),
      /^1 .*metadata_proxy_user: "no such"/,
    );
    const hobbled = ['env', 'PATH=/usr/sbin', '/usr/bin/setpriv', '--bounding-set=-net_admin,-kill'];
    t.match(
      await failure({}, hobbled),
      /^1 .*not installed: getent, setpriv, install; .*capabilities: CAP_KILL, CAP_NET_ADMIN\n$/,
    );
  });

  await t.test("the library's example runs an agent", async (t) => {
    const example = sandbox.spawn(process.execPath, [
      await readmeExample(sandbox, 'metadata-host'),
      ...host.configArgs(),
    ]);
    await waitFor('the example to serve', () => example.stdout === 'serving\n');
    t.has(await example.stop(), { status: 0 }, 'and nothing keeps it alive once it has stopped');
  });
});
