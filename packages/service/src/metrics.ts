export interface Sample {
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
}

/** A reading, taken when Prometheus asks. */
export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly type: 'gauge' | 'counter';
  readonly value: number | readonly Sample[];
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
      for (const { name, help, type, value } of metrics) {
        const samples = typeof value === 'number' ? [{ labels: {}, value }] : value;
        const labelNames = [...new Set(samples.flatMap(({ labels }) => Object.keys(labels)))];
        const definition = { name, help, labelNames, registers: [registry] };
        const metric = type === 'counter' ? new Counter(definition) : new Gauge(definition);
        for (const sample of samples) metric.inc(sample.labels, sample.value);
      }
      return registry.metrics();
    },
  };
}
