export type * from './api/client.js';
export type * from './rows.js';
export type * from './api/transaction.js';
export { connect, countersOf, setRemotes } from './client.js';
export { shareAcrossCopies } from './copies.js';
export { describeWriter } from './describe-writer.js';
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
export { ensure } from './helpers/ensure.js';
export { changedColumns, findRow, follow, type Referenced } from './helpers/rows.js';
export { transact, type TransactOptions } from './helpers/transact.js';
export {
  parseSchema,
  type AtomType,
  type ColumnSchema,
  type DatabaseSchema,
  type TableSchema,
} from './schema.js';
export { listRemotes, serverCertificateEnd } from './net/server-certificates.js';
export { rowText } from './wire/encode.js';
/** @internal */
export { messageOf } from './errors.js';
/** @internal */
export { isUuid } from './wire/json.js';
export { TextPool } from './wire/text-pool.js';
