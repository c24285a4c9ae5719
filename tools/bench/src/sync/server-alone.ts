// What ovsdb-server needs for a rebuild's transactions when it has no monitor to serve and never waits for the next.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { toIni, type Cloud, type Sandbox } from '@ovnkeeper/testbed';
import { emptyNorthbound, REPAIR, serverCpuMs, sync } from './ovnkeeper.js';

export interface ReplayCost {
  cpuSeconds: number;
  wallSeconds: number;
  transactions: number;
}

/** Rebuilds once through a tap, and then sends what passed it to an empty database. */
export async function serverAlone(sandbox: Sandbox, cloud: Cloud): Promise<ReplayCost> {
  const transactions = transactionsIn(await tapRebuild(sandbox, cloud));
  await emptyNorthbound(cloud);

  const start = { wallMs: performance.now(), cpuMs: serverCpuMs(cloud) };
  const socket = connect(pathOf(cloud)).setEncoding('latin1');
  for (const transaction of transactions) socket.write(transaction);
  socket.write(JSON.stringify({ id: 'the end', method: 'echo', params: [] }));
  let tail = '';
  for await (const chunk of socket as AsyncIterable<string>) {
    tail = tail.slice(-20) + chunk;
    const failure = /"error":["{].{0,200}/.exec(tail);
    if (failure) throw new Error(`a replayed transaction failed: ${failure[0]}`);
    if (!tail.includes('"the end"')) continue;
    return {
      cpuSeconds: (serverCpuMs(cloud) - start.cpuMs) / 1000,
      wallSeconds: (performance.now() - start.wallMs) / 1000,
      transactions: transactions.length,
    };
  }
  throw new Error('ovsdb-server closed the connection');
}

async function tapRebuild(sandbox: Sandbox, cloud: Cloud): Promise<Buffer> {
  await emptyNorthbound(cloud);
  const sent: Buffer[] = [];
  const tap = createServer((client) => {
    const server = connect(pathOf(cloud));
    client.on('data', (chunk) => sent.push(chunk)).on('error', () => server.destroy());
    client.pipe(server).pipe(client);
  });
  const stem = sandbox.freshPath('tap');
  await once(tap.listen(`${stem}.sock`), 'listening');
  await writeFile(`${stem}.conf`, toIni({ 'ovn.ovn_nb_connection': `unix:${stem}.sock` }));
  await sync(cloud, ['--config-file', `${stem}.conf`, ...REPAIR]).finally(() => tap.close());
  return Buffer.concat(sent);
}

/** Each of the client's messages starts with its id. Inside a string, those quotes would be escaped. */
function transactionsIn(stream: Buffer): Buffer[] {
  const messages: Buffer[] = [];
  for (let start = 0; start < stream.length;) {
    const next = stream.indexOf('}{"id":', start) + 1 || stream.length;
    messages.push(stream.subarray(start, next));
    start = next;
  }
  return messages.filter((message) => /"op":"(insert|update|mutate)"/.test(message.toString('latin1')));
}

function pathOf({ nb }: Cloud): string {
  return nb.remote.replace('unix:', '');
}
