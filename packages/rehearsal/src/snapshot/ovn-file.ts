// One moment of an OVN database as a standalone file: a record with the schema, and one with every row.
import { createHash } from 'node:crypto';
import { ovnEndpoint, type Settings } from '@ovnkeeper/neutron';
import { connect, rowText, type Client, type MapOf, type Row, type TableSchema } from '@ovnkeeper/ovsdb';
import { namesSecret } from './secrets.js';

/** `SSL` names keys. The flows are most of SB, follow from NB, and are read by no command. */
const LEFT_OUT = new Set(['SSL', 'Logical_Flow']);
/** Where programs keep what they like, such as a tunnel's pre-shared key. */
const FREE_COLUMNS = new Set(['options', 'other_config', 'external_ids']);

/** Reads now. The bytes are made when they are asked for, so that the next database can be read at once. */
export async function readOvn(
  client: Client,
  schemaText: string,
  options: { timeoutMs: number; signal: AbortSignal | undefined },
): Promise<() => Buffer[]> {
  const tables = [...client.schema.tables.values()].filter(({ name }) => !LEFT_OUT.has(name));
  const replica = await client.monitor(Object.fromEntries(tables.map(({ name }) => [name, true])), options);
  const contents = tables.map((table) => ({ table, rows: [...replica.rows(table.name)] }));
  replica.close();
  return () => {
    const pieces = contents.flatMap(({ table, rows }, index) => [
      `${index > 0 ? ',' : ''}"${table.name}":{`,
      ...rows.map(
        (row, at) =>
          `${at > 0 ? ',' : ''}"${row._uuid}":${rowText(table, Object.fromEntries(valuesOf(table, row)))}`,
      ),
      '}',
    ]);
    return [...record([schemaText]), ...record(['{', ...pieces, '}'])];
  };
}

/** As the server has it, with all that a parsed schema leaves out. */
export async function schemaTextOf(client: Client, settings: Settings, side: 'nb' | 'sb'): Promise<string> {
  const { remotes, tls } = ovnEndpoint(settings, side);
  await using server = await connect(
    { name: '_Server' },
    { remotes: client.remote ?? remotes, tls, leaderOnly: false },
  );
  const [row] = await server.select('Database', [['name', '==', client.schema.name]], ['schema']);
  if (typeof row?.schema !== 'string') throw new Error(`${client.remote} does not give its schema`);
  return row.schema;
}

function valuesOf(table: TableSchema, row: Row): (readonly [string, unknown])[] {
  return [...table.columns.values()].flatMap(({ name, kind, key }) => {
    const value = row[name];
    if (value === undefined || LEFT_OUT.has(key.refTable ?? '')) return [];
    if (kind !== 'map' || !FREE_COLUMNS.has(name)) return [[name, value] as const];
    return [
      [
        name,
        Object.fromEntries(Object.entries(value as MapOf).filter(([each]) => !namesSecret(each))),
      ] as const,
    ];
  });
}

function record(pieces: readonly string[]): Buffer[] {
  // Not one string: a large cloud's would be longer than a string can be.
  const body = Buffer.concat([...pieces, '\n'].map((piece) => Buffer.from(piece)));
  return [Buffer.from(`OVSDB JSON ${body.length} ${createHash('sha1').update(body).digest('hex')}\n`), body];
}
