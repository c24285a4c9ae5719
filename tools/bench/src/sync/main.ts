// What ovnkeeper-sync costs on large clouds. With the reference, upstream's utility runs on the base cloud too.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { referenceCommand, Sandbox, startCloud, type Cloud, type Cost } from '@ovnkeeper/testbed';
import { emptyNorthbound, logInSync, oneRouter, repairFromEmpty, repairGlobal } from './ovnkeeper.js';
import { shapes, sqlOf } from './shapes.js';
import { upstreamSync } from './upstream.js';

const { values: flags } = parseArgs({
  options: {
    /** Any of: even, network, rules, routes. Empty measures none. */
    shapes: { type: 'string', default: Object.keys(shapes).join() },
    scales: { type: 'string', default: '1,10' },
    /** The folder of a recorded cloud to measure as well. */
    cloud: { type: 'string' },
    runs: { type: 'string', default: '3' },
    'upstream-modes': { type: 'string', default: 'log,repair' },
    'upstream-cpu-limit': { type: 'string', default: '600' },
  },
});

const list = (text: string): string[] => text.split(',').filter(Boolean);

console.log('| Cloud | Run | CPU s | Wall s | Peak MB | |\n|---|---|--:|--:|--:|---|');
for (const name of list(flags.shapes)) {
  const shape = shapes[name];
  if (!shape)
    throw new Error(`there is no shape "${name}"; the shapes are ${Object.keys(shapes).join(', ')}`);
  for (const [index, scale] of list(flags.scales).map(Number).entries()) {
    await withCloud('basic', async (cloud) => {
      await cloud.sql.load(sqlOf(shape, scale));
      await measure(shape.describe(scale), cloud, {
        isInSync: false,
        withUpstream: name === 'even' && index === 0,
      });
    });
  }
}
const recorded = flags.cloud;
if (recorded)
  await withCloud(resolve(recorded), (cloud) =>
    measure('recorded', cloud, { isInSync: true, withUpstream: true }),
  );

async function withCloud(recording: string, use: (cloud: Cloud) => Promise<void>): Promise<void> {
  const sandbox = new Sandbox();
  try {
    await use(await startCloud(sandbox, recording));
  } finally {
    await sandbox.stop();
  }
}

async function measure(
  title: string,
  cloud: Cloud,
  { isInSync, withUpstream }: { isInSync: boolean; withUpstream: boolean },
): Promise<void> {
  const print = (run: string, cost: Cost, note = ''): void => {
    const figures = [cost.cpuSeconds.toFixed(2), cost.wallSeconds.toFixed(1), cost.peakMegabytes.toFixed(0)];
    console.log(`| ${[title, run, ...figures, note].join(' | ')} |`);
  };
  const compare = async (mode: 'log' | 'repair', ours: Cost, again: () => Promise<Cost>): Promise<void> => {
    if (!withUpstream || !referenceCommand || !list(flags['upstream-modes']).includes(mode)) return;
    if (mode === 'repair') await emptyNorthbound(cloud);
    const theirs = await upstreamSync(cloud, mode, Number(flags['upstream-cpu-limit']));
    // A shared machine's speed drifts during so long a run, so ours is measured on both sides of it.
    const later = await again();
    const ratio = (2 * theirs.cpuSeconds) / (ours.cpuSeconds + later.cpuSeconds);
    const notes = [
      theirs.capped && `stopped unfinished, at ${theirs.switchPorts} switch ports and ${theirs.acls} ACLs`,
      `${ratio.toFixed(0)} times the CPU`,
    ];
    print(`upstream ${mode}`, theirs, notes.filter(Boolean).join('; '));
    print(`${mode}, once more`, later);
  };

  const tables = await cloud.sql.query('SHOW TABLES');
  await cloud.sql.query('ANALYZE TABLE ??', [tables.flatMap((row) => Object.values(row))]);
  // A generated cloud has no rows in OVN until it is repaired. A recorded one is first checked as upstream left it.
  const firstRepair = isInSync ? undefined : await repairFromEmpty(cloud);
  // The recordings lack the keys that upstream's maintenance worker adds to NB_Global.
  if (isInSync) await repairGlobal(cloud);
  const log = await logInSync(cloud, Number(flags.runs));
  print('log, in sync', log);
  const one = await oneRouter(cloud);
  print('log, one router', one, `${one.statements} queries read ${one.rowsRead} rows`);
  await compare('log', log, () => logInSync(cloud, Number(flags.runs)));

  const repair = firstRepair ?? (await repairFromEmpty(cloud));
  if (!firstRepair) await logInSync(cloud, 1);
  print(
    'repair from empty',
    repair,
    `ovsdb-server held for at most ${repair.longestStall.cpuMs.toFixed(0)} ms of CPU, ${repair.longestStall.wallMs.toFixed(0)} ms of wall time`,
  );
  await compare('repair', repair, () => repairFromEmpty(cloud));
}
