// Has each of the four commands do its main job. `OVNKEEPER_BIN_DIR` says which copy of them is meant.
import assert from 'node:assert/strict';
import {
  bin,
  CloudPorts,
  isolate,
  MetadataRig,
  output,
  run,
  Sandbox,
  startCloud,
  startServer,
  StubNova,
  waitFor,
  type Cloud,
} from '@ovnkeeper/testbed';

async function syncRepairs(cloud: Cloud): Promise<void> {
  const sync = (mode: string): ReturnType<typeof run> =>
    run(bin('ovnkeeper-sync'), [...cloud.configArgs, '--ovn-neutron_sync_mode', mode, '--detailed-exitcode']);
  await cloud.nb.transact({ op: 'delete', table: 'Logical_Router', where: [] });
  const repair = await sync('repair');
  assert.equal(repair.status, 3, repair.stderr);
  assert.equal((await cloud.nb.rows('Logical_Router')).length, 1);
  assert.equal((await sync('log')).status, 0);
}

async function operatorListsGateways(cloud: Cloud): Promise<void> {
  const json = await output(bin('ovnkeeper'), [...cloud.configArgs, 'gateways', 'list', '--format', 'json']);
  assert.notEqual((JSON.parse(json) as { chassis: unknown[] }).chassis.length, 0);
}

async function serverTellsNova(sandbox: Sandbox, cloud: Cloud, nova: StubNova): Promise<void> {
  const ports = new CloudPorts(cloud);
  const [port] = await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'");
  assert.ok(port);
  await startServer(sandbox, cloud);
  await ports.updateSwitchPort(port.id, { up: false });
  await ports.untilStatus(port.id, 'DOWN');
  await waitFor('Nova to be told', () => nova.events.some(({ tag }) => tag === port.id));
}

async function agentServesMetadata(sandbox: Sandbox): Promise<void> {
  const rig = await MetadataRig.start(sandbox);
  await rig.host.startAgent();
  const instance = await rig.boot(await rig.addNetwork(['192.0.2.2/24']), ['192.0.2.5/24']);
  assert.equal(await instance.served(), instance.id);
}

const cannotIsolate = isolate();
if (cannotIsolate) throw new Error(cannotIsolate);

const sandbox = new Sandbox();
try {
  const nova = await StubNova.start(sandbox);
  const cloud = await startCloud(sandbox, 'basic', nova.overrides);
  await syncRepairs(cloud);
  await operatorListsGateways(cloud);
  await serverTellsNova(sandbox, cloud, nova);
  await agentServesMetadata(sandbox);
  console.log(`done with Node ${process.version} in ${bin('')}`);
} finally {
  await sandbox.stop();
}
