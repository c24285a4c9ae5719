// A dry run is enforced where writes leave the process, so that no controller has to remember it.
import type { ServiceClient } from '@ovnkeeper/keystone';
import type { Database } from '@ovnkeeper/neutron';
import type { Logger } from '@ovnkeeper/ovsdb';
import { Reconciler, type Plan, type ReconcilerOptions, type Report } from '@ovnkeeper/revision-sync';
import { ExpiringMap } from '@ovnkeeper/work-queue';
import {
  CompiledQuery,
  Kysely,
  MysqlAdapter,
  MysqlIntrospector,
  MysqlQueryCompiler,
  type DatabaseConnection,
  type Driver,
} from 'kysely';
import { createHash } from 'node:crypto';
import { withFields } from './logging.js';

/** Statements that are known to change no data. Any other is taken for a write. */
const HARMLESS_SQL = /^[\s(]*(select|show|start transaction|rollback)\b/i;
const REPEAT_AFTER_MS = 600_000;

type LogWrite = Logger['info'];

/** What is never written is found again by each sweep, so a line that starts with "would" is not repeated at once. */
export function dryLogger(logger: Logger): Logger {
  const logged = new ExpiringMap<true>(REPEAT_AFTER_MS);
  const info: LogWrite = (fields, message) => {
    if (!message.startsWith('would ')) return logger.info(fields, message);
    const text = JSON.stringify([message, fields], (_key, value: unknown) =>
      typeof value === 'bigint' ? String(value) : value,
    );
    const digest = createHash('sha256').update(text).digest('base64');
    if (logged.get(digest)) return;
    logged.set(digest, true);
    logger.info(fields, message);
  };
  return { ...withFields(logger, {}), info };
}

export function dryDatabase(db: Database, log: LogWrite): Database {
  const releases = new WeakMap<DatabaseConnection, () => void>();
  const nothing = (): Promise<void> => Promise.resolve();
  const driver: Driver = {
    acquireConnection: () =>
      new Promise((resolve, reject) => {
        const lend = (real: Database): Promise<void> =>
          new Promise((release) => {
            const connection = dryConnection(real, log);
            releases.set(connection, release);
            resolve(connection);
          });
        db.connection().execute(lend).catch(reject);
      }),
    releaseConnection: (connection) => Promise.resolve(releases.get(connection)?.()),
    init: nothing,
    beginTransaction: nothing,
    commitTransaction: nothing,
    rollbackTransaction: nothing,
    destroy: nothing,
  };
  return new Kysely({
    dialect: {
      createDriver: () => driver,
      createAdapter: () => new MysqlAdapter(),
      createQueryCompiler: () => new MysqlQueryCompiler(),
      createIntrospector: (self) => new MysqlIntrospector(self),
    },
  });
}

function dryConnection(real: Database, log: LogWrite): DatabaseConnection {
  return {
    executeQuery({ sql, parameters }) {
      if (HARMLESS_SQL.test(sql)) {
        // No live writer should have to wait for a shadow.
        const unlocked = sql.replace(/ for update\b.*$/i, '');
        return real.executeQuery(CompiledQuery.raw(unlocked, [...parameters]));
      }
      log({ statement: sql, parameters }, 'would write to SQL');
      return Promise.resolve({ rows: [], numAffectedRows: 0n, numChangedRows: 0n });
    },
    streamQuery() {
      throw new Error('a dry run cannot stream a query');
    },
  };
}

export function dryService(service: string, client: ServiceClient, log: LogWrite): ServiceClient {
  return {
    close: () => client.close(),
    request(request) {
      const { method, path, body } = request;
      if (method === 'GET') return client.request(request);
      log({ service, method, path, body }, 'would send a request');
      // OpenStack's services answer most writes with what was written.
      return Promise.resolve({ status: 200, headers: {}, body });
    },
  };
}

/** Logs a plan in its own terms, and does not try again when it finds that nothing has changed. */
export class DryReconciler extends Reconciler {
  readonly #log: LogWrite;

  constructor(options: ReconcilerOptions, log: LogWrite) {
    super(options);
    this.#log = log;
  }

  override apply({ units }: Plan): Promise<Report> {
    for (const { unit, name, changes } of units) {
      if (changes.length > 0) this.#log({ unit, name, changes }, 'would repair a resource in OVN');
    }
    return Promise.resolve({ units: [] });
  }

  override repair(plan: Plan): Promise<Report> {
    return this.apply(plan);
  }
}
