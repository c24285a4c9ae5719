import { GAUGES, levels, type Gauge, type UsageMeter } from '../rig/usage.js';
import type { Check } from './check.js';

/** How far the last third of a run may lie above the middle one. The first is for warming up. */
const ALLOWANCE: Record<Gauge, number> = { heapMiB: 2, residentMiB: 20, descriptors: 5, handles: 10 };

export function flatUsage(meter: UsageMeter): Check {
  return {
    name: 'usage',
    find: async () =>
      [...meter.samples].flatMap(([name, samples]) =>
        GAUGES.flatMap((gauge) => {
          const [, middle = NaN, last = NaN] = levels(samples, gauge);
          return last - middle <= ALLOWANCE[gauge] ? [] : [`${name} ${gauge} grew from ${middle} to ${last}`];
        }),
      ),
    async sabotage() {
      await meter.take('leak');
      // The run's last third is replaced by what the processes hold now.
      for (const samples of meter.samples.values()) {
        const leaky = samples.at(-1);
        if (leaky) samples.fill(leaky, (2 * samples.length) / 3);
      }
      return [...meter.samples.keys()].flatMap((name) => GAUGES.map((gauge) => `${name} ${gauge} grew`));
    },
  };
}
