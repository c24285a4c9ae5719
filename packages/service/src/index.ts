export { askReadiness } from './ask-readiness.js';
export { runDaemon, type Daemon } from './daemon.js';
export { addConfigFlags } from './flags.js';
export { Histogram, histogramMetrics } from './histogram.js';
export {
  startListener,
  type Checks,
  type Listener,
  type ListenerOptions,
  type Reply,
  type Route,
} from './listener.js';
export type { Level } from './log-format.js';
export { createLogger, type Logger, type LoggerOptions, type LogSettings } from './logger.js';
export type { Metric, Sample } from './metrics.js';
export { standardOutput, type StandardOutput } from './output.js';
export { notifySystemd } from './systemd.js';
export { describeError, terminalSafe, terminalSafeJson } from './text.js';
export { addRehearsalFlags } from './rehearsal-flags.js';
