export { candidates } from './candidates.js';
export { priorities } from './priorities.js';
export { drain, rebalance, type RebalanceOptions } from './rebalance.js';
export { schedule, type ScheduleOptions } from './schedule.js';
export { summarize, type ChassisLoad, type LoadSummary } from './summary.js';
export type { Chassis, Gateway, Move, Strategy } from './types.js';
