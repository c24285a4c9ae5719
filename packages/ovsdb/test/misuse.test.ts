// What the client refuses ahead of time must be exactly what the server would refuse.
import { fixture, OvsdbServer, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { connect, SchemaError, type Mutator, type Operator, type Value } from '../src/index.js';
import { uuid } from './fake-server.js';
import { open, startServer } from './support.js';

const sandbox = Sandbox.for(t);

function clientAccepts(add: () => unknown) {
  try {
    add();
    return true;
  } catch (error) {
    if (error instanceof SchemaError) return false;
    throw error;
  }
}

const serverAccepts = (server: OvsdbServer, operation: object) =>
  server.transact(operation).then(
    () => true,
    () => false,
  );

await t.test('each operator and mutator on each kind of column', async (t) => {
  const server = await startServer(sandbox);
  const client = await open(t, server.remote);
  const tx = client.transaction();
  const atoms = { integer: 1, real: 1, boolean: true, string: 'a', uuid: uuid(1) };
  const disagreements: string[] = [];
  for (const { name, kind, key, value } of client.schema.tables.get('Wide')!.columns.values()) {
    const onWire = (type: keyof typeof atoms) => (type === 'uuid' ? ['uuid', atoms.uuid] : atoms[type]);
    const atom = atoms[key.type];
    const members: Value = value ? { [String(atom)]: atoms[value.type] } : [atom];
    const wire = value ? ['map', [[onWire(key.type), onWire(value.type)]]] : onWire(key.type);
    const compare = async (what: string, add: () => unknown, operation: object) => {
      if (clientAccepts(add) !== (await serverAccepts(server, { table: 'Wide', where: [], ...operation })))
        disagreements.push(`${name} ${what}`);
    };
    for (const operator of ['==', 'includes', '<', '>='] satisfies Operator[]) {
      const given = kind === 'set' || kind === 'map' ? members : atom;
      const where = [[name, operator, wire]];
      await compare(operator, () => tx.delete('Wide', [[name, operator, given]]), { op: 'delete', where });
    }
    for (const mutator of ['+=', '%=', 'insert', 'delete'] satisfies Mutator[]) {
      const [given, sent] = mutator.endsWith('=') ? [atom, onWire(key.type)] : [members, wire];
      const operation = { op: 'mutate', mutations: [[name, mutator, sent]] };
      await compare(mutator, () => tx.mutate('Wide', [], [[name, mutator, given]]), operation);
    }
  }
  t.strictSame(disagreements, []);
});

await t.test('an empty row in each table of the northbound database', async (t) => {
  const server = await OvsdbServer.start(sandbox, { schema: fixture('schemas/newest/ovn-nb.ovsschema') });
  const client = await connect({ name: 'OVN_Northbound' }, { remotes: server.remote });
  t.teardown(() => client.close());
  for (const table of client.schema.tables.keys()) {
    const accepted = clientAccepts(() => client.transaction().insert(table, {}));
    t.equal(accepted, await serverAccepts(server, { op: 'insert', table, row: {} }), table);
  }
  t.throws(() => client.transaction().insert('ACL', {}), /a new row of ACL needs action, direction$/);
});
