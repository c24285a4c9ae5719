import { Kysely, MysqlAdapter, MysqlIntrospector, MysqlQueryCompiler, type Driver } from 'kysely';
import { OlderSchema } from './older-schema.js';
import type { Database } from './tables/index.js';

export function databaseOn(driver: Driver, schema = new OlderSchema()): Database {
  return new Kysely({
    dialect: {
      createDriver: () => driver,
      createAdapter: () => new MysqlAdapter(),
      createQueryCompiler: () => new MysqlQueryCompiler(),
      createIntrospector: (self) => new MysqlIntrospector(self),
    },
    plugins: [schema],
  });
}
