// Loaded into each process of the product. It tells what the process holds after a full collection.
import { openSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';

export interface Sample {
  heapMiB: number;
  residentMiB: number;
  descriptors: number;
  /** Timers, sockets, children and requests that keep the event loop alive. */
  handles: number;
}

const MIB = 2 ** 20;
const leaked: unknown[] = [];

function leak(): void {
  leaked.push(Buffer.alloc(100 * MIB, 1));
  for (let count = 0; count < 50; count++)
    leaked.push(
      openSync('/dev/null', 'r'),
      setInterval(() => {}, 60_000),
    );
}

function sample(): Sample {
  globalThis.gc?.();
  const { heapUsed, external, rss } = process.memoryUsage();
  return {
    heapMiB: (heapUsed + external) / MIB,
    residentMiB: rss / MIB,
    descriptors: readdirSync('/proc/self/fd').length,
    handles: process.getActiveResourcesInfo().length,
  };
}

const path = process.env.SOAK_PROBE ?? '';
rmSync(path, { force: true });
createServer((socket) => {
  socket.on('error', () => {});
  socket.once('data', (request) => {
    if (String(request) === 'leak') leak();
    socket.end(JSON.stringify(sample()));
  });
})
  .listen(path)
  .unref();
