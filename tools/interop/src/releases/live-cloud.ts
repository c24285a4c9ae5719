import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { loadSettings, openCloud } from '@ovnkeeper/neutron';
import type { Change } from '@ovnkeeper/revision-sync';
import {
  bin,
  output,
  run,
  startReference,
  startServer,
  waitFor,
  type Reference,
  type Sandbox,
  type TestServer,
} from '@ovnkeeper/testbed';
import { changeGateways } from '../api/actions/routing.js';
import { Activity } from '../api/activity.js';
import { Hosts } from '../api/hosts.js';
import type { NeutronApi, Resource } from '../api/neutron-api.js';
import type { FixedIp } from '../api/tenant.js';

export const PATIENCE_MS = 240_000;

/** Short, so that whatever the server would do to Python's rows is done while a test looks. */
const QUICK = [
  '--ovnkeeper-adopt_groups',
  '--ovnkeeper-python_head_start',
  '3',
  '--ovnkeeper-sweep_interval',
  '10',
];

/** `_check_external_ips_changed` takes SNAT to a second address for a change, so each update makes and places the gateway anew. */
function isRemadeByUpdates({ external_gateway_info }: Resource): boolean {
  const gateway = external_gateway_info as { external_fixed_ips: FixedIp[] } | null | undefined;
  return (gateway?.external_fixed_ips.filter(({ ip_address }) => !ip_address.includes(':')).length ?? 0) > 1;
}

/** A real Neutron API with users, and an `ovnkeeper-server` in every role beside it. */
export class LiveCloud {
  readonly reference: Reference;
  readonly activity: Activity;
  readonly server: TestServer;
  readonly api: NeutronApi;
  readonly hosts: Hosts;

  private constructor(reference: Reference, activity: Activity, server: TestServer) {
    this.reference = reference;
    this.activity = activity;
    this.server = server;
    this.api = activity.api;
    this.hosts = new Hosts(reference.nb, reference.sb);
  }

  /** API_SEED gives other calls. */
  static async start(sandbox: Sandbox, suite: string): Promise<LiveCloud> {
    const reference = await startReference(sandbox, { suite });
    const activity = await Activity.start(reference, {
      seed: suite + (process.env.API_SEED ?? ''),
      clients: 2,
      // Python itself pins a router with several gateways, and moves it, at each update.
      without: [changeGateways],
    });
    return new LiveCloud(reference, activity, await startServer(sandbox, reference, QUICK));
  }

  /** The releases whose API workers the server reckons with. */
  async writers(): Promise<string[]> {
    const samples = [...(await this.server.metrics()).keys()];
    return samples.flatMap((name) => /^ovnkeeper_neutron_release\{release="([^"]+)"/.exec(name)?.[1] ?? []);
  }

  /** Waits until northd has caught up, nothing is owed to OVN and the server has nothing queued. */
  async settled(): Promise<void> {
    await this.reference.run('exec', 'ovn-nbctl', '--wait=sb', '--timeout=200', 'sync');
    await this.hosts.heartbeat();
    await using open = await openCloud(await loadSettings(this.reference.configFiles));
    const isBusy = ([name, value]: [string, number]): boolean =>
      /^ovnkeeper_queue_(depth|running|delayed)\{/.test(name) && value > 0;
    await waitFor(
      'the cloud to settle',
      async () =>
        (await open.sync.pending()).length === 0 && ![...(await this.server.metrics())].some(isBusy),
      PATIENCE_MS,
    );
  }

  async audit(): Promise<Change[]> {
    await this.settled();
    await using open = await openCloud(await loadSettings(this.reference.configFiles));
    return (await open.sync.plan('all')).units.flatMap(({ changes }) => changes);
  }

  /** Throws unless the sync succeeds. */
  async repair(...flags: string[]): Promise<string> {
    const mode = ['--ovn-neutron_sync_mode', 'repair', '--ovnkeeper-grace_period', '0'];
    const args = [...this.reference.configArgs, ...mode, ...flags];
    const { status, stdout, stderr } = await run(bin('ovnkeeper-sync'), args);
    if (status !== 0) throw new Error(`The repair exited ${status}:\n${stdout}\n${stderr}`);
    return stdout;
  }

  /** Has Python write the rows of resources again, through an update that means nothing to OVN. */
  async touch(
    collections = ['networks', 'subnets', 'ports', 'routers', 'floatingips', 'security-groups'],
  ): Promise<void> {
    const description = `touched after ${this.api.calls.length} calls`;
    for (const collection of collections)
      for (const resource of await this.api.list(collection, 'fields=id&fields=external_gateway_info'))
        if (!isRemadeByUpdates(resource)) await this.api.update(collection, resource.id, { description });
  }

  /** What the server has written to NB since a time, apart from revisions, by ovsdb-server's own record. */
  async serverWritesSince(time: number): Promise<string[]> {
    const file = await readFile(join(this.reference.logDirectory, '../ovn/nb.db'), 'utf8');
    const stampOnly = /^\{"external_ids":\["map",\[\["neutron:revision_number","\d+"\]\]\]\}$/;
    return file
      .split('\n')
      .filter((line) => line.includes('"_comment":"ovnkeeper-server'))
      .flatMap((line) => {
        const { _date, _comment, _is_diff: _, ...tables } = JSON.parse(line) as Record<string, object>;
        if (Number(_date) < time) return [];
        return Object.entries(tables).flatMap(([table, rows]) =>
          Object.values(rows)
            .map((row) => JSON.stringify(row))
            .filter((row) => !stampOnly.test(row))
            .map((row) => `${JSON.stringify(_comment)} ${table} ${row}`),
        );
      });
  }

  /** API_CLOUDS names a folder that keeps the cloud and the logs. */
  async keep(name: string): Promise<void> {
    if (!process.env.API_CLOUDS) return;
    const folder = join(process.env.API_CLOUDS, name);
    await this.reference.run('dump', folder);
    await output('cp', [
      '-r',
      this.reference.logDirectory,
      join(this.reference.logDirectory, '../ovn'),
      folder,
    ]);
    await writeFile(join(folder, 'server.log'), this.server.process.stderr);
    await writeFile(
      join(folder, 'calls.jsonl'),
      this.api.calls.map((call) => `${JSON.stringify(call)}\n`),
    );
  }
}
