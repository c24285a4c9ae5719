// What each command costs before it does any work, and the least work there is: one port of a small cloud.
// usage: start [--runs 9] [--beside CHECKOUT], to compare with another checkout that is built
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { bin, Sandbox, startCloud, timed } from '@ovnkeeper/testbed';
import { medianRun, repeated } from '../medians.js';

const { values: flags } = parseArgs({
  options: { runs: { type: 'string', default: '9' }, beside: { type: 'string' } },
});

/** The run with the median CPU time. */
async function measure(args: string[]): Promise<string> {
  const runs = await repeated(flags.runs, async () => {
    const run = await timed(process.execPath, args);
    if (run.status !== 0) throw new Error(`${args.join(' ')}: ${run.stdout}${run.stderr}`);
    return run;
  });
  const cost = medianRun(runs);
  return `${cost.cpuSeconds.toFixed(2)} | ${cost.peakMegabytes.toFixed(0)}`;
}

async function report(what: string, command: string, args: string[]): Promise<void> {
  const others = flags.beside === undefined ? [] : [join(flags.beside, 'node_modules/.bin', command)];
  const cells = [`\`${command} ${what}\``];
  for (const path of [bin(command), ...others]) cells.push(await measure([path, ...args]));
  console.log(`| ${cells.join(' | ')} |`);
}

const sandbox = new Sandbox();
try {
  console.log(
    flags.beside === undefined
      ? '| | CPU s | Peak MB |\n|---|--:|--:|'
      : '| | CPU s | Peak MB | The other, CPU s | Peak MB |\n|---|--:|--:|--:|--:|',
  );
  console.log(`| Node alone | ${await measure(['--eval', ''])} |`);
  for (const command of ['ovnkeeper', 'ovnkeeper-sync', 'ovnkeeper-server', 'ovnkeeper-metadata-agent'])
    await report('--version', command, ['--version']);
  const cloud = await startCloud(sandbox, 'basic');
  const [port] = await cloud.sql.query<{ id: string }>(
    "SELECT min(id) id FROM ports WHERE device_owner LIKE 'compute:%'",
  );
  await report('--only port:ID', 'ovnkeeper-sync', [...cloud.configArgs, '--only', `port:${port?.id}`]);
} finally {
  await sandbox.stop();
}
