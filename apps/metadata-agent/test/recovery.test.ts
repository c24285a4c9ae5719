import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import {
  freePort,
  isolate,
  METADATA_URLS,
  MetadataRig,
  NetworkNamespace,
  Sandbox,
  waitFor,
  type Overrides,
  type Process,
  type RigNetwork,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = isolate();

await t.test('the agent through restarts, crashes and outages', { skip }, async (t) => {
  const sandbox = Sandbox.for(t);
  const rig = await MetadataRig.start(sandbox);
  const { central, chassis, host } = rig;
  const { outer } = NetworkNamespace;
  const listen = await freePort();
  const base = { 'agent.check_child_processes_interval': 1, 'ovnkeeper.listen': listen };
  const isGone = async (network: RigNetwork) => Object.keys(await rig.partsOf(network)).length === 0;
  const served = (network: RigNetwork) =>
    waitFor('the network to be served', () =>
      agent.stderr.includes(`serving a network network=${network.id}`),
    );
  const restart = async (overrides: Overrides = {}, wrapper: string[] = []) => {
    await agent.stop();
    agent = await host.startAgent({ ...base, ...overrides }, wrapper);
    await served(network);
  };

  const network = await rig.addNetwork(['192.0.2.2/24']);
  const instance = await rig.boot(network, ['192.0.2.5/24', '2001:db8::5/64']);
  await central.nbctl('wait-until', 'Logical_Switch_Port', instance.port.id, 'up=true');
  let agent: Process = await host.startAgent(base);

  await t.test('provisions a port that is already bound when it is first seen', async (t) => {
    t.equal(await instance.served(), instance.id);
  });

  await t.test('a restart adopts the namespace, veth, port and haproxy', async (t) => {
    const before = await rig.partsOf(network);
    t.equal(Object.keys(before).length, 6);
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      await agent.stop(signal);
      await restart();
      t.strictSame(await rig.partsOf(network), before, signal);
      t.equal(await instance.served(6), instance.id);
    }
  });

  await t.test('a second agent is refused, and changes nothing', async (t) => {
    const before = await rig.partsOf(network);
    const second = await host.spawnAgent({ 'metadata_haproxy.timeout_client': 5 }).finished;
    t.match(second, { status: 1, stderr: /another process listens on .*metadata_proxy/ });
    t.strictSame(await rig.partsOf(network), before);
    t.equal(await instance.served(), instance.id);
  });

  await t.test('mends a dead haproxy, a removed port and a removed veth', async (t) => {
    const pid = host.haproxyPid(network.id)!;
    process.kill(pid, 'SIGKILL');
    await waitFor('another haproxy', () => (host.haproxyPid(network.id) ?? pid) !== pid);
    await chassis.vsctl('del-port', network.tap);
    t.equal(await instance.served(), instance.id);
    await outer.ip(`link delete dev ${network.tap}`);
    t.equal(await instance.served(6), instance.id);
  });

  await t.test('serves on, and tears nothing down, while the southbound database is away', async (t) => {
    const before = await rig.partsOf(network);
    const readiness = async () => (await fetch(`http://127.0.0.1:${listen}/readyz`)).status;
    await central.sb.process?.stop('SIGKILL');
    await waitFor('the agent to notice', async () => (await readiness()) === 503);
    t.strictSame(await instance.vm.fetch(METADATA_URLS[4]), { status: 200, body: instance.id });

    const attachTo = async (id: string, status: number) => {
      await chassis.vsctl('set', 'Interface', instance.vm.tap, `external_ids:vm-uuid=${id}`);
      await waitFor(
        `status ${status}`,
        async () => (await instance.vm.fetch(METADATA_URLS[4])).status === status,
      );
    };
    // A port that passes to another guest meanwhile must not bring the first one's metadata along.
    await attachTo(randomUUID(), 404);
    await attachTo(instance.id, 200);

    await agent.stop();
    agent = host.spawnAgent(base);
    await waitFor('a failed attempt', () => agent.stderr.includes('WARNING'));
    t.strictSame(await rig.partsOf(network), before, 'nor when it starts without one');
    await central.sb.resume();
    await served(network);
    t.strictSame(await rig.partsOf(network), before);
  });

  await t.test('keeps everything when the chassis is deleted and registered again', async (t) => {
    const before = await rig.partsOf(network);
    await chassis.controller?.stop('SIGKILL');
    await central.sbctl('chassis-del', 'hv1');
    await waitFor('the agent to notice', () => agent.stderr.includes('has not registered the chassis hv1'));
    t.strictSame(await instance.vm.fetch(METADATA_URLS[4]), { status: 200, body: instance.id });
    chassis.startController();
    await central.sbctl('wait-until', 'Port_Binding', instance.port.id, 'chassis!=[]');
    t.equal(await instance.served(), instance.id);
    t.strictSame(await rig.partsOf(network), before);
  });

  await t.test("cleans up after a crash, and leaves others' namespaces and processes alone", async (t) => {
    const abandoned = await rig.addNetwork(['192.0.2.2/24']);
    const departed = await rig.boot(abandoned, ['192.0.2.5/24']);
    await served(abandoned);
    await agent.stop('SIGKILL');
    await departed.vm.unplug();
    await central.nbctl('wait-until', 'Logical_Switch_Port', departed.port.id, 'up=false');
    const orphan = host.haproxyPid(abandoned.id);
    rmSync(host.pidFile(abandoned.id));

    // As after a reboot or half a removal: a file with no mount, and a pid that is now another's.
    process.kill(host.haproxyPid(network.id)!, 'SIGKILL');
    await outer.output('umount', `/run/netns/${network.namespace.name}`);
    const bystander = sandbox.spawn('sleep', ['600']);
    writeFileSync(host.pidFile(network.id), `${bystander.pid}\n`);
    const unmounted = `/run/netns/ovnmeta-${randomUUID()}`;
    writeFileSync(unmounted, '');
    const foreign = [`qrouter-${randomUUID()}`, 'ovnmeta-backup'];
    for (const name of foreign) await NetworkNamespace.create(name);

    await restart();
    t.equal(await instance.served(), instance.id);
    await waitFor('the leftovers to go', async () => (await isGone(abandoned)) && !existsSync(unmounted));
    await waitFor('the haproxy without a pid file to end', () => !existsSync(`/proc/${orphan}`));
    t.ok(bystander.running);
    for (const name of foreign) t.ok(existsSync(`/run/netns/${name}`), name);
  });

  await t.test('a network whose haproxy cannot start is retried, and blocks no other', async (t) => {
    const [broken, healthy] = [
      await rig.addNetwork(['192.0.2.2/24']),
      await rig.addNetwork(['192.0.2.2/24']),
    ];
    mkdirSync(host.pidFile(broken.id));
    const waiting = await rig.boot(broken, ['192.0.2.5/24']);
    await waitFor('the failure', () =>
      new RegExp(`ERROR .*network=${broken.id}.*pidfile`).test(agent.stderr),
    );
    const other = await rig.boot(healthy, ['192.0.2.5/24']);
    t.equal(await other.served(), other.id);
    rmSync(host.pidFile(broken.id), { recursive: true });
    t.equal(await waiting.served(), waiting.id);
    await Promise.all([waiting.vm.unplug(), other.vm.unplug()]);
  });

  await t.test('two networks whose ids begin alike never share a veth', async (t) => {
    const before = await rig.partsOf(network);
    const twin = await rig.addNetwork(['192.0.2.2/24'], network.id.slice(0, 24) + '0'.repeat(12));
    const onTwin = await rig.boot(twin, ['192.0.2.5/24']);
    await waitFor('the refusal', () => agent.stderr.includes(`is taken by network ${network.id}`));
    await onTwin.vm.unplug();
    await waitFor('the removal', () => agent.stderr.includes(`removed a network network=${twin.id}`));
    t.strictSame(await rig.partsOf(network), before);
    t.equal(await instance.served(), instance.id);
  });

  await t.test('changed settings restart haproxy alone: user, group, timeout and rate limit', async (t) => {
    const { haproxy, ...before } = await rig.partsOf(network);
    await restart({
      'DEFAULT.metadata_proxy_user': 'nobody',
      'DEFAULT.metadata_proxy_group': 54321,
      'DEFAULT.metadata_backlog': 77,
      'metadata_haproxy.timeout_server': 1,
      'metadata_rate_limiting.rate_limit_enabled': true,
      'metadata_rate_limiting.base_window_duration': 3600,
      'metadata_rate_limiting.base_query_rate_limit': 3,
    });
    await waitFor('the old haproxy to end', () => !existsSync(`/proc/${Number(haproxy)}`));
    t.has(await rig.partsOf(network), before);
    t.match(
      readFileSync(`/proc/${host.haproxyPid(network.id)}/status`, 'utf8'),
      /Uid:\t65534.*\nGid:\t54321/,
    );
    t.equal(statSync(host.socket).mode & 0o777, 0o666);
    t.match(await outer.output('ss', '-xlH', 'src', host.socket), /LISTEN +0 +77 /);

    rig.nova.intercept = () => {};
    const statuses: number[] = [];
    for (let count = 0; count < 4; count++) statuses.push((await instance.vm.fetch(METADATA_URLS[4])).status);
    rig.nova.intercept = undefined;
    t.strictSame(statuses, [504, 504, 504, 429]);
  });

  await t.test('exits when haproxy dies, if it is told to', async (t) => {
    await restart({ 'agent.check_child_processes_action': 'exit' });
    process.kill(host.haproxyPid(network.id)!, 'SIGKILL');
    t.match(await agent.finished, { status: 1, stderr: `the haproxy of network ${network.id} has died` });
  });
});
