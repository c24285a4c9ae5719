// What `npm run fuzz` has found.
import { Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import { parseSchema } from '../src/index.js';
import { fakeServer, uuid } from './fake-server.js';
import { open } from './support.js';

const sandbox = Sandbox.for(t);
const unprintable = { toString: 1 };

await t.test('a schema with a part of the wrong type', async (t) => {
  const deep: unknown = JSON.parse(`${'['.repeat(20_000)}${']'.repeat(20_000)}`);
  const typed = (type: object) => ({ columns: { c: { type: { key: 'string', ...type } } } });
  const tables: [object, RegExp][] = [
    [{ columns: {}, indexes: [1] }, /an index of T must be a JSON array/],
    [{ columns: {}, indexes: [[deep]] }, /nested too deeply is not a valid name/],
    [{ columns: {}, maxRows: unprintable }, /maxRows of T must be an integer/],
    [typed({ min: unprintable }), /min of column c must be an integer/],
    [typed({ max: 'many' }), /max of column c must be an integer/],
    [typed({ key: { type: unprintable } }), /unknown type/],
    [typed({ key: { type: 'string', enum: ['set', null] } }), /enumeration of column c must be/],
    [typed({ key: { type: 'string', enum: unprintable } }), /enumeration of column c holds/],
  ];
  for (const [T, message] of tables)
    t.throws(() => parseSchema({ name: 'Test', tables: { T } }), { name: 'SchemaError', message });
});

await t.test('a result of the wrong shape', async (t) => {
  let result: unknown;
  const server = await fakeServer(sandbox, {
    transact: (request, peer) => peer.reply(request, [result]),
    monitor_cond_since: (request, peer) => peer.reply(request, null),
  });
  const errors: string[] = [];
  const client = await open(t, server.remote, { onConnectionError: ({ message }) => errors.push(message) });
  const badData = { name: 'OvsdbError', message: /^bad data from the server/ };
  for (const rows of [1, [null], [{}], [{ _uuid: ['uuid', uuid(1)], name: 1 }]]) {
    result = { rows };
    await t.rejects(client.select('Parent', []), badData);
  }
  result = { count: unprintable };
  const tx = client.transaction();
  const deleted = tx.delete('Parent', []);
  await tx.commit();
  t.throws(() => deleted.count, badData);

  client.monitor({ Parent: true }).catch(() => {});
  t.match(await waitFor('the hang-up', () => errors[0]), 'null is not a download');
});

await t.test('an echo that holds a 64-bit integer', async (t) => {
  const server = await fakeServer(sandbox, {});
  await open(t, server.remote);
  const { socket, requests } = server.peers[0]!;
  socket.write('{"id":"large","method":"echo","params":[9007199254740993]}');
  const answer = await waitFor('the answer', () => requests.find(({ id }) => id === 'large'));
  t.hasStrict(answer, { result: [9007199254740993n] });
});
