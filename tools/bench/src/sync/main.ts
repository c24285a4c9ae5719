// What ovnkeeper-sync costs on large clouds, alone or in turns with another checkout's and with upstream's utility.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import {
  referenceCommand,
  Sandbox,
  startCloud,
  startNorthd,
  waitFor,
  type Cloud,
  type Cost,
} from '@ovnkeeper/testbed';
import {
  emptyNorthbound,
  logInSync,
  logOneUnit,
  newestUnit,
  OURS,
  repair,
  REPAIR,
  repairFromEmpty,
  sync,
  type RebuildCost,
} from './ovnkeeper.js';
import { medianRun, repeated, runFlags } from '../medians.js';
import { serverAlone } from './server-alone.js';
import { loadShape, shapes } from './shapes.js';
import { upstreamSync } from './upstream.js';

const PARTS = ['log', 'only', 'rebuild', 'server', 'northd'];

const { values: flags } = parseArgs({
  options: {
    /** Any of: even, network, rules, routes. Empty measures none. */
    shapes: { type: 'string', default: Object.keys(shapes).join() },
    scales: { type: 'string', default: '1,10' },
    /** The folder of a recorded cloud to measure as well. */
    cloud: { type: 'string' },
    parts: { type: 'string', default: 'log,only,rebuild' },
    ...runFlags,
    /** The folder of another checkout, built. */
    against: { type: 'string' },
    'upstream-modes': { type: 'string', default: 'log,repair' },
    'upstream-cpu-limit': { type: 'string', default: '600' },
  },
});

const list = (text: string): string[] => text.split(',').filter(Boolean);
const parts = new Set(list(flags.parts));
for (const part of parts)
  if (!PARTS.includes(part)) throw new Error(`there is no part "${part}"; the parts are ${PARTS.join(', ')}`);
const theirProgram = flags.against && resolve(flags.against, 'apps/sync-util/bin/ovnkeeper-sync.js');

interface Subject {
  title: string;
  sandbox: Sandbox;
  cloud: Cloud;
  withUpstream: boolean;
}

console.log('| Cloud | Run | CPU s | Wall s | Peak MB | |\n|---|---|--:|--:|--:|---|');
for (const name of list(flags.shapes)) {
  const shape = shapes[name];
  if (!shape)
    throw new Error(`there is no shape "${name}"; the shapes are ${Object.keys(shapes).join(', ')}`);
  for (const [index, scale] of list(flags.scales).map(Number).entries()) {
    await withCloud('basic', async (sandbox, cloud) => {
      await loadShape(cloud, shape, scale);
      await analyzeTables(cloud);
      const withUpstream = name === 'even' && index === 0;
      const subject = { title: shape.describe(scale), sandbox, cloud, withUpstream };
      // A generated cloud has no rows in OVN until it is repaired.
      if (!(await measureRebuilds(subject))) await repairFromEmpty(cloud);
      await measureReads(subject);
      if (!parts.has('log')) await logInSync(cloud);
    });
  }
}
if (flags.cloud)
  await withCloud(resolve(flags.cloud), async (sandbox, cloud) => {
    await analyzeTables(cloud);
    const subject = { title: 'recorded', sandbox, cloud, withUpstream: true };
    // The recordings lack the keys that upstream's maintenance worker adds to NB_Global.
    await sync(cloud, [...REPAIR, '--only', 'global']);
    await measureReads(subject);
    if (await measureRebuilds(subject)) await logInSync(cloud);
  });

async function withCloud(
  recording: string,
  use: (sandbox: Sandbox, cloud: Cloud) => Promise<void>,
): Promise<void> {
  const sandbox = new Sandbox();
  try {
    await use(sandbox, await startCloud(sandbox, recording));
  } finally {
    await sandbox.stop();
  }
}

async function analyzeTables({ sql }: Cloud): Promise<void> {
  const tables = await sql.query('SHOW TABLES');
  await sql.query('ANALYZE TABLE ??', [tables.flatMap((row) => Object.values(row))]);
}

async function measureReads(subject: Subject): Promise<void> {
  const { cloud } = subject;
  if (parts.has('log')) {
    const log = await inTurns(subject, 'log, in sync', (program) => logInSync(cloud, program));
    await compareWithUpstream(subject, 'log', log, () => logInSync(cloud));
  }
  for (const kind of parts.has('only') ? (['port', 'router'] as const) : []) {
    const unit = await newestUnit(cloud, kind);
    if (!unit) continue;
    await inTurns(
      subject,
      `log, one ${kind}`,
      (program) => logOneUnit(cloud, unit, program),
      ({ statements, rowsRead }) => `${statements} queries read ${rowsRead} rows`,
    );
    await inTurns(subject, `repair, one ${kind} in sync`, (program) =>
      sync(cloud, [...REPAIR, '--only', unit], program),
    );
    await inTurns(subject, `repair, one damaged ${kind}`, async (program) => {
      const id = unit.slice(kind.length + 1);
      const [table, name] =
        kind === 'port' ? ['Logical_Switch_Port', id] : ['Logical_Router', `neutron-${id}`];
      await cloud.nb.transact({
        op: 'update',
        table,
        where: [['name', '==', name]],
        row: { enabled: false },
      });
      const cost = await sync(cloud, [...REPAIR, '--only', unit], program);
      const [row] = await cloud.nb.rows(table, { name });
      if (row?.enabled !== true) throw new Error(`${unit} was not repaired`);
      return cost;
    });
  }
}

