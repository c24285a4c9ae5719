import { fixture } from '@ovnkeeper/checkout';
import { OvsdbError, parseSchema, SchemaError, type Client } from '@ovnkeeper/ovsdb';
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { mutate, mutateJson } from '../mutate.js';
import { inside, type Target } from '../target.js';

const part = (file: string): Promise<unknown> => import(inside('@ovnkeeper/ovsdb', file));
const { Connection } = (await part(
  'net/connection.js',
)) as typeof import('../../../../packages/ovsdb/src/net/connection.js');
const { ServerJudge } = (await part(
  'net/server-status.js',
)) as typeof import('../../../../packages/ovsdb/src/net/server-status.js');
const { LiveReplica } = (await part(
  'replica/replica.js',
)) as typeof import('../../../../packages/ovsdb/src/replica/replica.js');
const { TableSelection } = (await part(
  'replica/selection.js',
)) as typeof import('../../../../packages/ovsdb/src/replica/selection.js');
const { checkResults } = (await part(
  'results.js',
)) as typeof import('../../../../packages/ovsdb/src/results.js');
const { TransactionBuilder } = (await part(
  'transaction.js',
)) as typeof import('../../../../packages/ovsdb/src/transaction.js');
const { renderTypes } = (await part(
  'generate/render.js',
)) as typeof import('../../../../packages/ovsdb/src/generate/render.js');

const uuid = (n: number): string => `00000000-0000-4000-8000-00000000000${n}`;
const reference = (n: number): unknown => ['uuid', uuid(n)];
const many = { min: 0, max: 'unlimited' };
const columns = {
  name: { type: 'string' },
  count: { type: 'integer' },
  ratio: { type: { key: 'real', min: 0 } },
  tags: { type: { key: 'string', value: 'string', ...many } },
  peers: { type: { key: { type: 'uuid', refTable: 'Thing' }, ...many } },
};
const row = {
  name: 'a"\\é',
  count: 2 ** 60,
  ratio: 0.5,
  tags: [
    'map',
    [
      ['k', 'v'],
      ['l', 'w'],
    ],
  ],
  peers: ['set', [reference(1), reference(2)]],
};
const status = {
  name: 'Test',
  model: 'clustered',
  connected: true,
  leader: true,
  cid: reference(9),
  index: 5,
};
const reply = (id: number, result: unknown): object => ({ id, result, error: null });
const notice = (method: string, ...params: unknown[]): object => ({ id: null, method, params });

/** All that a server sends in one session. The ids are those that the client gives its requests and monitors. */
const conversation = [
  reply(2, { Database: { [uuid(8)]: { new: status } } }),
  reply(3, { name: 'Test', version: '1.0.0', tables: { Thing: { columns, indexes: [['name']] } } }),
  reply(5, [false, uuid(5), { Thing: { [uuid(1)]: { initial: row }, [uuid(2)]: { initial: {} } } }]),
  notice('update3', 4, uuid(6), { Thing: { [uuid(1)]: { modify: row }, [uuid(2)]: { delete: null } } }),
  { id: 'echo', method: 'echo', params: [] },
  notice('update', 1, { Database: { [uuid(8)]: { old: { index: 5 }, new: { ...status, index: 6 } } } }),
  notice('update2', 4, { Thing: { [uuid(3)]: { insert: row } } }),
  notice('locked', 'a'),
  reply(6, [{ rows: [{ _uuid: reference(1), ...row }] }, { count: 1 }]),
].map((message) => ({ message, line: Buffer.from(JSON.stringify(message)) }));

const NEWLINE = Buffer.from('\n');
const joined = (lines: Buffer[]): Buffer => Buffer.concat(lines.flatMap((line) => [line, NEWLINE]));

/** The client's part, as `connect`, `monitor` and `commit` play it. */
async function converse(connection: InstanceType<typeof Connection>): Promise<unknown> {
  await new ServerJudge({ database: 'Test', leaderOnly: true }, undefined).watch(connection, undefined);
  const schema = parseSchema(await connection.request('get_schema', ['Test']));
  const host = {
    client: { schema } as Client,
    logger: undefined,
    timeoutMs: Infinity,
    stateChanged: () => {},
  };
  const replica = new LiveReplica(host, new TableSelection({ Thing: true }, false));
  await replica.attach({ connection, schema, locksExclude: true });
  if (connection.error) throw connection.error;
  await replica.whenReady();

  const transaction = new TransactionBuilder(schema, async (operations) =>
    checkResults(operations, await connection.request('transact', ['Test', ...operations])),
  );
  const [selection, deletion] = [transaction.select('Thing', []), transaction.delete('Thing', [])];
  await transaction.commit();
  return [selection.rows, deletion.count];
}

export const stream: Target = {
  valid: [joined(conversation.map(({ line }) => line))],
  generate(random) {
    const lines: Buffer[] = conversation.map(({ line }) => line);
    for (let left = random.size(2); left > 0; left--) {
      const { message, line } = random.pick(conversation);
      const at = lines.indexOf(line);
      if (random.oneIn(10)) lines.splice(random.below(lines.length), random.below(2), line);
      else if (at >= 0) lines[at] = mutate(random, message);
    }
    return joined(lines);
  },
  async parse(input) {
    const socket = new Duplex({ read: () => {}, write: (_chunk, _encoding, done) => done() });
    const remote = { scheme: 'unix', text: 'unix:generated', path: 'generated' } as const;
    const counters = {
      connections: 0,
      connectionErrors: 0,
      transactions: 0,
      conflicts: 0,
      transactionErrors: 0,
      updates: 0,
      bytesReceived: 0,
    };
    const connection = new Connection(
      socket as Socket,
      remote,
      { probeIntervalMs: 0, maxValueBytes: 2 ** 20 },
      counters,
    );
    const talk = converse(connection);
    talk.catch(() => {});
    // The client gets a turn after each line, to send its next request. Reads end anywhere within a line.
    const readSize = 1 + (input.length % 13) ** 3;
    for (let start = 0, end; start < input.length && !connection.error; start = end) {
      end = input.indexOf(NEWLINE, start) + 1 || input.length;
      await turn();
      for (let at = start; at < end; at += readSize)
        socket.emit('data', input.subarray(at, Math.min(at + readSize, end)));
    }
    await turn();
    if (connection.error) throw connection.error;
    socket.emit('end');
    await talk;
  },
  isOwnError: (error) => error instanceof OvsdbError,
};

const northbound = JSON.parse(readFileSync(fixture('schemas/newest/ovn-nb.ovsschema'), 'utf8')) as {
  tables: object;
};
const oneTableEach = Object.entries(northbound.tables).map(([name, table]: [string, unknown]) => ({
  ...northbound,
  tables: { [name]: table },
}));

export const schema: Target = {
  valid: oneTableEach.map((each) => Buffer.from(JSON.stringify(each))),
  generate: (random) => Buffer.from(mutateJson(random, random.pick(oneTableEach)) || 'null'),
  parse(input) {
    const parsed = parseSchema(JSON.parse(input.toString()));
    renderTypes(parsed, { name: 'generated', importFrom: '@ovnkeeper/ovsdb' });
    const transaction = new TransactionBuilder(parsed, () => Promise.resolve([]));
    for (const table of parsed.tables.keys()) transaction.select(table, []);
  },
  isOwnError: (error) => error instanceof SchemaError,
};
