// How long a lost gateway chassis takes to leave every group: ovnkeeper-server against upstream's API worker.
// usage: gateways [--routers 1000,2500,5000] [--upstream 1000] [--cap SECONDS] [--runs 3] [--upstream-runs 3]
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import {
  bin,
  cpuSecondsOfTree,
  fixture,
  GatewayProbe,
  moreRoutersSql,
  output,
  referenceCommand,
  type Sandbox,
  startCloud,
  startReference,
  startServer,
  usageOf,
  waitFor,
  type OvsdbAccess,
  withoutReference,
} from '@ovnkeeper/testbed';
import { measured, runFlags } from '../medians.js';

const CHASSIS = 10;
const LOST = 'edge0';

type Figures = Record<'groups' | 'CPU s' | 'wall s', number>;

interface Databases {
  nb: OvsdbAccess;
  sb: OvsdbAccess;
  configArgs: string[];
}

const { values: flags } = parseArgs({
  options: {
    ...runFlags,
    routers: { type: 'string', default: '1000,2500,5000' },
    upstream: { type: 'string', default: '1000' },
    cap: { type: 'string', default: '900' },
  },
});
const sizes = (list: string): number[] => list.split(',').filter(Boolean).map(Number);

/** Both contenders start from the same rows, which a repair makes. */
async function placeRouters(cloud: Databases): Promise<GatewayProbe> {
  const probe = new GatewayProbe(cloud);
  await probe.removeChassis('gateway1');
  for (let index = 0; index < CHASSIS; index++) await probe.addChassis(`edge${index}`);
  const repair = ['--ovn-neutron_sync_mode', 'repair', '--ovnkeeper-grace_period', '0'];
  await output(process.execPath, [bin('ovnkeeper-sync'), ...cloud.configArgs, ...repair]);
  return probe;
}

/** Removes a chassis, and measures until the northbound database no longer names it. */
async function loseChassis(
  cloud: Databases,
  probe: GatewayProbe,
  cpuSeconds: () => number,
): Promise<Figures> {
  const groups = (await cloud.nb.rows('HA_Chassis', { chassis_name: LOST })).length;
  const members = (await cloud.nb.rows('HA_Chassis')).length;
  const [cpuBefore, start] = [cpuSeconds(), performance.now()];
  await probe.removeChassis(LOST);
  const where = [['chassis_name', '==', LOST]];
  const timeout = Number(flags.cap) * 1000;
  await cloud.nb.transact({
    op: 'wait',
    table: 'HA_Chassis',
    where,
    columns: ['chassis_name'],
    until: '==',
    rows: [],
    timeout,
  });
  const [cpu, wall] = [cpuSeconds() - cpuBefore, (performance.now() - start) / 1000];
  if ((await cloud.nb.rows('HA_Chassis')).length !== members) throw new Error('the groups were not refilled');
  return { groups, 'CPU s': Number(cpu.toFixed(2)), 'wall s': Number(wall.toFixed(2)) };
}

/** Waits until a process has finished starting up, so that only the rescheduling is measured. */
async function untilQuiet(cpuSeconds: () => number): Promise<void> {
  let [cpu, since] = [cpuSeconds(), performance.now()];
  const isQuiet = (): boolean => {
    if (cpuSeconds() - cpu > 0.05) [cpu, since] = [cpuSeconds(), performance.now()];
    return performance.now() - since > 3000;
  };
  await waitFor('start-up to end', isQuiet, 600_000);
}

async function ours(sandbox: Sandbox, routers: number): Promise<Figures> {
  const cloud = await startCloud(sandbox, 'basic', { 'ovnkeeper.sweep_interval': 3600 });
  await cloud.sql.query(moreRoutersSql(routers - 1));
  const probe = await placeRouters(cloud);
  const server = await startServer(sandbox, cloud, ['--role', 'events']);
  const cpuSeconds = (): number => usageOf(server.process.pid).cpuSeconds;
  await untilQuiet(cpuSeconds);
  return loseChassis(cloud, probe, cpuSeconds);
}

async function upstream(sandbox: Sandbox, routers: number): Promise<Figures> {
  const load = fixture('clouds/basic');
  const reference = await startReference(sandbox, { load, switches: ['--no-api', '--no-northd'] });
  await reference.run('sql', '-e', moreRoutersSql(routers - 1));
  const probe = await placeRouters(reference);
  await reference.run('up', '--no-northd');
  const [master] = readFileSync(`${reference.env.NEUTRON_REF_DIR}/state/run/api.id`, 'utf8').split(' ');
  const cpuSeconds = (): number => cpuSecondsOfTree(Number(master));
  await untilQuiet(cpuSeconds);
  return loseChassis(reference, probe, cpuSeconds);
}

if (withoutReference) console.log(`Upstream is not measured: ${withoutReference}`);
const runs = [
  ...sizes(flags.routers).map((routers) => ({ who: 'ovnkeeper', times: flags.runs, routers, measure: ours })),
  ...sizes(referenceCommand ? flags.upstream : '').map((routers) => ({
    who: 'upstream',
    times: flags['upstream-runs'],
    routers,
    measure: upstream,
  })),
];
const results: object[] = [];
for (const { who, times, routers, measure } of runs)
  results.push({ who, routers, ...(await measured(times, (sandbox) => measure(sandbox, routers))) });
console.table(results);
