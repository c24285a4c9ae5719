// What a server asks of the engine: backlogs, audits beside keyed work, and views that are kept.
import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import * as ours from '../src/index.js';
import { outcomes, startInSync, startNorthbound, startToy } from './support/toy.js';

const sandbox = Sandbox.for(t);
const nb = await startNorthbound(sandbox);

await t.test('a backlog of any size fans out', async (t) => {
  const { sync, world, owe, named } = await startInSync(t, nb);
  const backlog = Array.from({ length: 3001 }, (_, index) => `port:gone${index}` as const);
  world.network.net!.revision = 2;
  world.port.vm2!.tag = 7;
  owe('network:net', 2);
  await sync.apply(await sync.plan(['network:net', ...backlog]));
  t.ok(world.owed['network:net'], 'not settled by a plan that leaves out what it affects');
  await sync.reconcile(['network:net', ...backlog]);
  t.match(await named('Logical_Switch_Port', 'vm2'), { tag_request: 7 });
  t.same(world.owed, {});
});

await t.test('a plan of everything holds up no keyed work, and keeps the rows that it read', async (t) => {
  const { sync, world, hooks } = await startInSync(t, nb);
  hooks.afterRead = async () => {
    world.port.vm3 = { network: 'net', groups: [] };
    t.same(outcomes(await sync.reconcile(['port:vm3'])), { 'port:vm3': 'applied' });
  };
  t.same((await sync.plan('all')).units, []);
  t.same((await sync.plan('all')).units, []);
});

await t.test('a view that is kept follows the database', async (t) => {
  const { sync, client } = await startInSync(t, nb);
  const observed = await sync.observe();
  await nb.insert('Port_Group', { name: 'later' });
  await client.barrier();
  t.ok(observed.find('Port_Group', 'later'));
});

await t.test("a rebuild waits neither for the one-row table's unit nor for its own parents", async (t) => {
  const { client, replica, model, world } = await startToy(t, nb);
  await nb.insert('NB_Global', {});
  const tables = {
    ...model.tables,
    NB_Global: { key: () => 'global', unit: () => 'group:drop', columns: [] },
  };
  let reads = 0;
  const load: typeof model.load = async (scope, observed) => {
    // The ports come a round after their switch.
    world.port.vm2!.broken = reads++ === 0;
    const snapshot = await model.load(scope, observed);
    const global = { table: 'NB_Global', key: 'global', values: {} };
    const project = (unit) => {
      const desired = snapshot.project(unit);
      return unit === 'group:drop' ? { ...desired, rows: [global, ...desired.rows] } : desired;
    };
    return { ...snapshot, project };
  };
  const sync = new ours.Reconciler({ client, replica, model: { ...model, tables, load } as typeof model });
  t.same(new Set(Object.values(outcomes(await sync.reconcile('all')))), new Set(['applied']));
});

await t.test('the revision loop does not back off from a unit that it keeps putting right', async (t) => {
  const { sync, world, owe } = await startInSync(t, nb);
  const passes = { looks: 0, repairs: 0 };
  const reconciler = {
    pending() {
      owe('port:vm1', (world.port.vm1!.revision = ++passes.looks + 1));
      return sync.pending();
    },
    reconcile: sync.reconcile.bind(sync),
  };
  const stop = new AbortController();
  const onReport = () => ++passes.repairs === 8 && stop.abort();
  await ours.runRevisionLoop({ reconciler, intervalMs: 10, onReport }, stop.signal);
  t.equal(passes.looks, 8);
});

await t.test('transactions name their jobs, and such calls still share a pass', async (t) => {
  const { sync, client, world, reads } = await startInSync(t, nb);
  const comments: string[] = [];
  const begin = client.transaction.bind(client);
  client.transaction = () => Object.assign(begin(), { comment: (text: string) => comments.push(text) });
  world.port.vm1!.tag = 1;
  reads.length = 0;
  await Promise.all([sync.reconcile(['port:vm1'], { job: 'a' }), sync.reconcile(['port:vm2'], { job: 'b' })]);
  t.same(comments, ['a, b']);
  t.same(reads[0], ['port:vm1', 'port:vm2']);
});

await t.test("another copy's choices, references and errors are recognised", async (t) => {
  const other = {
    ...(await import(`${'../src/model.js'}?copy`)),
    ...(await import(`${'../src/planning/brake.js'}?copy`)),
    ...(await import(`${'../src/files/file-format.js'}?copy`)),
  };
  const { client, replica, model, named } = await startInSync(t, nb);
  const row = {
    table: 'Logical_Switch_Port',
    key: 'new',
    parent: other.ref('Logical_Switch', 'net'),
    values: { name: other.keep('new'), dhcpv4_options: other.ref('DHCP_Options', 'net') },
  };
  const load = async () => ({ now: 0, units: () => [], project: () => ({ rows: [row] }) });
  const sync = new ours.Reconciler({ client, replica, model: { ...model, load }, graceMs: 0 });
  await sync.apply(await sync.plan(['port:new']));
  t.ok((await named('Logical_Switch_Port', 'new')).dhcpv4_options);
  t.not(other.MassDeletionError, ours.MassDeletionError);
  t.ok(new other.MassDeletionError() instanceof ours.MassDeletionError);
  t.ok(new other.FileFormatError() instanceof ours.FileFormatError);
  t.notOk(new other.FileFormatError() instanceof class extends ours.FileFormatError {});
});

await t.test('a reference to a table with no rule says so', async (t) => {
  const { client, replica, model } = await startInSync(t, nb);
  const { DHCP_Options: _, ...tables } = model.tables;
  const sync = new ours.Reconciler({ client, replica, model: { ...model, tables } });
  t.match((await sync.plan(['port:vm1'])).units, [
    { blocked: /DHCP_Options, for which the model has no rule/ },
  ]);
});
