export type { Finding, SqlChange } from '../extension/sql-change.js';
export { applySync, isPlacement, planSync, type SyncPlan, type SyncReport } from './cloud-sync.js';
export { openCloud, type Cloud, type OpenCloud, type OpenOptions } from './open-cloud.js';
/** @internal */
export { openScopedCloud, type ScopedCloud } from './open-cloud.js';
export { withScopedSync } from './scoped-sync.js';
export { followNamedGateways, type GatewaysOf } from './named-gateways.js';
export { examine } from './examine.js';
export { connectNorthbound, connectSouthbound, type OvnConnectOptions } from './ovn-connect.js';
export type { SyncMode, SyncRequest } from './sync-request.js';
/** @internal */
export { ChangeFeed } from './change-feed.js';
/** @internal */
export { planSqlRepairs } from './sql-repairs.js';
/** @internal */
export { sampleDelivered } from '../resources/delivered.js';
export { checkExtensions } from './check-extensions.js';
export { revisionTypesOf } from './extensions.js';
export { parseUnitKey, unitKeyParser } from './parse-unit-key.js';
export {
  currentReleases,
  describeReleases,
  readReleases,
  releasesOf,
  type ReleaseReport,
} from './current-releases.js';
export { applyConversion, findOldForms, planConversion, type OldForm } from './conversion.js';
export { auditDrift, type Drift } from './drift.js';
/** @internal */
export { followDrift } from './drift.js';
export { isMaintenanceLockHeld, MAINTENANCE_LOCK } from './maintenance-lock.js';
export type { ModelOptions } from '../extension/extension.js';
export { neutronModel } from './neutron-model.js';
export { wantedExternalMac } from '../projection/routing/external-mac.js';
