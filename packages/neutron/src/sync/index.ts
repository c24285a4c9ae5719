export type { Finding, SqlChange } from '../extension/sql-change.js';
export { applySync, isPlacement, planSync, type SyncPlan, type SyncReport } from './cloud-sync.js';
export { openCloud, type Cloud, type OpenCloud, type OpenOptions } from './open-cloud.js';
export { connectNorthbound, connectSouthbound, type OvnConnectOptions } from './ovn-connect.js';
export type { SyncMode, SyncRequest } from './sync-request.js';
export { parseUnitKey } from './parse-unit-key.js';
export { auditDrift, type Drift } from './drift.js';
export { isMaintenanceLockHeld, MAINTENANCE_LOCK } from './maintenance-lock.js';
export { neutronModel, type ModelOptions } from './neutron-model.js';
