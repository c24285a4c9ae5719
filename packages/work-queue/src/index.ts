export { ExpiringMap } from './expiring-map.js';
export { Timetable } from './timetable.js';
export * from './timing.js';
export { Wakeup } from './wakeup.js';
export { isTerminal, TerminalError, WorkQueue, type Again, type WorkQueueOptions } from './work-queue.js';
