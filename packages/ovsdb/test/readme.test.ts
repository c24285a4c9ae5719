import {
  codeBlocks,
  compileExamples,
  fixture,
  installedSchemas,
  output,
  OvsdbServer,
  readmeExample,
  Sandbox,
} from '@ovnkeeper/testbed';
import t from 'tap';

const sandbox = Sandbox.for(t);

await t.test('the OVN example runs on the oldest and the newest schema', async (t) => {
  const server = await OvsdbServer.start(sandbox, { schema: fixture('schemas/oldest/ovn-nb.ovsschema') });
  const example = await readmeExample(sandbox, 'ovsdb', { 'unix:/run/ovn/ovnnb_db.sock': server.remote });
  t.equal(await output(process.execPath, [example]), "insert port1\n[ '00:00:5e:00:53:01 192.0.2.5' ]\n");
  await server.replace({ schema: fixture('schemas/newest/ovn-nb.ovsschema') });
  t.match(await output(process.execPath, [example]), 'insert port1\n');
});

await t.test('the Open vSwitch example runs', async (t) => {
  const server = await OvsdbServer.start(sandbox, { schema: installedSchemas.vswitch });
  await output('ovs-vsctl', [`--db=${server.remote}`, '--no-wait', 'init', '--', 'add-br', 'br0']);
  const example = await readmeExample(
    sandbox,
    'ovsdb',
    { 'unix:/run/openvswitch/db.sock': server.remote },
    1,
  );
  t.equal(await output(process.execPath, [example]), 'br0 has 1 ports\n');
  t.same((await server.rows('Bridge'))[0]?.external_ids, { owner: 'me' });
});

await t.test('the example of everyday functions runs, and changes nothing a second time', async (t) => {
  const server = await OvsdbServer.start(sandbox, { schema: installedSchemas.northbound });
  const example = await readmeExample(sandbox, 'ovsdb', { 'unix:/run/ovn/ovnnb_db.sock': server.remote }, 3);
  const found = "[ 'unknown' ]\n[ 'port2' ]\n";
  t.equal(await output(process.execPath, [example]), `insert [ 'name', 'ports' ]\n${found}`);
  t.equal(await output(process.execPath, [example]), found);
});

await t.test('the example of monitoring a server runs', async (t) => {
  const server = await OvsdbServer.start(sandbox, { schema: installedSchemas.southbound });
  await server.insert('Logical_Flow', { pipeline: 'ingress' });
  const example = await readmeExample(sandbox, 'ovsdb', { 'unix:/run/ovn/ovnsb_db.sock': server.remote }, 4);
  t.equal(await output(process.execPath, [example]), '1 standalone true\n');
});

await t.test('the examples that need a cluster compile', async (t) => {
  const examples = codeBlocks('packages/ovsdb/README.md').filter((code) => code.includes('192.0.2.1:'));
  t.equal(examples.length, 2);
  await t.resolves(compileExamples(sandbox, Object.fromEntries(examples.entries())));
});
