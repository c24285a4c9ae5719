export interface Sample {
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
}

/** A reading, taken when Prometheus asks. */
export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly type: 'gauge' | 'counter';
  /** Of samples with equal labels, a counter shows the sum and a gauge the last. */
  readonly value: number | readonly Sample[];
  /** The histogram of which this is a series. See `histogramMetrics`. */
  readonly histogram?: string;
}

export interface Exposition {
  readonly contentType: string;
  render(metrics: readonly Metric[]): Promise<string>;
}

/** Prometheus' text format, with the process's own figures (memory, CPU, event loop) added. */
export async function createExposition(): Promise<Exposition> {
  const { Registry, Counter, Gauge, collectDefaultMetrics } = await import('prom-client');
  const processRegistry = new Registry();
  collectDefaultMetrics({ register: processRegistry });

  return {
    contentType: processRegistry.contentType,
    render(metrics) {
      const registry = Registry.merge([processRegistry]);
      // Several parts of a program may report under one name.
      for (const name of new Set(metrics.map(familyOf))) {
        const family = metrics.filter((metric) => familyOf(metric) === name);
        const { help, type, histogram } = family[0]!;
        const samples = family.flatMap(({ name: metricName, value }) =>
          (typeof value === 'number' ? [{ labels: {}, value }] : value).map((sample) => ({
            ...sample,
            metricName,
          })),
        );
        const labelNames = [...new Set(samples.flatMap(({ labels }) => Object.keys(labels)))];
        const definition = { name, help, labelNames, registers: [registry] };
        if (histogram) {
          // prom-client's own histogram takes only single values, and these are counted already.
          const get = async (): Promise<object> => ({ name, help, type: 'histogram', values: samples });
          Object.assign(new Gauge(definition), { get });
        } else if (type === 'counter') {
          const counter = new Counter(definition);
          for (const { labels, value } of samples) counter.inc(labels, value);
        } else {
          const gauge = new Gauge(definition);
          for (const { labels, value } of samples) gauge.set(labels, value);
        }
      }
      return registry.metrics();
    },
  };
}

function familyOf({ name, histogram }: Metric): string {
  return histogram ?? name;
}
