// The CPU that agents' state reports cost neutron-rpc-server and ovnkeeper-server.
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { connectDatabase, loadSettings, type Database } from '@ovnkeeper/neutron';
import { RpcTransport, type RpcClient } from '@ovnkeeper/oslo-messaging';
import {
  cpuSecondsOfTree,
  fixture,
  RabbitMq,
  Sandbox,
  sriovAgentState,
  startReference,
  startServer,
  toIni,
  waitFor,
  withoutReference,
  type Reference,
} from '@ovnkeeper/testbed';
import { mediansOf, repeated, runFlags } from '../medians.js';

const { values: flags } = parseArgs({
  options: { ...runFlags, agents: { type: 'string', default: '1000' } },
});
const AGENTS = Number(flags.agents);
const REPORT_INTERVAL_MS = 30_000;
const PATIENCE_MS = 600_000;

const phases = [
  { name: 'First reports, all at once', starting: true, rounds: 1, spreadMs: 0 },
  { name: 'Heartbeats, all at once', starting: false, rounds: 3, spreadMs: 0 },
  { name: 'Heartbeats, spread over 30 s', starting: false, rounds: 1, spreadMs: REPORT_INTERVAL_MS },
];

interface Rig {
  db: Database;
  agents: RpcClient;
  sqlPid: number;
}

/** Milliseconds of CPU for each report. */
interface Cost {
  server: number;
  sql: number;
}

function pidOf(reference: Reference, service: string): number {
  return parseInt(readFileSync(join(reference.logDirectory, `../run/${service}.id`), 'utf8'));
}

/** Every agent reports once. Returns when the table shows all of the reports. */
async function round({ db, agents }: Rig, starting: boolean, spreadMs: number): Promise<void> {
  const earlier = new Date(Date.now() - 600_000);
  await db.updateTable('agents').set({ heartbeat_timestamp: earlier }).execute();
  const startedAt = performance.now();
  const sent: Promise<void>[] = [];
  for (let index = 0; index < AGENTS; index++) {
    if (spreadMs > 0) await delay(Math.max(0, startedAt + (spreadMs * index) / AGENTS - performance.now()));
    const agent_state = { agent_state: sriovAgentState(`sriov-${index}`, { starting }) };
    sent.push(
      agents.cast('report_state', { agent_state, time: new Date().toISOString().replace('Z', '000') }),
    );
  }
  await Promise.all(sent);
  const recorded = db
    .selectFrom('agents')
    .select(({ fn }) => fn.countAll().as('count'))
    .where('heartbeat_timestamp', '>', new Date(Number(earlier) + 2000));
  await waitFor(
    'every report',
    async () => Number((await recorded.execute())[0]?.count) === AGENTS,
    PATIENCE_MS,
  );
}

async function measure(rig: Rig, serverPid: number): Promise<Cost[]> {
  await rig.db.deleteFrom('agents').execute();
  await waitFor(
    'the server',
    () => rig.agents.call('has_alive_neutron_server', {}, { timeoutMs: 2000 }),
    PATIENCE_MS,
  );
  await settle(serverPid);
  const costs: Cost[] = [];
  for (const { starting, rounds, spreadMs } of phases) {
    const before = { server: cpuSecondsOfTree(serverPid), sql: cpuSecondsOfTree(rig.sqlPid) };
    for (let done = 0; done < rounds; done++) await round(rig, starting, spreadMs);
    await settle(serverPid);
    const perReport = (seconds: number): number => (seconds * 1000) / (AGENTS * rounds);
    costs.push({
      server: perReport(cpuSecondsOfTree(serverPid) - before.server),
      sql: perReport(cpuSecondsOfTree(rig.sqlPid) - before.sql),
    });
  }
  if (costs.some(({ server }) => server < 0.01))
    throw new Error(`process ${serverPid} is not the one that does the work`);
  return costs;
}

/** Keeps the start-up, and what follows from one phase, out of the next. */
async function settle(pid: number): Promise<void> {
  const isQuiet = async (): Promise<boolean> => {
    const before = cpuSecondsOfTree(pid);
    await delay(1000);
    return cpuSecondsOfTree(pid) - before < 0.025;
  };
  await waitFor('the server to fall quiet', isQuiet, PATIENCE_MS);
}

async function compare(sandbox: Sandbox): Promise<void> {
  const rabbit = await RabbitMq.start(sandbox);
  const reference = await startReference(sandbox, {
    load: fixture('clouds/basic'),
    switches: ['--no-api', '--no-northd', '--rpc'],
    overrides: {
      'DEFAULT.transport_url': rabbit.url,
      'DEFAULT.agent_down_time': 3600,
      'DEFAULT.service_plugins': 'ovn-router,qos',
      'ml2.mechanism_drivers': 'ovn,sriovnicswitch',
    },
  });
  const db = await connectDatabase(await loadSettings(reference.configFiles));
  sandbox.defer(() => db.destroy());
  const transport = new RpcTransport({ url: rabbit.url, exchange: 'neutron' });
  const stop = new AbortController();
  const connected = transport.run(stop.signal);
  sandbox.defer(() => (stop.abort(), connected));
  const agents = transport.client({ topic: 'q-reports-plugin', version: '1.4', context: { is_admin: true } });
  const rig = { db, agents, sqlPid: pidOf(reference, 'mariadb') };

  const theirs = await repeated(flags['upstream-runs'], () => measure(rig, pidOf(reference, 'rpc')));
  await reference.run('down', 'rpc');
  const file = sandbox.path('rpc.conf');
  await writeFile(file, toIni({ 'DEFAULT.rpc_workers': 1 }));
  // A server that has run before has its code compiled, which would flatter it.
  const ours = await repeated(flags.runs, async () => {
    const server = await startServer(sandbox, reference, ['--config-file', file, '--role', 'rpc']);
    return measure(rig, server.process.pid).finally(() => server.process.stop());
  });

  console.log(`Milliseconds of CPU for each report, from ${AGENTS} agents:\n`);
  console.log('| Reports | Upstream | ovnkeeper | Ratio | MariaDB for upstream | MariaDB for ovnkeeper |');
  console.log('| --- | --: | --: | --: | --: | --: |');
  for (const [index, { name }] of phases.entries()) {
    const medianOf = (runs: Cost[][]): Cost => mediansOf(runs.map((costs) => costs[index]!));
    const [upstream, own] = [medianOf(theirs), medianOf(ours)];
    const figures = [upstream.server, own.server, upstream.server / own.server, upstream.sql, own.sql];
    console.log(`| ${name} | ${figures.map((figure) => figure.toFixed(2)).join(' | ')} |`);
  }
}

if (withoutReference) {
  console.log(`skipped: ${withoutReference}`);
} else {
  const sandbox = new Sandbox();
  await compare(sandbox).finally(() => sandbox.stop());
}
