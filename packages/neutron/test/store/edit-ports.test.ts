import { CloudPorts, Sandbox, startCloud } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import t from 'tap';
import {
  connectDatabase,
  editPorts,
  fromJsonColumn,
  loadSettings,
  novaOutbox,
  provisioned,
  readPorts,
  setResourcesSynced,
  setRoutersDistributed,
  toJsonColumn,
  unprovisioned,
} from '../../src/index.js';

const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'basic');
const db = await connectDatabase(await loadSettings(cloud.configFiles));
sandbox.defer(() => db.destroy());
const ports = new CloudPorts(cloud);
const { id } = (await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'"))[0]!;
const read = async () => (await readPorts(db, [id]))[0]!;

await t.test('an edit that changes nothing, or names no port, writes nothing', async (t) => {
  const before = await cloud.sql.checksums();
  t.same(await editPorts(db, [id, 'no-such-port'], (port) => ({ ...port })), []);
  t.same(await editPorts(db, [], provisioned), []);
  t.same(await cloud.sql.checksums(), before);
});

await t.test('blocks raise no revision; a status does, and completes the DHCP block', async (t) => {
  const { revision } = await ports.get(id);
  await editPorts(db, [id], () => ({ blocks: ['DHCP', 'other'] }));
  t.has(await ports.get(id), { revision, blocks: 'DHCP,other' });
  await editPorts(db, [id], unprovisioned);
  t.has(await ports.get(id), { revision: revision + 1, blocks: 'L2,other', status: 'DOWN' });
  t.ok(Math.abs(Date.now() - Number((await read()).updated_at)) < 600_000, 'updated_at is in UTC');
  await editPorts(db, [id], provisioned);
  t.has(await ports.get(id), { blocks: 'other', status: 'DOWN' });
  await editPorts(db, [id], (port) => provisioned(port, 'other'));
  t.has(await ports.get(id), { revision: revision + 2, blocks: '', status: 'ACTIVE' });
});

await t.test('of several racing editors, one makes the change', async (t) => {
  const { revision } = await ports.get(id);
  const results = await Promise.all(Array.from({ length: 8 }, () => editPorts(db, [id], unprovisioned)));
  t.equal(results.flat().length, 1);
  t.has(await ports.get(id), { revision: revision + 1 });
});

await t.test(
  'a new host replaces the active binding and its levels, and leaves an inactive one',
  async (t) => {
    await cloud.sql.query(
      "INSERT INTO ml2_port_bindings (port_id, host, vif_type, status) VALUES (?, 'spare', 'ovs', 'INACTIVE')",
      [id],
    );
    const binding = { ...(await read()).binding!, host: "o'brien", profile: { note: 'é😀' } };
    await editPorts(db, [id], () => ({ binding }));
    t.same((await read()).binding, binding);
    const hosts = async (table: string) =>
      (await cloud.sql.query('SELECT host FROM ?? WHERE port_id = ? ORDER BY 1', [table, id])).map(
        (row) => row.host,
      );
    t.same(
      [await hosts('ml2_port_bindings'), await hosts('ml2_port_binding_levels')],
      [["o'brien", 'spare'], ["o'brien"]],
    );
  },
);

await t.test('a failure before the commit undoes everything', async (t) => {
  const before = await cloud.sql.checksums();
  await t.rejects(editPorts(db, [id], provisioned, { beforeCommit: () => Promise.reject(new Error('no')) }));
  t.same(await cloud.sql.checksums(), before);
});

await t.test('a port whose row in OVN is newer changes, but keeps its revision', async (t) => {
  const { revision } = await ports.get(id);
  const stamped = (stamp: number) => ({
    switchPortOf: () => ({ options: {}, external_ids: { 'neutron:revision_number': String(stamp) } }),
  });
  const held = await editPorts(
    db,
    [id],
    () => ({ status: 'BUILD', countsTwice: true }),
    stamped(revision + 1),
  );
  t.match(held, [{ revisionHeld: true, after: { revision_number: revision } }]);
  t.has(await ports.get(id), { revision, status: 'BUILD' });
  await editPorts(db, [id], () => ({ status: 'DOWN', countsTwice: true }), stamped(revision));
  t.has(await ports.get(id), { revision: revision + 2, status: 'DOWN' });
});

await t.test('a transaction locks no row of any port but its own', async (t) => {
  const [spared, ...ids] = (await ports.where('true')).map((port) => port.id);
  await editPorts(db, [spared!, ...ids], () => ({ blocks: ['L2'] }));
  const { standard_attr_id } = (await readPorts(db, [spared!]))[0]!;
  const changes = await editPorts(db, ids, () => ({ status: 'ERROR', blocks: [] }), {
    async beforeCommit() {
      for (const rows of [
        `ports WHERE id = '${spared}'`,
        `standardattributes WHERE id = ${standard_attr_id}`,
        `provisioningblocks WHERE standard_attr_id = ${standard_attr_id} AND entity = 'L2'`,
      ])
        await t.resolves(cloud.sql.query(`SELECT 1 FROM ${rows} FOR UPDATE NOWAIT`), rows);
    },
  });
  t.equal(changes.length, ids.length);
});

await t.test('of two ACTIVE bindings, the one that OVN follows counts, with its own levels', async (t) => {
  const { binding } = await read();
  for (const host of ['a-host', 'z-host'])
    await cloud.sql.query(
      "INSERT INTO ml2_port_bindings (port_id, host, vif_type, status) VALUES (?, ?, 'ovs', 'ACTIVE')",
      [id, host],
    );
  const seen: unknown[] = [];
  for (const host of [binding!.host, 'z-host']) {
    const switchPortOf = () => ({ options: { 'requested-chassis': host }, external_ids: {} });
    await editPorts(db, [id], (port) => void seen.push(port.binding), { switchPortOf });
  }
  t.same(seen[0], binding);
  t.has(seen[1], { host: 'z-host' });
  t.same((seen[1] as typeof binding)?.levels, []);
});

await t.test('JSON columns are written as Python writes them, and read back', async (t) => {
  t.equal(
    toJsonColumn({ a: [1, 'x,\n y'], b: { c: 'é' }, d: [] }),
    '{"a": [1, "x,\\n y"], "b": {"c": "\\u00e9"}, "d": []}',
  );
  t.same(['', 'null', '{broken'].map(fromJsonColumn), [{}, {}, {}]);
  const objects = fc.dictionary(fc.string(), fc.jsonValue({ stringUnit: 'binary' }));
  const survives = (value: object) =>
    JSON.stringify(fromJsonColumn(toJsonColumn(value))) === JSON.stringify(value);
  t.doesNotThrow(() => fc.assert(fc.property(objects, survives), { seed: 5 }));
});

await t.test('the small writes are made again after a deadlock', async (t) => {
  const event = { portId: id, note: 'note' };
  await novaOutbox(db).put([event]);
  await cloud.sql.query(
    `CREATE TABLE tries (n int) ENGINE = MEMORY;
     INSERT INTO agents (id, agent_type, \`binary\`, topic, host, created_at, started_at, heartbeat_timestamp, configurations)
     VALUES ('agent', '', '', '', '', now(), now(), now(), '{}')`,
  );
  const writes = {
    'UPDATE ON router_extra_attributes': () => setRoutersDistributed(db, true),
    'UPDATE ON agents': () => setResourcesSynced(db, 'agent', true),
    'DELETE ON ovn_hash_ring': () => novaOutbox(db).remove([event]),
  };
  for (const [when, write] of Object.entries(writes)) {
    await cloud.sql.query(
      `DELETE FROM tries; CREATE TRIGGER once BEFORE ${when} FOR EACH ROW BEGIN INSERT INTO tries VALUES (1);
       IF (SELECT count(*) FROM tries) = 1 THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF; END`,
    );
    await t.resolves(write().then(Boolean), when);
    t.ok((await cloud.sql.query('SELECT * FROM tries')).length > 1);
    await cloud.sql.query('DROP TRIGGER once');
  }
});
