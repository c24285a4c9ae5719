import type { Database } from '@ovnkeeper/ovsdb';
import type { BaseController } from './controller.js';
import type { ColumnWish } from './databases.js';

const PLACES = ['ring', 'leader', 'every-server'];
const METHODS = ['watch', 'keys', 'reconcile', 'run', 'busyForMs', 'notReady', 'metrics', 'http'] as const;
const NUMBERS = ['sweepIntervalMs', 'sweepSize', 'batchSize', 'concurrency', 'timeoutMs'] as const;
/** RFC 7047's <id>. A server refuses any other name for a lock. */
const LOCK_NAME = /^[A-Za-z_]\w*$/;

/** Throws for a controller that could never work. JavaScript has no compiler to say so. */
export function checkDefinition(
  controller: BaseController,
  wishes: Readonly<Record<string, ColumnWish | undefined>>,
  databases: Readonly<Record<string, Database>>,
): void {
  const { name } = controller;
  if (typeof name !== 'string' || name === '') throw new TypeError('a controller needs a name');
  const [mistake] = [...mistakesIn(controller), ...mistakesInColumns(wishes, databases)];
  if (mistake) throw new TypeError(`controller ${name}: ${mistake}`);
}

function* mistakesIn(controller: BaseController): Iterable<string> {
  const { runsOn = 'ring', lock } = controller;
  if (!PLACES.includes(runsOn)) yield `runsOn must be one of ${PLACES.join(', ')}, not ${runsOn}`;
  if (runsOn === 'leader' && lock !== undefined && !LOCK_NAME.test(lock)) {
    yield `the lock "${lock}" can never be had: use letters, digits and underscores, and no digit first`;
  }
  for (const method of METHODS) {
    if (!['function', 'undefined'].includes(typeof controller[method])) yield `${method} must be a function`;
  }
  for (const member of NUMBERS) {
    const value = controller[member] ?? 1;
    if (typeof value !== 'number' || !(value >= 1)) yield `${member} must be at least 1, not ${value}`;
  }
  if (controller.concurrency === Infinity) yield 'concurrency must be finite';
}

function* mistakesInColumns(
  wishes: Readonly<Record<string, ColumnWish | undefined>>,
  databases: Readonly<Record<string, Database>>,
): Iterable<string> {
  for (const [name, wish] of Object.entries(wishes)) {
    const database = databases[name];
    if (!database) yield `there is no database named ${name}`;
    if (!database || typeof wish !== 'object') continue;
    // The server's own schema cannot tell a misspelt name from one that a later release adds.
    const known = database.columns;
    for (const [table, columns = []] of Object.entries(wish)) {
      if (!Array.isArray(columns)) yield `the columns of ${table} must be a list`;
      else if (known && !Object.hasOwn(known, table)) yield `${database.name} has no table ${table}`;
      else if (known) {
        const unknown = (columns as string[]).find(
          (each) => each !== '_uuid' && !known[table]?.includes(each),
        );
        if (unknown !== undefined) yield `${table} has no column ${unknown}`;
      }
    }
  }
}
