// npm run bench -- ovsdb [--ports N] [--updates N] [--runs N] [--clients a,b] [--huge-ports N]
import { setTimeout as delay } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { median } from '../medians.js';
import { installedSchemas, OvsdbServer, Sandbox, usageOf, waitFor } from '@ovnkeeper/testbed';
import { CLIENTS, PATIENCE_MS, printed, spawnOurs, type Run } from './peers.js';
import { Pipe } from './pipe.js';
import {
  dropGroup,
  dropGroupUpdates,
  populate,
  portRow,
  portUpdates,
  portUuid,
  ZERO_UUID,
} from './workload.js';

const { values: flags } = parseArgs({
  options: {
    ports: { type: 'string', default: '50000' },
    updates: { type: 'string', default: '20000' },
    runs: { type: 'string', default: '3' },
    clients: { type: 'string', default: Object.keys(CLIENTS).join() },
    'huge-ports': { type: 'string', default: '700000' },
  },
});
const ports = Number(flags.ports);
const updates = Math.min(Number(flags.updates), Math.floor(ports / 2));
const groupUpdates = Math.min(100, ports);
const hugePorts = Number(flags['huge-ports']);

type Figures = Record<string, number>;

/** Usage once the process has come to rest, so that work which it put off is counted too. */
async function settledUsage(pid: number): Promise<ReturnType<typeof usageOf>> {
  for (let before = usageOf(pid); ;) {
    await delay(500);
    const now = usageOf(pid);
    if (now.cpuSeconds === before.cpuSeconds) return now;
    before = now;
  }
}

async function withPipe(
  server: OvsdbServer,
  measure: (run: Run, pipe: Pipe) => Promise<Figures>,
): Promise<Figures> {
  const sandbox = new Sandbox();
  try {
    const pipe = await Pipe.start(sandbox, server.remote);
    return await measure({ sandbox, remote: pipe.remote, ports, updates: 2 * updates }, pipe);
  } finally {
    await sandbox.stop();
  }
}

async function measureClient(name: string, run: Run, pipe: Pipe): Promise<Figures> {
  const start = CLIENTS[name];
  if (!start) throw new Error(`unknown client ${name}; choose from ${Object.keys(CLIENTS).join(', ')}`);
  const client = await start(run);
  const loaded = await settledUsage(client.pid);
  const downloaded = pipe.bytesSent;

  const afterUpdates = async (messages: string): ReturnType<typeof settledUsage> => {
    pipe.send(messages);
    await waitFor(`${name} to read the updates`, () => pipe.caughtUp || pipe.dropped, PATIENCE_MS);
    if (pipe.dropped) throw new Error(`${name} hung up during the updates`);
    return settledUsage(client.pid);
  };
  // The first batch includes the time that Node takes to compile the code for updates.
  const updated = await afterUpdates(portUpdates(pipe.monitorId, updates));
  const warm = await afterUpdates(portUpdates(pipe.monitorId, updates, updates));
  await client.confirmUpdates();
  const grouped = await afterUpdates(dropGroup(pipe.monitorId, ports));
  const regrouped = await afterUpdates(dropGroupUpdates(pipe.monitorId, groupUpdates));
  return {
    'download MB': downloaded / 1e6,
    'first replica, CPU s': loaded.cpuSeconds,
    'RSS MB': Math.max(loaded.residentMegabytes, updated.residentMegabytes, warm.residentMegabytes),
    'updates per CPU s': updates / (updated.cpuSeconds - loaded.cpuSeconds),
    'as many again': updates / (warm.cpuSeconds - updated.cpuSeconds),
    'group change, CPU ms': (1000 * (regrouped.cpuSeconds - grouped.cpuSeconds)) / groupUpdates,
  };
}

/** A run of its own, because watching for stalls costs CPU time. */
async function measureStalls(run: Run, pipe: Pipe): Promise<Figures> {
  const child = spawnOurs(run, 'watch-stalls');
  const [, download = NaN] = await printed(child, 'ready');
  pipe.send(portUpdates(pipe.monitorId, run.updates));
  const [updating = NaN] = await printed(child, 'done');
  return { 'in the download, CPU ms': download, 'in the updates, CPU ms': updating };
}

/** The pipe makes this download up, since ovsdb-server would need many gigabytes to build it. */
async function measureHuge(run: Run, pipe: Pipe): Promise<Figures> {
  pipe.answer = function* (id) {
    let text = `{"id":${JSON.stringify(id)},"error":null,"result":[false,"${ZERO_UUID}",{"Logical_Switch_Port":{`;
    for (let number = 0; number < hugePorts; number++) {
      text += `${number === 0 ? '' : ','}"${portUuid(number)}":${JSON.stringify({ initial: portRow(number) })}`;
      if (text.length < 100_000) continue;
      yield text;
      text = '';
    }
    yield `${text}}}]}`;
  };
  const child = spawnOurs(run);
  const [rows = NaN] = await printed(child, 'ready');
  const { cpuSeconds, residentMegabytes } = usageOf(child.pid);
  return { 'download MiB': pipe.bytesSent / 2 ** 20, rows, 'CPU s': cpuSeconds, 'RSS MB': residentMegabytes };
}

function summarize(runs: Figures[]): Record<string, string> {
  const show = (value = NaN): string => (value < 100 ? String(Number(value.toFixed(2))) : value.toFixed(0));
  return Object.fromEntries(
    Object.keys(runs[0] ?? {}).map((figure) => {
      const values = runs.map((run) => run[figure] ?? NaN);
      const [low, middle, high] = [Math.min(...values), median(values), Math.max(...values)].map(show);
      return [figure, low === high ? `${middle}` : `${middle} (${low}-${high})`];
    }),
  );
}

const sandbox = new Sandbox();
try {
  const server = await OvsdbServer.start(sandbox, { schema: installedSchemas.northbound });
  await populate(server, ports);

  // The clients take turns, so that a change in the machine's load meets them all.
  const results = new Map(flags.clients.split(',').map((name) => [name, [] as Figures[]]));
  const stalls: Figures[] = [];
  for (let round = 0; round < Number(flags.runs); round++) {
    for (const [name, runs] of results)
      runs.push(await withPipe(server, (run, pipe) => measureClient(name, run, pipe)));
    stalls.push(await withPipe(server, measureStalls));
  }
  console.log(
    `${ports} ports, then ${updates} updates. Median (range) of ${flags.runs} runs, Node ${process.version}.`,
  );
  console.table(Object.fromEntries([...results].map(([name, runs]) => [name, summarize(runs)])));
  console.table({ 'longest stall': summarize(stalls) });
  if (hugePorts > 0) console.table({ 'huge download': summarize([await withPipe(server, measureHuge)]) });
} finally {
  await sandbox.stop();
}
