import type { Client } from '../api/client.js';
import type { Tables } from '../rows.js';
import type { CommitOptions, Transaction } from '../api/transaction.js';
import { ConflictError } from '../errors.js';
import { backOff } from '../waiting.js';

export interface TransactOptions extends CommitOptions {
  /** How often to start again after a conflict. `timeoutMs` is for each attempt. Default 10. */
  retries?: number | undefined;
}

const LONGEST_PAUSE_MS = 500;

/**
 * Commits what `fill` adds, and gives its result. After a `ConflictError` it calls `fill` again with a new
 * transaction; the client's replicas then show what the other writer did. No other error is retried.
 */
export async function transact<T extends Tables, Result>(
  client: Client<T>,
  fill: (transaction: Transaction<T>) => Result | Promise<Result>,
  { retries = 10, ...options }: TransactOptions = {},
): Promise<Result> {
  for (let attempt = 0; ; attempt++) {
    const transaction = client.transaction();
    const result = await fill(transaction);
    try {
      if (transaction.size > 0) await transaction.commit(options);
      return result;
    } catch (error) {
      if (!(error instanceof ConflictError && attempt < retries)) throw error;
    }
    await backOff(Math.min(4 * 2 ** attempt, LONGEST_PAUSE_MS), options.signal);
  }
}