/** Returns whether it rebuilt anything. */
async function measureRebuilds(subject: Subject): Promise<boolean> {
  const { sandbox, cloud } = subject;
  if (parts.has('rebuild')) {
    const cost = await inTurns(subject, 'rebuild', (program) => repairFromEmpty(cloud, program), serverLoad);
    await compareWithUpstream(subject, 'repair', cost, () => repairFromEmpty(cloud));
  }
  if (parts.has('server')) {
    const { transactions, ...cost } = medianRun(
      await repeated(flags.runs, () => serverAlone(sandbox, cloud)),
    );
    print(subject, 'ovsdb-server alone', cost, `${transactions} transactions`);
  }
  if (parts.has('northd')) {
    const cost = medianRun(await repeated(flags.runs, () => repairBesideNorthd(subject)));
    print(subject, 'rebuild beside northd', cost, serverLoad(cost));
  }
  return ['rebuild', 'server', 'northd'].some((part) => parts.has(part));
}

async function repairBesideNorthd({ sandbox, cloud }: Subject): Promise<RebuildCost> {
  await cloud.nb.wipe();
  const northd = startNorthd(sandbox, cloud);
  await waitFor('ovn-northd to make NB_Global', async () => (await cloud.nb.rows('NB_Global')).length);
  return repair(cloud).finally(() => northd.stop('SIGKILL'));
}

function serverLoad({ serverCpuSeconds, longestStall: { cpuMs, wallMs } }: RebuildCost): string {
  return (
    `ovsdb-server used ${serverCpuSeconds.toFixed(1)} CPU s, ` +
    `and was held for at most ${cpuMs.toFixed(0)} ms of CPU, ${wallMs.toFixed(0)} ms of wall time`
  );
}

/** Prints each program's run with the median CPU time, and returns ours, which always runs last. */
async function inTurns<Result extends Cost>(
  subject: Subject,
  name: string,
  run: (program: string) => Promise<Result>,
  noteOn: (result: Result) => string = () => '',
): Promise<Result> {
  const [ours, theirs]: [Result[], Result[]] = [[], []];
  do {
    if (theirProgram) theirs.push(await run(theirProgram));
    ours.push(await run(OURS));
  } while (ours.length < Number(flags.runs));

  const our = medianRun(ours);
  print(subject, name, our, noteOn(our));
  if (theirProgram) {
    const their = medianRun(theirs);
    const ratio = `${(their.cpuSeconds / our.cpuSeconds).toFixed(2)} times the CPU`;
    print(subject, `${name}, the other checkout`, their, ratio, noteOn(their));
  }
  return our;
}

async function compareWithUpstream(
  subject: Subject,
  mode: 'log' | 'repair',
  ours: Cost,
  again: () => Promise<Cost>,
): Promise<void> {
  const { cloud, withUpstream } = subject;
  if (!withUpstream || !referenceCommand || !list(flags['upstream-modes']).includes(mode)) return;
  if (mode === 'repair') await emptyNorthbound(cloud);
  const limit = Number(flags['upstream-cpu-limit']);
  const theirs = medianRun(await repeated(flags['upstream-runs'], () => upstreamSync(cloud, mode, limit)));
  // A shared machine's speed drifts during so long a run, so ours is measured on both sides of it.
  const later = await again();
  const ratio = (2 * theirs.cpuSeconds) / (ours.cpuSeconds + later.cpuSeconds);
  const stopped = `stopped unfinished, at ${theirs.switchPorts} switch ports and ${theirs.acls} ACLs`;
  print(
    subject,
    `upstream ${mode}`,
    theirs,
    theirs.capped ? stopped : '',
    `${ratio.toFixed(0)} times the CPU`,
  );
  print(subject, `${mode}, once more`, later);
}

function print(
  { title }: Subject,
  run: string,
  cost: Omit<Cost, 'peakMegabytes'> & Partial<Cost>,
  ...notes: string[]
): void {
  const figures = [cost.cpuSeconds.toFixed(2), cost.wallSeconds.toFixed(1), cost.peakMegabytes?.toFixed(0)];
  console.log(`| ${[title, run, ...figures, notes.filter(Boolean).join('; ')].join(' | ')} |`);
}
