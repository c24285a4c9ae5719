// One packet through a generated cloud: `ovnkeeper trace` and `explain` beside the installed ovn-trace.
// usage: trace [--scale 1] [--runs 3]
import { parseArgs } from 'node:util';
import {
  bin,
  CloudPorts,
  NEW_CONNECTION,
  output,
  Sandbox,
  startCloud,
  startNorthd,
  timed,
} from '@ovnkeeper/testbed';
import { repairFromEmpty } from '../sync/ovnkeeper.js';
import { medianRun, repeated } from '../medians.js';
import { loadShape, shapes } from '../sync/shapes.js';

const { values: flags } = parseArgs({
  options: { scale: { type: 'string', default: '1' }, runs: { type: 'string', default: '3' } },
});

const ADDRESSES = `
  SELECT p.id, p.mac_address mac, a.ip_address address, p.project_id project FROM ports p
  JOIN ipallocations a ON a.port_id = p.id JOIN networks n ON n.id = p.network_id
  WHERE n.name = ? AND p.device_owner = ? AND p.project_id LIKE ? ORDER BY p.standard_attr_id DESC LIMIT 1`;

/** The run with the median CPU time. One that does not print `expected` fails the benchmark. */
async function measure(who: string, command: string, args: string[], expected: string): Promise<void> {
  const runs = await repeated(flags.runs, async () => {
    const run = await timed(command, args);
    if (!run.stdout.includes(expected)) throw new Error(`${who}: ${run.stdout}${run.stderr}`);
    return run;
  });
  const cost = medianRun(runs);
  console.log(
    `| ${who} | ${cost.cpuSeconds.toFixed(2)} | ${cost.wallSeconds.toFixed(1)} | ${cost.peakMegabytes.toFixed(0)} |`,
  );
}

const sandbox = new Sandbox();
try {
  const shape = shapes.even as (typeof shapes)[string];
  const cloud = await startCloud(sandbox, 'basic');
  await loadShape(cloud, shape, Number(flags.scale));
  await repairFromEmpty(cloud);
  const northd = startNorthd(sandbox, cloud);
  await output('ovn-nbctl', [`--db=${cloud.nb.remote}`, '--wait=sb', 'sync']);
  await northd.stop();

  type Port = Record<'id' | 'mac' | 'address' | 'project', string>;
  const find = async (...values: string[]): Promise<Port> =>
    (await cloud.sql.query<Port>(ADDRESSES, values))[0] as Port;
  const from = await find('front', 'compute:nova', '%');
  const to = await find('back', 'compute:nova', from.project);
  const router = await find('front', 'network:router_interface', from.project);
  const ports = new CloudPorts(cloud);
  for (const { id } of [from, to])
    await ports.updateBinding(id, { chassis: await ports.chassis((await ports.get(id)).host) });

  console.log(`| ${shape.describe(Number(flags.scale))} | CPU s | Wall s | Peak MB |\n|---|--:|--:|--:|`);
  const ours = [bin('ovnkeeper'), ...cloud.configArgs];
  await measure(
    '`ovnkeeper trace`',
    process.execPath,
    [...ours, 'trace', from.id, to.id, 'tcp/3306'],
    'Delivered.',
  );
  await measure('`ovnkeeper explain`', process.execPath, [...ours, 'explain', from.id], 'DHCP serves it');
  await measure('Of each, the start (`--version`)', process.execPath, [...ours, '--version'], '.');
  const flow =
    `inport == "${from.id}" && eth.src == ${from.mac} && eth.dst == ${router.mac} && ip.ttl == 64 && ` +
    `ip4.src == ${from.address} && ip4.dst == ${to.address} && tcp.dst == 3306`;
  const theirs = [`--db=${cloud.sb.remote}`, '--minimal', '--no-friendly-names', ...NEW_CONNECTION, flow];
  await measure('`ovn-trace`', 'ovn-trace', theirs, `output("${to.id}")`);
} finally {
  await sandbox.stop();
}
