import { rm, writeFile } from 'node:fs/promises';
import { copyOvsdb, output, spawnOvsdbServer, waitFor, type Process } from '@ovnkeeper/private-servers';
import { call, decode, wire, type PlainRow, type Schema } from './ovsdb-wire.js';
import type { Sandbox } from './sandbox.js';

/** Reads and writes one database on a running server. */
export class OvsdbAccess {
  readonly remote: string;
  #schema: Schema | undefined;

  constructor(remote: string) {
    this.remote = remote;
  }

  async schema(): Promise<Schema> {
    if (this.#schema) return this.#schema;
    const names = await call<string[]>(this.remote, 'list_dbs', []);
    this.#schema = await call<Schema>(this.remote, 'get_schema', [
      names.find((name) => !['_Server', 'Local_Config'].includes(name)),
    ]);
    return this.#schema;
  }

  /** Raw RFC 7047 operations; throws if any fails. */
  async transact(...operations: object[]): Promise<Record<string, unknown>[]> {
    const { name } = await this.schema();
    const results = await call<Record<string, unknown>[]>(this.remote, 'transact', [name, ...operations]);
    const failure = results.find((result) => result?.error);
    if (failure) throw new Error(`transaction failed: ${JSON.stringify(failure)}`);
    return results;
  }

  /** The rows of a table, optionally only those with these wire values. */
  async rows(table: string, equal: Record<string, unknown> = {}): Promise<PlainRow[]> {
    const where = Object.entries(equal).map(([column, value]) => [column, '==', value]);
    const [result] = await this.transact({ op: 'select', table, where });
    return this.#decoded(table, result);
  }

  /** Every row of every table, read in one transaction. */
  async dump(): Promise<Record<string, PlainRow[]>> {
    const tables = Object.keys((await this.schema()).tables).sort();
    const results = await this.transact(...tables.map((table) => ({ op: 'select', table, where: [] })));
    return Object.fromEntries(tables.map((table, index) => [table, this.#decoded(table, results[index])]));
  }

  async update(table: string, uuid: string, row: Record<string, unknown>): Promise<void> {
    await this.transact({ op: 'update', table, where: wire.whereUuid(uuid), row });
  }

  async mutate(table: string, uuid: string, ...mutations: unknown[][]): Promise<void> {
    await this.transact({ op: 'mutate', table, where: wire.whereUuid(uuid), mutations });
  }

  /** Sets one key of a map column, or removes it when `value` is undefined. */
  async setKey(table: string, uuid: string, column: string, key: string, value: unknown): Promise<void> {
    const insert = value === undefined ? [] : [[column, 'insert', wire.map({ [key]: value })]];
    await this.mutate(table, uuid, [column, 'delete', wire.set(key)], ...insert);
  }

  /** Inserts a row, linked from `parent` if given, and returns its UUID. */
  async insert(
    table: string,
    row: Record<string, unknown>,
    parent?: { table: string; uuid: string; column: string },
  ): Promise<string> {
    const link = parent && {
      op: 'mutate',
      table: parent.table,
      where: wire.whereUuid(parent.uuid),
      mutations: [[parent.column, 'insert', ['named-uuid', 'row']]],
    };
    const [result] = await this.transact(
      { op: 'insert', table, row, 'uuid-name': 'row' },
      ...(link ? [link] : []),
    );
    return decode(result?.uuid, 'uuid') as string;
  }

  protected forgetSchema(): void {
    this.#schema = undefined;
  }

  #decoded(table: string, result: Record<string, unknown> | undefined): PlainRow[] {
    const columns = Object.entries(this.#schema?.tables[table]?.columns ?? {});
    return ((result?.rows ?? []) as Record<string, unknown>[])
      .map((row) => ({
        _uuid: decode(row._uuid, 'uuid') as string,
        ...Object.fromEntries(columns.map(([name, { type }]) => [name, decode(row[name], type)])),
      }))
      .sort((left, right) => (left._uuid < right._uuid ? -1 : 1));
  }
}

/** An `.ovsschema` file for an empty database, or a database file (gzipped or not) to copy. */
export type OvsdbContents = { schema: string } | { file: string };

/** A private, standalone ovsdb-server on a Unix socket. */
export class OvsdbServer extends OvsdbAccess {
  readonly file: string;
  readonly controlSocket: string;
  process: Process | undefined;
  readonly #sandbox: Sandbox;
  readonly #args: readonly string[];

  private constructor(sandbox: Sandbox, stem: string, args: readonly string[]) {
    super(`unix:${stem}.sock`);
    this.file = `${stem}.db`;
    this.controlSocket = `${stem}.ctl`;
    this.#sandbox = sandbox;
    this.#args = args;
  }

  static async start(
    sandbox: Sandbox,
    contents: OvsdbContents,
    args: readonly string[] = [],
  ): Promise<OvsdbServer> {
    const server = new OvsdbServer(sandbox, sandbox.freshPath('ovsdb'), args);
    await server.replace(contents);
    return server;
  }

  /** Starts the server again, on the same socket and file, after `process.stop()`. */
  async resume(): Promise<void> {
    this.process = spawnOvsdbServer(this.#sandbox, this, this.#args);
    this.forgetSchema();
    await waitFor('ovsdb-server to start', () => this.schema());
  }

  /** Restarts the server with other contents. */
  async replace(contents: OvsdbContents): Promise<void> {
    await this.process?.stop('SIGKILL');
    await rm(this.file, { force: true });
    await copyOvsdb('schema' in contents ? contents.schema : contents.file, this.file);
    await this.resume();
  }

  /** Restarts the server with the same schema and no rows at all. */
  async wipe(): Promise<void> {
    const schema = `${this.file}.ovsschema`;
    const { name } = await this.schema();
    await writeFile(schema, await output('ovsdb-client', ['get-schema', this.remote, name]));
    await this.replace({ schema });
  }
}
