// Runs inside a test VM: opens every connection, then sends every request, and prints how many were served.
import { assertIsolated } from '@ovnkeeper/testbed';
import { once, setMaxListeners } from 'node:events';
import { connect, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';

const [count, instanceId = ''] = process.argv.slice(2);
const signal = AbortSignal.timeout(90_000);
setMaxListeners(0, signal);

async function open(): Promise<Socket> {
  assertIsolated();
  const socket = connect({ host: '169.254.169.254', port: 80, signal });
  await once(socket, 'connect');
  return socket;
}

async function ask(opening: Promise<Socket>): Promise<string> {
  const socket = await opening;
  socket.write('GET /latest/meta-data/instance-id HTTP/1.1\r\nHost: metadata\r\nConnection: close\r\n\r\n');
  return text(socket);
}

const sockets = Array.from({ length: Number(count) }, open);
await Promise.allSettled(sockets);
const answers = await Promise.all(sockets.map((socket) => ask(socket).catch(() => '')));
console.log(
  answers.filter((answer) => answer.startsWith('HTTP/1.1 200') && answer.endsWith(instanceId)).length,
);
