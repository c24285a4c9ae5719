import type { Metric, Sample } from './metrics.js';

const SECONDS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300];

/** Counts values, by default durations in seconds, that are at most each bound. */
export class Histogram {
  readonly buckets: readonly { readonly bound: number; count: number }[];
  sum = 0;

  constructor(bounds: readonly number[] = SECONDS) {
    this.buckets = [...new Set([...bounds, Infinity])]
      .sort((a, b) => a - b)
      .map((bound) => ({ bound, count: 0 }));
  }

  observe(value: number): void {
    this.sum += value;
    for (const bucket of this.buckets) if (value <= bucket.bound) bucket.count++;
  }
}

/** The `_bucket`, `_sum` and `_count` series of a Prometheus histogram. */
export function histogramMetrics(
  { name, help }: Pick<Metric, 'name' | 'help'>,
  series: readonly { labels: Sample['labels']; histogram: Histogram }[],
): Metric[] {
  const parts = {
    bucket: series.flatMap(({ labels, histogram }) =>
      histogram.buckets.map(({ bound, count }) => ({
        labels: { ...labels, le: bound === Infinity ? '+Inf' : String(bound) },
        value: count,
      })),
    ),
    sum: series.map(({ labels, histogram }) => ({ labels, value: histogram.sum })),
    count: series.map(({ labels, histogram }) => ({ labels, value: histogram.buckets.at(-1)?.count ?? 0 })),
  };
  return Object.entries(parts).map(([part, value]) => ({
    name: `${name}_${part}`,
    help,
    type: 'counter',
    value,
    histogram: name,
  }));
}
