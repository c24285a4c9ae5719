export type * from './api/client.js';
export type * from './api/rows.js';
export type * from './api/transaction.js';
export { connect } from './client.js';
export { shareAcrossCopies } from './copies.js';
export {
  ConflictError,
  ConnectionError,
  ConstraintError,
  NotLockOwnerError,
  OutcomeUnknownError,
  OvsdbError,
  RefusedError,
  SchemaError,
  TimeoutError,
  type ConnectionFailure,
  type Constraint,
} from './errors.js';
export {
  parseSchema,
  type AtomType,
  type ColumnSchema,
  type DatabaseSchema,
  type TableSchema,
} from './schema.js';
