// How fast a server with every default role and heal = repair mends one damaged row, and what it costs while idle.
import { connect } from '@ovnkeeper/ovsdb';
import {
  bin,
  output,
  startCloud,
  TestServer,
  usageOf,
  waitFor,
  type Cloud,
  type Sandbox,
} from '@ovnkeeper/testbed';
import { setTimeout as delay } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { measured, median } from '../medians.js';
import { loadShape, shapes } from '../sync/shapes.js';

const { values: flags } = parseArgs({
  options: {
    ports: { type: 'string', default: '10000,100000' },
    runs: { type: 'string', default: '1' },
    damages: { type: 'string', default: '9' },
    /** A round of the sweeps, and one of the rolling audit. */
    'idle-seconds': { type: 'string', default: '600' },
  },
});
const PORTS_A_DATAPATH = 5000;
const START_LIMIT_MS = 1_800_000;

console.log(
  '| Ports | First audit done, s | One row repaired, median ms | ... slowest | ... during the first audit | Idle, % of a core | ... of MariaDB | Resident MB | Next round, s |\n|--:|--:|--:|--:|--:|--:|--:|--:|--:|',
);
for (const ports of flags.ports.split(',').map(Number)) {
  const figures = await measured(flags.runs, (sandbox) => measure(sandbox, ports));
  const cells = Object.entries(figures).map(([name, value]) => value.toFixed(name.endsWith('Share') ? 1 : 0));
  console.log(`| ${[ports, ...cells].join(' | ')} |`);
}

async function measure(sandbox: Sandbox, ports: number): Promise<Record<string, number>> {
  const cloud = await largeCloud(sandbox, ports);
  const damageOne = await damager(sandbox, cloud);
  const startedAt = performance.now();
  const server = await TestServer.spawn(sandbox, cloud.configArgs);
  const metric = async (name: string): Promise<number | undefined> =>
    (await server.metrics()).get(`ovnkeeper_${name}`);
  const until = async (what: string, isSo: () => Promise<unknown>): Promise<void> => {
    // Each scrape costs the server something.
    await waitFor(what, async () => (await isSo()) || (await delay(500)), START_LIMIT_MS);
  };
  await server.ready();
  await until('the lock', () => metric('lock_held{lock="ovn_db_inconsistencies_periodics"}'));
  const duringAuditMs = await damageOne();
  const auditedAt = async (): Promise<number> => (await metric('last_audit_timestamp_seconds')) ?? NaN;
  await until('the first audit', auditedAt);
  const firstAuditAt = await auditedAt();
  const auditedAfter = (performance.now() - startedAt) / 1000;
  await until('the tasks', () => metric('maintenance_task_runs_total'));
  await until('the first sweeps', async () =>
    [...(await server.metrics())].every(
      ([name, value]) => !name.startsWith('ovnkeeper_queue_depth') || value === 0,
    ),
  );

  const times: number[] = [];
  while (times.length < Number(flags.damages)) times.push(await damageOne());

  const pids = [server.process.pid, cloud.sql.process?.pid ?? NaN];
  const before = pids.map((pid) => usageOf(pid).cpuSeconds);
  const idleSeconds = Number(flags['idle-seconds']);
  await delay(idleSeconds * 1000);
  const [serverShare = NaN, sqlShare = NaN] = pids.map(
    (pid, at) => (100 * (usageOf(pid).cpuSeconds - (before[at] ?? NaN))) / idleSeconds,
  );
  const { residentMegabytes } = usageOf(server.process.pid);
  const roundSeconds = (await auditedAt()) - firstAuditAt || NaN;
  if (!(await server.readiness()).ready)
    throw new Error(`the server is not ready: ${server.process.stderr.slice(-2000)}`);
  await server.process.stop();
  const [medianMs, slowestMs] = [median(times), Math.max(...times)];
  return {
    auditedAfter,
    medianMs,
    slowestMs,
    duringAuditMs,
    serverShare,
    sqlShare,
    residentMegabytes,
    roundSeconds,
  };
}

async function largeCloud(sandbox: Sandbox, ports: number): Promise<Cloud> {
  const cloud = await startCloud(sandbox, 'basic', { 'ovnkeeper.heal': 'repair' });
  await loadShape(cloud, shapes.even as (typeof shapes)[string], ports / 10_000);
  const tables = await cloud.sql.query('SHOW TABLES');
  await cloud.sql.query('ANALYZE TABLE ??', [tables.flatMap((row) => Object.values(row))]);
  await output(bin('ovnkeeper-sync'), [
    ...cloud.configArgs,
    '--ovn-neutron_sync_mode',
    'repair',
    '--summary',
  ]);
  await bindPorts(cloud);
  return cloud;
}

/** As northd would, in far less time. Without their bindings, the server's checks would examine every port. */
async function bindPorts({ sql, sb }: Cloud): Promise<void> {
  const bound = new Set((await sb.rows('Port_Binding')).map((row) => row.logical_port as string));
  const ports = await sql.query<{ id: string }>(
    "SELECT id FROM ports WHERE device_owner <> 'network:floatingip'",
  );
  const ids = ports.map(({ id }) => id).filter((id) => !bound.has(id));
  for (let start = 0; start < ids.length; start += PORTS_A_DATAPATH) {
    await sb.transact(
      { op: 'insert', table: 'Datapath_Binding', 'uuid-name': 'path', row: { tunnel_key: 1000 + start } },
      ...ids.slice(start, start + PORTS_A_DATAPATH).map((logical_port, at) => ({
        op: 'insert',
        table: 'Port_Binding',
        row: { logical_port, datapath: ['named-uuid', 'path'], tunnel_key: at + 1 },
      })),
    );
  }
}

/** Returns a function that takes another port's security away, and says how many ms it was gone. */
async function damager(sandbox: Sandbox, { nb, sql }: Cloud): Promise<() => Promise<number>> {
  const client = await connect({ name: 'OVN_Northbound' }, { remotes: nb.remote });
  sandbox.defer(() => client.close());
  const replica = await client.monitor({ Logical_Switch_Port: ['name', 'port_security'] });
  const victims = await sql.query<{ id: string }>(
    "SELECT id FROM ports WHERE name LIKE 'server-%' ORDER BY id LIMIT 1000",
  );
  return async () => {
    const name = victims.pop()?.id;
    const port = replica.rows('Logical_Switch_Port').find((row) => row.name === name);
    const isSecured = (): boolean =>
      [replica.get('Logical_Switch_Port', port?._uuid ?? '')?.port_security ?? []].flat().length > 0;
    const damagedAt = performance.now();
    await nb.update('Logical_Switch_Port', port?._uuid ?? '', { port_security: ['set', []] });
    await client.barrier();
    await waitFor('the repair', isSecured, START_LIMIT_MS);
    return performance.now() - damagedAt;
  };
}
