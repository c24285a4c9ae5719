/** @internal */
export { chunks } from './bulk.js';
export { connectDatabase, type ConnectOptions } from './connect.js';
export { dryDatabase } from './dry-database.js';
export { DatabaseError } from './errors.js';
export { probeDatabase, type DatabaseProblem, type ProbeOptions } from './probe.js';
export type { Database } from './tables/index.js';
export { inTransaction } from './transactions.js';
export { fromJsonColumn, toJsonColumn } from './json-column.js';
