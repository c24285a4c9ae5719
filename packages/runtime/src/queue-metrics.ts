import { histogramMetrics, type Metric } from '@ovnkeeper/service';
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
      value: samples(keyed, ({ backlog }) => backlog.queued),
    },
    {
      name: 'ovnkeeper_queue_oldest_seconds',
      help: 'How long the oldest of them has waited.',
      type: 'gauge',
      value: samples(keyed, ({ backlog }) => backlog.oldestMs / 1000),
    },
    {
      name: 'ovnkeeper_queue_running',
      help: 'Keys that are being worked on, plus one for a sweep that is due or under way.',
      type: 'gauge',
      value: samples(keyed, ({ queue, sweeping }) => queue.stats.running + Number(sweeping)),
    },
    {
      name: 'ovnkeeper_queue_delayed',
      help: "Keys that wait for a retry or for another program's head start.",
      type: 'gauge',
      value: samples(keyed, ({ queue, headStart }) => queue.stats.delayed + headStart.size),
    },
    {
      name: 'ovnkeeper_queue_failing',
      help: 'Keys whose last run failed.',
      type: 'gauge',
      value: samples(keyed, ({ backlog }) => backlog.failing),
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
    {
      name: 'ovnkeeper_reconcile_timeouts_total',
      help: 'Batches that ran out of time.',
      type: 'counter',
      value: samples(keyed, ({ counts }) => counts.timeouts),
    },
    {
      name: 'ovnkeeper_reconcile_terminal_errors_total',
      help: 'Keys that failed in a way that no retry can mend.',
      type: 'counter',
      value: samples(keyed, ({ counts }) => counts.terminal),
    },
    {
      name: 'ovnkeeper_reconcile_longest_running_seconds',
      help: 'How long the oldest running batch has taken so far.',
      type: 'gauge',
      value: samples(keyed, ({ batches }) => batches.longestRunningMs / 1000),
    },
    ...histogramMetrics(
      { name: 'ovnkeeper_reconcile_duration_seconds', help: 'How long batches took.' },
      keyed.map(({ controller, durations }) => ({
        labels: { controller: controller.name },
        histogram: durations,
      })),
    ),
  ];
}
