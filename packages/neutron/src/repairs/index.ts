export { planMetadataPorts } from './metadata-ports.js';
export { planMigration } from './migration.js';
export { auditPortStatus } from './status-audit.js';
