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

/** Each sample wakes the process. At prom-client's 10 ms, that alone takes 1% of a core. */
const LAG_SAMPLE_MS = 200;
const USUAL_LAG_SAMPLE_MS = 10;
/** These include the time between samples. */
const SAMPLED_LAG = /^nodejs_eventloop_lag_(min|max|mean|p\d+)_seconds$/;

/** Prometheus' text format, with the process's own figures (memory, CPU, event loop) added. */
export async function createExposition(): Promise<Exposition> {
  const { Registry, Counter, Gauge, collectDefaultMetrics } = await import('prom-client');
  const processRegistry = new Registry();
  collectDefaultMetrics({ register: processRegistry, eventLoopMonitoringPrecision: LAG_SAMPLE_MS });
  // Alerts on them expect the usual floor.
  for (const { name } of processRegistry.getMetricsAsArray().filter((each) => SAMPLED_LAG.test(each.name))) {
    const gauge = processRegistry.getSingleMetric(name) as InstanceType<typeof Gauge>;
    const set = gauge.set.bind(gauge);
    const surplus = (LAG_SAMPLE_MS - USUAL_LAG_SAMPLE_MS) / 1000;
    Object.assign(gauge, {
      set: (labels: {}, seconds: number) => set(labels, Math.max(seconds - surplus, 0)),
    });
  }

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
