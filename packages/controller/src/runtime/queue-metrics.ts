import type { Metric } from '@ovnkeeper/service';
import type { Runner } from './runner.js';

export function queueMetrics(runners: readonly Runner[]): Metric[] {
  const keyed = runners.filter(({ controller }) => controller.reconcile !== undefined);
  const samples = (of: readonly Runner[], read: (runner: Runner) => number): Metric['value'] =>
    of.map((runner) => ({ labels: { controller: runner.controller.name }, value: read(runner) }));
  return [
    {
      name: 'ovnkeeper_queue_depth',
      help: 'Keys that are ready to run.',
      type: 'gauge',
      value: samples(keyed, ({ queue }) => queue.stats.queued),
    },
    {
      name: 'ovnkeeper_queue_oldest_seconds',
      help: 'How long the oldest of them has waited.',
      type: 'gauge',
      value: samples(keyed, ({ queue }) => queue.stats.oldestMs / 1000),
    },
    {
      name: 'ovnkeeper_queue_running',
      help: 'Keys that are being worked on, plus one for a sweep that is due or under way.',
      type: 'gauge',
      value: samples(keyed, ({ queue, sweeping }) => queue.stats.running + Number(sweeping)),
    },
    {
      name: 'ovnkeeper_queue_delayed',
      help: "Keys that wait for a retry or for Python's head start.",
      type: 'gauge',
      value: samples(keyed, ({ queue, headStart }) => queue.stats.delayed + headStart.size),
    },
    {
      name: 'ovnkeeper_queue_failing',
      help: 'Keys whose last run failed.',
      type: 'gauge',
      value: samples(keyed, ({ queue }) => queue.stats.failing),
    },
    {
      name: 'ovnkeeper_reconciled_keys_total',
      help: 'Keys that have been looked at.',
      type: 'counter',
      value: samples(keyed, ({ counts }) => counts.keys),
    },
    {
      name: 'ovnkeeper_controller_failures_total',
      help: 'Batches, sweeps and jobs that threw.',
      type: 'counter',
      value: samples(runners, ({ counts }) => counts.failures),
    },
  ];
}
