// V8's defaults suit a server. A sync is over in seconds, and most of its code runs once for each row.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

// Inlining costs the optimizer more than it has gained by the end.
const ON_EVERY_VERSION = ['--no-turbo-inlining', '--heap-growing-percent=400'];

/** Node 20 has only its costly optimizer, which took a quarter of a run. Later versions lack some of these flags. */
const ON_NODE_20 = [
  '--ticks-before-optimization=10',
  '--no-turbo-escape',
  '--no-turbo-inline-array-builtins',
  '--no-turbo-load-elimination',
  '--no-turbo-loop-peeling',
  '--no-turbo-loop-variable',
  '--no-turbo-splitting',
  '--no-turbo-store-elimination',
  '--semi-space-growth-factor=16',
];

const LARGE_HEAP_BYTES = 150 * 2 ** 20;

export function tuneEngine(): void {
  const isNode20 = process.versions.node.startsWith('20.');
  for (const flag of [...ON_EVERY_VERSION, ...(isNode20 ? ON_NODE_20 : [])]) setFlagsFromString(flag);
}

/** Left alone, the heap grows to four times what is alive in it. A large one is collected more often, unless a repair is waiting. */
export function limitHeapGrowth(writes: boolean): void {
  const watch = setInterval(() => {
    if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
    setFlagsFromString(`--heap-growing-percent=${writes ? 40 : 15}`);
    clearInterval(watch);
  }, 200).unref();
}
