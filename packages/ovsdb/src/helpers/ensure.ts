import type { Replica } from '../api/client.js';
import type { Condition, MapOf, NameIn, Tables, Uuid, Value, Values } from '../rows.js';
import type { Transaction } from '../api/transaction.js';
import { OvsdbError, SchemaError } from '../errors.js';
import { sameValue } from '../wire/decode.js';
import { excerpt } from '../wire/json.js';
import { readGiven, rowsMatching, type Given } from './match.js';

/**
 * Adds what it takes for one row to have `key` and `values`: an insert, an update of the columns that
 * differ, or no write. It guards what the replica showed, so call it inside `transact`. Gives the row's UUID.
 *
 * A map in `key` names pairs that the row must include. `values` replace whole columns, but keep those pairs.
 */
export function ensure<T extends Tables, K extends NameIn<T>>(
  transaction: Transaction,
  replica: Replica<T, Tables>,
  table: K,
  key: Values<T[K]>,
  values: Values<T[K]> = {},
): Uuid<K> {
  const identity = readGiven(replica, table, key);
  const where = identity.map(([{ name, kind }, value]): Condition => [
    name,
    kind === 'map' ? 'includes' : '==',
    value,
  ]);
  // Such a key is met by every row, and would overwrite someone else's.
  if (identity.every(([{ kind }, value]) => value === undefined || (kind === 'map' && sameValue(value, {}))))
    throw new SchemaError(`ensure needs a key that tells rows of ${table} apart`);
  const wanted = keepingKey(table, readGiven(replica, table, values), identity);

  const [row, twin] = rowsMatching(replica, table, identity);
  if (twin) throw new OvsdbError(`more than one row of ${table} has ${excerpt(key)}`);
  if (!row) {
    transaction.expectNone(table, where);
    return transaction.insert(
      table,
      Object.fromEntries([...identity.map(([{ name }, value]) => [name, value] as const), ...wanted]),
    );
  }
  transaction.expect(table, row._uuid, [
    ...where,
    ...wanted.map(([name]): Condition => [name, '==', row[name]]),
  ]);
  const differing = wanted.filter(([name, value]) => !sameValue(row[name], value));
  if (differing.length > 0) transaction.update(table, row._uuid, Object.fromEntries(differing));
  return row._uuid;
}

/** A row that lost its key would not be found again, and each call would add another. */
function keepingKey(table: string, values: Given, identity: Given): (readonly [string, Value])[] {
  return values.map(([{ name, kind }, value]) => {
    const inKey = identity.find(([column]) => column.name === name);
    if (!inKey) return [name, value];
    if (kind === 'map') return [name, { ...(value as MapOf), ...(inKey[1] as MapOf) }];
    if (sameValue(value, inKey[1])) return [name, value];
    throw new SchemaError(`${table}.${name} differs between the key and the values`);
  });
}
