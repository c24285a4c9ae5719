import { rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';

/** @internal */
export async function routerExists(db: Database, id: string): Promise<boolean> {
  return (await rowsWhere(db.selectFrom('routers').select('id'), 'id', [id])).length > 0;
}

/** The routers to which these ports belong, each once. @internal */
export async function routerIdsOfPorts(db: Database, portIds: readonly string[]): Promise<string[]> {
  const rows = await rowsWhere(db.selectFrom('routerports').select('router_id'), 'port_id', portIds);
  return [...new Set(rows.map((row) => row.router_id))];
}
