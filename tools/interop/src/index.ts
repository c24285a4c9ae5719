// What the soak borrows.
export { Activity } from './api/activity.js';
export { Dice, NothingToPick } from './api/dice.js';
export { describeChange, faultsAfter } from './api/upstream-faults.js';
