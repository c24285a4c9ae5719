// A sample, with the installed OVN making its own flows from the recorded NB. tools/interop has the 1,000.
import { loadSettings, openCloud } from '@ovnkeeper/neutron';
import {
  compareTraces,
  output,
  RandomPackets,
  Sandbox,
  startCloud,
  startNorthd,
  startOvnTrace,
  teachNeighbours,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { inspectorOf, trace } from '../../src/index.js';

t.setTimeout(900_000);
const COUNT = 24;

await t.test('trace agrees with ovn-trace', { timeout: 900_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const cloud = await startCloud(sandbox, 'full');
  startNorthd(sandbox, cloud);
  await output('ovn-nbctl', [`--db=${cloud.nb.remote}`, '--timeout=120', '--wait=sb', 'sync']);
  const packets = await RandomPackets.of(cloud, 'sample');
  await teachNeighbours(cloud.sb, packets);

  await using open = await openCloud(await loadSettings(cloud.configFiles));
  const inspector = inspectorOf(open);
  const socket = sandbox.freshPath('trace');
  const run = (args: string[]) =>
    output('ovn-trace', [`--db=${cloud.sb.remote}`, `--unixctl=${socket}`, ...args]);
  const { delivered, disagreements, doubts } = await compareTraces(packets, COUNT, {
    ours: (request) => trace(inspector, request),
    ovnTrace: await startOvnTrace(sandbox, { run, socket, packets: 2 * COUNT }),
  });
  t.same([disagreements, doubts], [[], []]);
  t.ok(delivered > COUNT / 4 && delivered < (COUNT * 3) / 4, `${delivered} delivered`);
});
