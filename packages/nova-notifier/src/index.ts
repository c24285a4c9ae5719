export type { ComputeClient } from './delivery.js';
export {
  changedEvent,
  deletedEvent,
  pluggedEvent,
  statusEvent,
  type NovaEvent,
  type NovaPort,
} from './events.js';
export { NovaNotifier, type NotifierLogger, type NovaNotifierOptions, type Outcome } from './notifier.js';
