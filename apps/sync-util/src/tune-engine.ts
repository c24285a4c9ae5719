// V8's defaults suit a server. A sync is over in seconds, and most of its code runs once for each row.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

// Inlining costs the optimizer more than it has gained by the end.
const ON_EVERY_VERSION = ['--no-turbo-inlining'];

/** Node 20 has only its costly optimizer, which took a quarter of a run. Later versions lack some of these flags. */
const ON_NODE_20 = [
  '--ticks-before-optimization=20',
  '--no-minor-gc-task',
  '--no-incremental-marking-task',
  '--no-turbo-escape',
  '--no-turbo-inline-array-builtins',
  '--no-turbo-load-elimination',
  '--no-turbo-loop-peeling',
  '--no-turbo-loop-variable',
  '--no-turbo-splitting',
  '--no-turbo-store-elimination',
  '--semi-space-growth-factor=16',
];

export function tuneEngine(): void {
  const isNode20 = process.versions.node.startsWith('20.');
  for (const flag of [...ON_EVERY_VERSION, ...(isNode20 ? ON_NODE_20 : [])]) setFlagsFromString(flag);
}

/**
 * Says how far the heap may grow before its next collection. Nearly all of a small one is alive until the end.
 * In a large one memory counts for more than time, unless a repair is waiting.
 */
export function paceCollections(writes: boolean): void {
  let present: number | undefined;
  const pace = (): void => {
    const megabytes = getHeapStatistics().used_heap_size / 2 ** 20;
    const percent = megabytes < 30 ? 900 : megabytes < 150 ? 100 : writes ? 40 : 8;
    if (percent !== present) setFlagsFromString(`--heap-growing-percent=${(present = percent)}`);
  };
  pace();
  setInterval(pace, 100).unref();
}
