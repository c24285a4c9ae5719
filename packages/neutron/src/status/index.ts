export { auditDrift, type Drift } from './drift.js';
export { isMaintenanceLockHeld, MAINTENANCE_LOCK } from './maintenance-lock.js';
