// How fast ovnkeeper-server follows OVN, and its memory. With the reference, upstream's workers run too.
import {
  CloudPorts,
  largeCloud,
  referenceCommand,
  type Sandbox,
  startCloud,
  StubNova,
  waitFor,
} from '@ovnkeeper/testbed';
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { measured, runFlags } from '../medians.js';
import { referenceArena, startOvnkeeper, startUpstream, usage, type Arena } from './contenders.js';
import { timePortStatus, untilQuiet, type Timings } from './port-status.js';

const { values: flags } = parseArgs({
  options: {
    ...runFlags,
    /** A recorded cloud whose VM ports are down. By default the reference makes one, or else 800 ports are added to a small one. */
    cloud: { type: 'string' },
    /** A recorded cloud on which to measure memory. */
    'memory-cloud': { type: 'string' },
    only: { type: 'string', default: 'speed,memory' },
    'no-upstream': { type: 'boolean', default: false },
  },
});
const withUpstream = referenceCommand !== undefined && !flags['no-upstream'];

console.log('| | ovnkeeper | Upstream | Ratio |\n|---|--:|--:|--:|');
if (flags.only.includes('speed'))
  await compareSpeed(flags.cloud ? resolve(flags.cloud) : await largeCloud(1000));
if (flags.only.includes('memory')) {
  const folder = flags['memory-cloud'] ?? (await largeCloud(10_000));
  if (folder) await compareMemory(resolve(folder));
}

async function compareSpeed(folder: string | undefined): Promise<void> {
  const ours = await measured(flags.runs, async (sandbox) => {
    const arena = await arenaFor(sandbox, folder);
    return timePortStatus(arena, () => startOvnkeeper(sandbox, arena));
  });
  const theirs =
    folder && withUpstream
      ? await measured(flags['upstream-runs'], async (sandbox) => {
          const cloud = await referenceArena(sandbox, folder);
          return timePortStatus(cloud, () => startUpstream(cloud, []));
        })
      : undefined;
  const rows: [string, keyof Timings][] = [
    [`${ours.ports} ports up at once, until all are ACTIVE, ms`, 'burstMs'],
    ['... CPU s, until OVN has their revisions', 'burstCpuSeconds'],
    ['One port, ms (median of 9)', 'singleMs'],
    ['From the start until every port has been seen, ms', 'startMs'],
    ['... CPU s', 'startCpuSeconds'],
  ];
  for (const [title, figure] of rows) print(title, ours[figure], theirs?.[figure]);
}

async function compareMemory(folder: string): Promise<void> {
  const ours = await measured(flags.runs, async (sandbox) => {
    const running = await startOvnkeeper(sandbox, await arenaFor(sandbox, folder));
    await running.server.ready();
    await untilQuiet(running, 3000);
    const status = await readFile(`/proc/${running.server.process.pid}/status`, 'utf8');
    return {
      ...usage(running),
      peak: Number(/VmHWM:\s+(\d+)/.exec(status)?.[1]) / 1024,
      stallMs: 1000 * ((await running.server.metrics()).get('nodejs_eventloop_lag_max_seconds') ?? NaN),
    };
  });
  const { megabytes: theirs } = withUpstream
    ? await measured(flags['upstream-runs'], (sandbox) => upstreamMemory(sandbox, folder))
    : {};
  print('Resident MB after the start-up work', ours.megabytes, theirs);
  print('... at its peak', ours.peak, theirs);
  print('... CPU s for that work', ours.cpuSeconds, undefined);
  print('... longest stall of the event loop, ms', ours.stallMs, undefined);
}

/** Read as soon as both workers have their replicas. They only grow from there, so this flatters upstream. */
async function upstreamMemory(sandbox: Sandbox, folder: string): Promise<{ megabytes: number }> {
  const cloud = await referenceArena(sandbox, folder);
  const running = await startUpstream(cloud, ['--maintenance']);
  for (const [service, line] of Object.entries({
    api: 'OVN reports status',
    maintenance: 'OVN maintenance task',
  })) {
    const log = join(cloud.logDirectory, `${service}.log`);
    await waitFor(
      `upstream's ${service} worker`,
      async () => (await readFile(log, 'utf8')).includes(line),
      600_000,
    );
  }
  return usage(running);
}

async function arenaFor(sandbox: Sandbox, folder: string | undefined): Promise<Arena> {
  if (folder && referenceCommand) return referenceArena(sandbox, folder);
  const cloud = await startCloud(sandbox, folder ?? 'basic', (await StubNova.start(sandbox)).overrides);
  if (folder) return cloud;
  const ports = new CloudPorts(cloud);
  const [original] = await ports.where("p.device_owner = 'compute:nova'");
  await ports.copy(original?.id ?? '', 800);
  await cloud.sql.query(
    "UPDATE ports SET device_owner = '' WHERE device_owner LIKE 'compute:%' AND name NOT LIKE 'copy%'",
  );
  return cloud;
}

function print(title: string, ours: number, theirs: number | undefined): void {
  const figure = (value: number): string => value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0);
  const compared = theirs === undefined ? ['', ''] : [figure(theirs), (theirs / ours).toFixed(1)];
  console.log(`| ${[title, figure(ours), ...compared].join(' | ')} |`);
}
