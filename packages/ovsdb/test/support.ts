import { writeFile } from 'node:fs/promises';
import { output, OvsdbServer, type Sandbox } from '@ovnkeeper/testbed';
import { connect, type Change, type ConnectOptions, type Replica } from '../src/index.js';

export const ATOMS = ['integer', 'real', 'boolean', 'string', 'uuid'] as const;
export type AtomName = (typeof ATOMS)[number];

export interface ColumnType {
  key: AtomName;
  value?: AtomName;
  min?: number;
  max?: number | 'unlimited';
}

/** Every kind of column over every kind of atom, and the odd sizes that change how differences are sent. */
export const EVERY_TYPE: Record<string, ColumnType> = {
  ...Object.fromEntries(
    ATOMS.flatMap((key): [string, ColumnType][] => [
      [`one_${key}`, { key }],
      [`maybe_${key}`, { key, min: 0 }],
      [`set_${key}`, { key, min: 0, max: 'unlimited' }],
      [`by_${key}`, { key, value: 'string', min: 0, max: 'unlimited' }],
      [`to_${key}`, { key: 'string', value: key, min: 0, max: 'unlimited' }],
    ]),
  ),
  some_strings: { key: 'string', min: 1, max: 3 },
  some_pairs: { key: 'string', value: 'integer', min: 1, max: 'unlimited' },
  maybe_pair: { key: 'string', value: 'string', min: 0, max: 1 },
  constructor: { key: 'string' as const },
};

const many = { min: 0, max: 'unlimited' };

export const TABLES = {
  Wide: {
    isRoot: true,
    columns: Object.fromEntries(Object.entries(EVERY_TYPE).map(([name, type]) => [name, { type }])),
  },
  Parent: {
    isRoot: true,
    indexes: [['name']],
    columns: {
      name: { type: 'string' },
      count: { type: 'integer' },
      size: { type: { key: { type: 'integer', minInteger: 0, maxInteger: 9 } } },
      tags: { type: { key: 'string', value: 'string', ...many } },
      children: { type: { key: { type: 'uuid', refTable: 'Child' }, ...many } },
      favourite: { type: { key: { type: 'uuid', refTable: 'Child', refType: 'weak' }, min: 0 } },
    },
  },
  Child: { columns: { name: { type: 'string' } } },
};

export async function schemaFile(sandbox: Sandbox, tables: object = TABLES, version = '1.0.0') {
  const file = sandbox.freshPath('schema');
  await writeFile(file, JSON.stringify({ name: 'Test', version, tables }));
  return file;
}

export async function startServer(sandbox: Sandbox, args: string[] = []) {
  return OvsdbServer.start(sandbox, { schema: await schemaFile(sandbox) }, args);
}

/** A client of the test database that closes with the test. */
export async function open(
  test: { teardown(cleanup: () => Promise<void>): void },
  remotes: string,
  options: Partial<ConnectOptions> = {},
) {
  const client = await connect(
    { name: 'Test' },
    { remotes, maxBackoffMs: 20, connectTimeoutMs: 60_000, ...options },
  );
  test.teardown(() => client.close());
  return client;
}

/** Keeps what a replica reports, as lines such as `insert a` and `ready false`. */
export function record(replica: Replica) {
  const events: string[] = [];
  const describe = ({ kind, row }: Change) => `${kind} ${row.name as string}`;
  replica.onUpdate((changes) => events.push(...changes.map(describe).sort()));
  replica.onReadyChange((ready) => events.push(`ready ${ready}`));
  return events;
}

export function names(replica: Replica, table = 'Parent') {
  return replica
    .rows(table)
    .map((row) => row.name as string)
    .sort();
}

export function recordingLogger() {
  const lines: { level: string; message: string; fields: Record<string, unknown> }[] = [];
  const at = (level: string) => (fields: object, message: string) =>
    void lines.push({ level, message, fields: { ...fields } });
  return { lines, debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

export async function convert(remote: string, schema: string) {
  await output('ovsdb-client', ['convert', remote, schema]);
}
