import { shareAcrossCopies } from './copies.js';

/** The base of every error that this package throws. */
export class OvsdbError extends Error {
  override get name(): string {
    return this.constructor.name;
  }
}

export type ConnectionFailure =
  | 'bad-options' // A remote cannot be parsed, or `ssl:` lacks certificates.
  | 'unreachable' // Refused, not resolved, or no answer in time.
  | 'tls' // Unreadable certificates, or one side did not trust the other.
  | 'wrong-database' // The server does not have the database.
  | 'not-leader' // A follower or a relay, where the leader is wanted.
  | 'unavailable' // A server that is starting; a member that is joining, cut off from its cluster, or behind what was seen before.
  | 'protocol' // The peer sent something that is not OVSDB, or is past a limit.
  | 'lost' // The connection ended or fell silent.
  | 'closed'; // The client or the replica was closed.

export class ConnectionError extends OvsdbError {
  readonly reason: ConnectionFailure;

  constructor(reason: ConnectionFailure, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** A table, column or value does not fit the server's schema. Nothing was sent. */
export class SchemaError extends OvsdbError {}

/** A wait ran out of time. If it was a commit, nothing was sent. */
export class TimeoutError extends OvsdbError {}

/** The transaction was sent and no answer came. It may have committed. */
export class OutcomeUnknownError extends OvsdbError {}

/** The server refused a request. If it was a transaction, none of it was applied. */
export class RefusedError extends OvsdbError {
  /** The protocol's name for the error, such as `permission error`. */
  readonly code: string;
  /** The position of the operation that failed (see `Transaction.size`), if it was any one of them. */
  readonly operation: number | undefined;

  constructor(code: string, message: string, operation?: number) {
    super(message);
    this.code = code;
    this.operation = operation;
  }
}

/** An `expect` or `wait` did not hold: someone else has changed the rows. */
export class ConflictError extends RefusedError {}

/** The lock that `assertLock` names is not held. */
export class NotLockOwnerError extends RefusedError {}

/** `value` is a range, an enumeration, the size of a set, or the number of rows in a table. */
export type Constraint = 'unique-index' | 'duplicate-uuid' | 'referential-integrity' | 'value';

/** The result would break a rule of the schema. */
export class ConstraintError extends RefusedError {
  readonly constraint: Constraint;

  constructor(constraint: Constraint, code: string, message: string, operation?: number) {
    super(code, message, operation);
    this.constraint = constraint;
  }
}

for (const [name, type] of Object.entries({
  OvsdbError,
  ConnectionError,
  SchemaError,
  TimeoutError,
  OutcomeUnknownError,
  RefusedError,
  ConflictError,
  NotLockOwnerError,
  ConstraintError,
})) {
  shareAcrossCopies(type, `ovsdb/${name}`);
}

/** @internal */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
