// What the soak borrows.
export { Activity } from './api/activity.js';
export { HEALING_LIMIT_MS, Vandal } from './api/vandal.js';
export { Dice, NothingToPick } from './api/dice.js';
export { describeChange, faultsAfter } from './api/upstream-faults.js';
