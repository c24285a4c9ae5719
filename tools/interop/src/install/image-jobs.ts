// Runs the three containers of the Kubernetes example, with their arguments, users and probes.
// usage: image-jobs.js IMAGE, in JSON
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  isolate,
  MetadataRig,
  output,
  run,
  Sandbox,
  startCloud,
  StubNova,
  waitFor,
  type Process,
} from '@ovnkeeper/testbed';
import type { Image } from './containerfile.js';
import { inRoot } from './debian-root.js';
import { containerOf, type Container } from './manifests.js';

const cannotIsolate = isolate();
if (cannotIsolate) throw new Error(cannotIsolate);

const image = JSON.parse(process.argv[2] as string) as Image;
const sandbox = new Sandbox();

/** The Secret: all settings in neutron.conf, and a log_dir that the container lacks. */
function secretOf(configArgs: readonly string[]): string {
  const folder = sandbox.freshPath('secret');
  mkdirSync(folder);
  const files = configArgs.filter((_, index) => configArgs[index - 1] === '--config-file');
  const texts = [
    ...files.map((file) => readFileSync(file, 'utf8')),
    '[DEFAULT]\nlog_dir = /var/log/neutron\n',
  ];
  writeFileSync(join(folder, 'neutron.conf'), texts.join('\n'));
  for (const name of ['ml2_conf.ini', 'neutron_ovn_metadata_agent.ini'])
    writeFileSync(join(folder, name), '');
  return folder;
}

function inContainer(container: Container, secret: string, command: string[]): [string, string[]] {
  const { runAsUser, runAsGroup } = container.securityContext;
  return inRoot(image.root, command, {
    user: runAsUser === undefined ? (image.user as string) : `${runAsUser}:${runAsGroup}`,
    env: {
      ...image.env,
      ...Object.fromEntries((container.env ?? []).map(({ name, value }) => [name, value])),
    },
    mounts: { '/etc/neutron': secret, [sandbox.directory]: sandbox.directory },
  });
}

const start = (container: Container, secret: string): Process =>
  sandbox.spawn(...inContainer(container, secret, [...(image.entrypoint ?? []), ...container.args]));

async function becomesHealthy(container: Container, secret: string): Promise<Process> {
  const health = async (): Promise<number | null> =>
    (await run(...inContainer(container, secret, image.healthcheck as string[]))).status;
  assert.equal(await health(), 1);
  const daemon = start(container, secret);
  await waitFor('health', async () => !daemon.running || (await health()) === 0, 120_000).catch(() => {});
  assert.equal(await health(), 0, daemon.stderr);
  for (const probe of [container.livenessProbe, container.readinessProbe]) {
    const { path, port } = probe?.httpGet ?? assert.fail('a probe is missing');
    const number = container.ports?.find(({ name }) => name === port)?.containerPort ?? port;
    assert.equal((await fetch(`http://127.0.0.1:${number}${path}`)).status, 200);
  }
  return daemon;
}

try {
  const nova = await StubNova.start(sandbox);
  const cloud = await startCloud(sandbox, 'basic', nova.overrides);
  const secret = secretOf(cloud.configArgs);
  // The databases' sockets are there, and the image's user is not root.
  await output('chmod', ['-R', 'a+rwX', sandbox.directory]);

  await (await becomesHealthy(containerOf('Deployment'), secret)).stop('SIGKILL');
  await cloud.nb.transact({ op: 'delete', table: 'Logical_Router', where: [] });
  const audit = await start(containerOf('CronJob'), secret).finished;
  assert.equal(audit.status, 3, audit.stderr);
  assert.match(audit.stdout, /router/);
  await output('chmod', ['-R', 'go-w', sandbox.directory]);

  const rig = await MetadataRig.start(sandbox);
  await becomesHealthy(containerOf('DaemonSet'), secretOf(rig.host.configArgs()));
  const instance = await rig.boot(await rig.addNetwork(['192.0.2.2/24']), ['192.0.2.5/24']);
  assert.equal(await instance.served(), instance.id);
  console.log('all three did their jobs');
} finally {
  await sandbox.stop();
}
