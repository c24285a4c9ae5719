// `trace` agrees with the ovn-trace and ovn-northd of the OVN that the clouds were recorded with.
// TRACE_CLOUDS names other folders, separated by commas, and TRACE_PACKETS how many go through each.
import { basename, join } from 'node:path';
import { inspectorOf, trace } from '@ovnkeeper/diagnosis';
import { loadExtendedSettings } from '@ovnkeeper/extensions';
import { openCloud } from '@ovnkeeper/neutron';
import {
  compareTraces,
  fixture,
  olderSuites,
  RandomPackets,
  Sandbox,
  startOvnTrace,
  startReference,
  teachNeighbours,
  withoutReference,
  withoutSuite,
} from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(3_600_000);

const { TRACE_CLOUDS: others, TRACE_PACKETS: each = '200', TRACE_SEED: seed = 'one' } = process.env;
const clouds: [folder: string, count: number][] = others
  ?.split(',')
  .map((folder) => [folder, Number(each)]) ?? [
  [fixture('clouds/full'), 300],
  [fixture('clouds/full-distributed'), 300],
  [fixture('clouds/per-segment'), 40],
  [fixture('clouds/plugins'), 160],
  [fixture('clouds/2025.1-full'), 100],
  [fixture('clouds/zed-full'), 100],
];

/** What is truly amiss in a recording, or another owner's. */
const KNOWN_DOUBTS: Record<string, RegExp> = {
  plugins: /another owner's/,
  '2025.1-full': /gateway_port of its NAT row/,
  'zed-full': /^port vip: addresses/,
};

const totals = { packets: 0, delivered: 0 };
for (const [load, count] of clouds) {
  // An older release's cloud is named after it, and runs on its own OVN.
  const suite = Object.entries(olderSuites).find(([release]) =>
    basename(load).startsWith(release.toLowerCase()),
  )?.[1];
  await t.test(
    basename(load),
    { skip: suite ? withoutSuite(suite) : withoutReference, timeout: 3_600_000 },
    async (t) => {
      const sandbox = Sandbox.for(t);
      const reference = await startReference(sandbox, {
        load,
        ...(suite && { suite }),
        switches: ['--no-api'],
      });
      await reference.run('exec', 'ovn-nbctl', '--wait=sb', 'sync');
      const { settings, extensions } = await loadExtendedSettings({
        args: [...reference.configArgs, '--database-connection', reference.sqlUrl],
        env: {},
      });
      await using cloud = await openCloud(settings, { extensions });
      const query = async <Row>(sql: string): Promise<Row[]> =>
        (await cloud.db.executeQuery({ sql, parameters: [], query: { kind: 'RawNode' } } as never))
          .rows as Row[];
      const packets = await RandomPackets.of(
        { nb: reference.nb, sql: { query } },
        `${seed} ${basename(load)}`,
      );
      await teachNeighbours(reference.sb, packets);

      const inspector = inspectorOf(cloud);
      const { delivered, disagreements, doubts } = await compareTraces(packets, count, {
        ours: (request) => trace(inspector, request, { extensions }),
        ovnTrace: await startOvnTrace(sandbox, {
          run: (args) => reference.run('exec', 'ovn-trace', '--unixctl=/ref/run/trace', ...args),
          socket: join(reference.logDirectory, '../run/trace'),
          packets: 2 * count,
        }),
      });
      t.comment(`${delivered} of ${count} delivered, and ${doubts.length} more in doubt`);
      const expected = KNOWN_DOUBTS[basename(load)];
      if (!others)
        t.same(
          doubts.filter((doubt) => !expected?.test(doubt)),
          [],
        );
      t.same(disagreements, []);
      totals.packets += count;
      totals.delivered += delivered;
    },
  );
}

await t.test('about half are delivered', { skip: withoutReference }, async (t) => {
  t.ok(Math.abs(totals.delivered / totals.packets - 0.5) < 0.15, JSON.stringify(totals));
});
