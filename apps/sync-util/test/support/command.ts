import { bin, run, startCloud, type Cloud, type Overrides, type Sandbox } from '@ovnkeeper/testbed';

export const MODE = '--ovn-neutron_sync_mode';

/** Where nothing configures resolvers, upstream used its API host's, and the recordings hold this one. */
export const recordedSettings = {
  'ovnkeeper.fallback_dns_servers': '192.0.2.153',
  'ovnkeeper.grace_period': 0,
};

export function startRecorded(sandbox: Sandbox, name: string, overrides: Overrides = {}): Promise<Cloud> {
  return startCloud(sandbox, name, { ...recordedSettings, ...overrides });
}

export function sync(cloud: Pick<Cloud, 'configArgs'>, ...args: string[]) {
  return run(bin('ovnkeeper-sync'), [...cloud.configArgs, ...args]);
}

/** The JSON report, with the exit status and every change in one list. */
export async function syncJson(cloud: Pick<Cloud, 'configArgs'>, ...args: string[]) {
  const { status, stdout, stderr } = await sync(cloud, '--format', 'json', ...args);
  if (stdout === '') throw new Error(`no report: ${stderr}`);
  const report = JSON.parse(stdout);
  return { status, stderr, ...report, changes: report.units?.flatMap((unit) => unit.changes) };
}
