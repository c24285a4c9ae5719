import type { Client, ConnectOptions } from './api/client.js';
import type { Database, Tables } from './api/rows.js';
import { ConnectionError } from './errors.js';

export function connect<T extends Tables = Tables>(
  database: Database<T>,
  options: ConnectOptions,
): Promise<Client<T>> {
  return Promise.reject(
    new ConnectionError('unreachable', `no transport yet for ${database.name} at ${String(options.remotes)}`),
  );
}
