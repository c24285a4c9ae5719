import { randomUUID } from 'node:crypto';
import type { MariaDb } from '@ovnkeeper/testbed';
import { createConnection, type Connection, type ResultSetHeader } from 'mysql2/promise';

type Fields = Record<string, unknown>;

/** One transaction on Neutron's tables, with the revisions that an API worker keeps. */
export class NeutronTables {
  readonly #connection: Connection;

  private constructor(connection: Connection) {
    this.#connection = connection;
  }

  static async transact<Result>(
    sql: MariaDb,
    work: (tables: NeutronTables) => Promise<Result>,
  ): Promise<Result> {
    const connection = await createConnection({ socketPath: sql.socket, user: 'root', database: 'neutron' });
    // A query reports the loss of the server too.
    connection.on('error', () => {});
    try {
      await connection.query("SET time_zone = '+00:00'");
      await connection.beginTransaction();
      const result = await work(new NeutronTables(connection));
      await connection.commit();
      return result;
    } finally {
      await connection.end().catch(() => {});
    }
  }

  async query<Row>(text: string, ...values: unknown[]): Promise<Row[]> {
    return (await this.#connection.query(text, values))[0] as Row[];
  }

  async insert(table: string, fields: Fields): Promise<void> {
    await this.query('INSERT INTO ?? SET ?', table, fields);
  }

  /** Makes a resource. With a `revisionType`, it is recorded as not having reached OVN. */
  async create(table: string, fields: Fields, revisionType?: string): Promise<string> {
    const [{ insertId }] = await this.#connection.query<ResultSetHeader>(
      "INSERT INTO standardattributes SET resource_type = ?, created_at = NOW(), updated_at = NOW(), description = '', revision_number = 1",
      [table],
    );
    const id = randomUUID();
    await this.insert(table, { ...fields, id, standard_attr_id: insertId });
    if (revisionType) {
      await this.query(
        'INSERT INTO ovn_revision_numbers VALUES (?, ?, ?, -1, NOW(), NOW())',
        insertId,
        id,
        revisionType,
      );
    }
    return id;
  }

  /** Raises the resource's revision, and sets any fields. */
  async revise(table: string, id: string, fields?: Fields): Promise<void> {
    await this.query(
      `UPDATE standardattributes a JOIN ?? r ON r.standard_attr_id = a.id
      SET a.revision_number = a.revision_number + 1, a.updated_at = NOW() WHERE r.id = ?`,
      table,
      id,
    );
    if (fields) await this.query('UPDATE ?? SET ? WHERE id = ?', table, fields, id);
  }

  /** The schema takes the resources with their attributes, and turns their revision rows into tombstones. */
  async delete(table: string, column: string, value: string): Promise<void> {
    const rows = await this.query<{ id: number }>(
      'SELECT standard_attr_id AS id FROM ?? WHERE ?? = ?',
      table,
      column,
      value,
    );
    for (const { id } of rows) await this.query('DELETE FROM standardattributes WHERE id = ?', id);
  }
}
