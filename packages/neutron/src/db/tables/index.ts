import type { Kysely } from 'kysely';
import type { RowOf } from './columns.js';
import { policyTables } from './policy.js';
import { routingTables } from './routing.js';
import { serviceTables } from './service.js';
import { switchingTables } from './switching.js';

/** The part of Neutron's schema that is used. A database must have every column named here that its release has. */
export const tables = { ...switchingTables, ...policyTables, ...routingTables, ...serviceTables };

export type Tables = { [Name in keyof typeof tables]: RowOf<(typeof tables)[Name]> };

/** Neutron's database: a pool, or one connection or transaction of it. */
export type Database = Kysely<Tables>;
