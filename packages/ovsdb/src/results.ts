// Reads the reply to a transaction. A failure is not a JSON-RPC error: it is one element of the result.
import type { Row } from './rows.js';
import {
  ConflictError,
  ConstraintError,
  messageOf,
  NotLockOwnerError,
  OutcomeUnknownError,
  OvsdbError,
  RefusedError,
  type Constraint,
} from './errors.js';
import { refusal } from './net/connection.js';
import { excerpt, isObject, isUuid, type JsonObject } from './wire/json.js';
import type { RowDecoder } from './wire/row-decoder.js';

/** These come after a transaction was handed to a log, or by a relay to its source. */
const INCONCLUSIVE = ['canceled', 'cluster error', 'I/O error'];

/** Returns one result for each operation, or throws the error that fits. */
export function checkResults(operations: readonly JsonObject[], reply: unknown): JsonObject[] {
  const results: unknown[] = Array.isArray(reply) ? reply : [];
  const failed = results.findIndex((result) => isObject(result) && result.error !== undefined);
  // A failure of the commit itself is an extra element, after results that look fine.
  if (failed >= 0) throw classify(refusal(results[failed]), operations[failed], failed);
  if (!Array.isArray(reply) || results.length < operations.length || !results.every(isObject)) {
    throw new OutcomeUnknownError(`${excerpt(reply)} is not the result of a transaction`);
  }
  return results;
}

export function decodeSelection(
  decoder: RowDecoder,
  { rows = [] }: JsonObject,
  { hasUuids = true } = {},
): Row[] {
  try {
    if (!Array.isArray(rows)) throw new Error(`${excerpt(rows)} is not a list of rows`);
    return rows.map((json: unknown) => {
      if (!hasUuids) return decoder.create('', json);
      const uuid: unknown = isObject(json) && Array.isArray(json._uuid) && json._uuid[1];
      if (!isUuid(uuid)) throw new Error(`${excerpt(json)} is not a row with a UUID`);
      return decoder.create(uuid, json);
    });
  } catch (cause) {
    throw new OvsdbError(`bad data from the server: ${messageOf(cause)}`, { cause });
  }
}

export function decodeCount({ count = 0 }: JsonObject): number {
  if (typeof count === 'number') return count;
  throw new OvsdbError(`bad data from the server: ${excerpt(count)} is not a count of rows`);
}

export function outcomeUnknown(cause: unknown): OutcomeUnknownError {
  return new OutcomeUnknownError(`the transaction may have committed: ${messageOf(cause)}`, { cause });
}

export function classify(refused: RefusedError, operation?: JsonObject, position?: number): OvsdbError {
  const { code, message } = refused;
  const index = operation ? position : undefined;
  const text = operation ? `${describe(operation)}: ${message}` : message;
  if (INCONCLUSIVE.includes(code)) return outcomeUnknown(refused);
  if (code === 'not owner') return new NotLockOwnerError(code, text, index);
  if (code === 'timed out' && operation) {
    const where = excerpt(operation.where);
    return new ConflictError(
      code,
      `rows of ${String(operation.table)} are not as expected where ${where}`,
      index,
    );
  }
  const constraint = constraintOf(code, message);
  return constraint
    ? new ConstraintError(constraint, code, text, index)
    : new RefusedError(code, text, index);
}

function constraintOf(code: string, message: string): Constraint | undefined {
  if (code === 'duplicate uuid') return 'duplicate-uuid';
  if (code === 'referential integrity violation') return 'referential-integrity';
  if (code !== 'constraint violation') return undefined;
  // The server has one code for these two, so only its words tell them apart.
  return message.startsWith(`${code}: Transaction causes multiple rows`) ? 'unique-index' : 'value';
}

function describe({ op, table }: JsonObject): string {
  return typeof table === 'string' ? `${String(op)} on ${table}` : String(op);
}
