// `trace` agrees with the ovn-trace and ovn-northd of the OVN that the clouds were recorded with.
// TRACE_CLOUDS names other folders, separated by commas, and TRACE_PACKETS how many go through each.
import { inspectorOf, trace } from '@ovnkeeper/diagnosis';
import { loadSettings, openCloud } from '@ovnkeeper/neutron';
import {
  compareTraces,
  fixture,
  RandomPackets,
  Sandbox,
  startReference,
  teachNeighbours,
  withoutReference,
} from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(3_600_000);

const { TRACE_CLOUDS: others, TRACE_PACKETS: each = '200', TRACE_SEED: seed = 'one' } = process.env;
const clouds: [folder: string, count: number][] = others
  ?.split(',')
  .map((folder) => [folder, Number(each)]) ?? [
  [fixture('clouds/full'), 480],
  [fixture('clouds/full-distributed'), 480],
  [fixture('clouds/per-segment'), 40],
];

const totals = { packets: 0, delivered: 0 };
for (const [load, count] of clouds) {
  await t.test(load, { skip: withoutReference, timeout: 3_600_000 }, async (t) => {
    const reference = await startReference(Sandbox.for(t), { load, switches: ['--no-api'] });
    await reference.run('exec', 'ovn-nbctl', '--wait=sb', 'sync');
    const settings = await loadSettings({
      args: [...reference.configArgs, '--database-connection', reference.sqlUrl],
      env: {},
    });
    await using cloud = await openCloud(settings);
    const query = async <Row>(sql: string): Promise<Row[]> =>
      (await cloud.db.executeQuery({ sql, parameters: [], query: { kind: 'RawNode' } } as never))
        .rows as Row[];
    const packets = await RandomPackets.of(
      { nb: reference.nb, sql: { query } },
      `${seed} ${load.split('/').at(-1)}`,
    );
    await teachNeighbours(reference.sb, packets);

    const inspector = inspectorOf(cloud);
    const { delivered, disagreements } = await compareTraces(packets, count, {
      ours: (request) => trace(inspector, request),
      ovnTrace: (args) => reference.run('exec', 'ovn-trace', ...args),
    });
    t.comment(`${delivered} of ${count} delivered`);
    t.same(disagreements, []);
    totals.packets += count;
    totals.delivered += delivered;
  });
}

await t.test('about half are delivered', { skip: withoutReference }, async (t) => {
  t.ok(Math.abs(totals.delivered / totals.packets - 0.5) < 0.15, JSON.stringify(totals));
});
