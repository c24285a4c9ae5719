import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { HashRing, Membership } from '@ovnkeeper/hashring';
import { fixture, MariaDb, Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import {
  connectDatabase,
  defaultSettings,
  listRingNodes,
  novaOutbox,
  PYTHON_RING_GROUP,
  ringNode,
  sqlRingStore,
} from '../../src/index.js';

process.env.TZ = 'Asia/Tokyo';
const sandbox = Sandbox.for(t);
const serverArgs = ['--default-time-zone=-08:00'];
const sql = await MariaDb.start(sandbox, serverArgs);
await sql.load(gunzipSync(readFileSync(fixture('clouds/basic/neutron.sql.gz'))));
const db = await connectDatabase(defaultSettings({ database: { connection: sql.url } }));
sandbox.defer(() => db.destroy());
const store = sqlRingStore(db);
const live = async (group: string) => (await store.liveNodes(group, 120_000)).sort();
t.beforeEach(() => sql.query('DELETE FROM ovn_hash_ring'));

function insert(id: string, group: string, ageSeconds: number) {
  const time = new Date(Date.now() - ageSeconds * 1000);
  return sql.query('INSERT INTO ovn_hash_ring VALUES (?, ?, "host", ?, ?)', [id, group, time, time]);
}

await t.test('writes and compares UTC, whatever the zones of the process and the server', async (t) => {
  const before = Date.now() - 1000;
  await store.heartbeat({ id: 'ours', group: 'g', hostname: 'host' });
  const [row] = await sql.query<{ updated_at: Date }>('SELECT updated_at FROM ovn_hash_ring');
  t.ok(row && Number(row.updated_at) >= before && Number(row.updated_at) <= Date.now());
  await Promise.all([insert('young', 'g', 5), insert('ahead', 'g', -30), insert('old', 'g', 125)]);
  await insert('foreign', 'other', 0);
  t.strictSame(await live('g'), ['ahead', 'ours', 'young']);
});

await t.test('a heartbeat renews or restores a row, and a node removes only itself', async (t) => {
  const node = { id: 'ours', group: 'g', hostname: 'host' };
  await Promise.all([insert('ours', 'g', 500), insert('sibling', 'g', 0), insert('ours', 'other', 0)]);
  await store.heartbeat(node);
  t.strictSame(await live('g'), ['ours', 'sibling']);
  await store.remove(node);
  t.strictSame([await live('g'), await live('other')], [['sibling'], ['ours']]);
  await store.heartbeat(node);
  t.strictSame(await live('g'), ['ours', 'sibling']);
});

await t.test('survives the clean-up of an API worker that starts on its host', async (t) => {
  const node = ringNode(PYTHON_RING_GROUP, 'ctl77', 33);
  await store.heartbeat(node);
  await sql.query('DELETE FROM ovn_hash_ring WHERE hostname = "ctl77"');
  t.strictSame(await live(PYTHON_RING_GROUP), [node.id]);
  t.not(node.id, 'e692ddd051af5f02bc8fb047a2bcaed5', "nor has it that worker's id");
});

await t.test('lists each node with its share of its group', async (t) => {
  await Promise.all([
    insert('a', 'g', 0),
    insert('b', 'g', 0),
    insert('dead', 'g', 500),
    insert('c', 'h', 60),
  ]);
  await novaOutbox(db).put([{ portId: 'port', note: 'no node' }]);
  const shares = new HashRing(['a', 'b']).shares();
  t.strictSame(
    (await listRingNodes(db, { h: 30_000 })).map(({ id, live, share }) => [id, live, share]),
    [
      ['a', true, shares.get('a')],
      ['b', true, shares.get('b')],
      ['dead', false, 0],
      ['c', false, 0],
    ],
  );
});

await t.test('members that start at once, while SQL is down, all join when it is back', async (t) => {
  await sql.process?.stop();
  const stop = new AbortController();
  let failures = 0;
  const logger = {
    info() {},
    warn: () => {
      failures++;
    },
  };
  const members = [1, 2, 3, 4, 5].map(
    (pid) => new Membership({ store, node: ringNode('g', 'host', pid), refreshMs: 100, logger }),
  );
  const running = members.map((member) => member.run(stop.signal));
  t.teardown(() => stop.abort());
  await waitFor('failures', () => failures >= members.length);
  t.notOk(members.some((member) => member.joined));

  await sql.resume(serverArgs);
  await waitFor('all to meet', () =>
    members.every((member) => member.joined && member.ring.nodes.length === 5),
  );
  stop.abort();
  await Promise.all(running);
  t.strictSame(await live('g'), []);
});
