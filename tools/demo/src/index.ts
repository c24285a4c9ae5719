// Starts a private cloud, damages its northbound database, explains a floating IP, shows the plan, repairs it and verifies.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import {
  bin,
  contentDifferences,
  northboundContent,
  Sandbox,
  startCloud,
  type Cloud,
} from '@ovnkeeper/testbed';
import { damage } from './damage.js';

const MODE = '--ovn-neutron_sync_mode';
const DIFFERENCES_FOUND = 3;

function step(text: string): void {
  console.log(`\n== ${text}`);
}

function show(
  command: 'ovnkeeper' | 'ovnkeeper-sync',
  cloud: Cloud,
  expectedStatus: number,
  ...args: string[]
): void {
  console.log(`$ ${command} --config-file ... ${args.join(' ')}\n`);
  const { status } = spawnSync(bin(command), [...cloud.configArgs, ...args], { stdio: 'inherit' });
  if (status !== expectedStatus) throw new Error(`${command} exited ${status}, not ${expectedStatus}`);
}

async function demonstrate(sandbox: Sandbox): Promise<Cloud> {
  step('Starting a private MariaDB and OVN with a cloud that real Neutron recorded');
  const cloud = await startCloud(sandbox, 'basic');
  const recorded = await northboundContent(cloud.nb);

  step('Damaging the northbound database');
  for (const line of await damage(cloud.nb)) console.log(`  ${line}`);

  step('Why does the floating IP not answer?');
  const [nat] = await cloud.nb.rows('NAT', { type: 'dnat_and_snat' });
  show('ovnkeeper', cloud, DIFFERENCES_FOUND, 'explain', String(nat?.external_ip));

  step('The plan');
  show('ovnkeeper-sync', cloud, DIFFERENCES_FOUND, MODE, 'log', '--detailed-exitcode');

  step('Repairing');
  show('ovnkeeper-sync', cloud, 0, MODE, 'repair');

  step('Verifying');
  show('ovnkeeper-sync', cloud, 0, MODE, 'log', '--detailed-exitcode');
  const left = contentDifferences(recorded, await northboundContent(cloud.nb), [/revision_number$/]);
  if (left.length > 0) throw new Error(`the database differs from the recording:\n${left.join('\n')}`);
  console.log('The northbound database equals the recording again.');
  return cloud;
}

async function keepUp(cloud: Cloud): Promise<void> {
  step('The sandbox stays up until you press Ctrl-C. In another terminal, try:');
  console.log([bin('ovnkeeper-sync'), ...cloud.configArgs, MODE, 'log'].join(' '));
  console.log(`ovsdb-client dump ${cloud.nb.remote} Logical_Switch_Port name addresses`);
  await Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
}

const sandbox = new Sandbox();
try {
  const { values } = parseArgs({ options: { keep: { type: 'boolean' } } });
  const cloud = await demonstrate(sandbox);
  // Without "--" before it, npm takes the flag for its own and passes it on as a variable.
  if (values.keep || process.env.npm_config_keep) await keepUp(cloud);
} catch (error) {
  console.error(`demo: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
} finally {
  await sandbox.stop();
}
