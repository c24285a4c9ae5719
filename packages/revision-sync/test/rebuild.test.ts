// A rebuild that is large enough to be written with no replica open.
import { countersOf, type Replica } from '@ovnkeeper/ovsdb';
import { CuttingProxy, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { monitoredColumns, Reconciler } from '../src/index.js';
import { smallWorld, startNorthbound, startToy } from './support/toy.js';

const sandbox = Sandbox.for(t);
const nb = await startNorthbound(sandbox);
const PORTS = 3100;

async function startRebuild(
  t,
  { remote = nb.remote, batchSize = 500, beforeReopening = async () => {} } = {},
) {
  const world = smallWorld();
  for (let at = 0; at < PORTS; at++) world.port[`p${at}`] = { network: 'net', groups: ['drop'] };
  const { client, replica: unused, model: toy, names } = await startToy(t, nb, { world, remote });
  unused.close();
  const version = async () => String(Object.keys(world.port).length);
  const model = {
    ...toy,
    version,
    load: async (scope, observed) => ({ version: await version(), ...(await toy.load(scope, observed)) }),
  };
  const opened: Replica[] = [];
  const replica = async () => {
    if (opened.length > 0) await beforeReopening();
    opened.push(await client.monitor(monitoredColumns(model, client.schema)));
    return opened.at(-1)!;
  };
  const sync = new Reconciler({ client, model, replica, batchSize, graceMs: 0 });
  return {
    world,
    client,
    sync,
    opened,
    plan: await sync.plan('all'),
    ports: () => names('Logical_Switch_Port'),
  };
}

await t.test('the rows of a quiet source are not sent back, and a later plan sees them', async (t) => {
  const { client, sync, plan, opened } = await startRebuild(t);
  const { updates } = countersOf(client);
  await sync.repair(plan, { mayCloseReplica: true });
  t.equal(countersOf(client).updates, updates);
  t.equal(opened.length, 1);
  t.match(await sync.plan('all'), { units: { length: 0 }, examined: PORTS + 6 });
});

await t.test('a port that is deleted during the writes leaves no row', async (t) => {
  const { world, sync, plan, opened, ports } = await startRebuild(t);
  await sync.repair(plan, { mayCloseReplica: true, onProgress: () => delete world.port.p999 });
  t.equal(opened.length, 2);
  const names = await ports();
  t.equal(names.length, PORTS + 1);
  t.notOk(names.includes('p999'));
});

await t.test('the replica stays open beside a busy source', async (t) => {
  const { world, sync, plan, opened, ports } = await startRebuild(t);
  delete world.port.p999;
  await sync.repair(plan, { mayCloseReplica: true });
  t.same(
    opened.map(({ ready }) => ready),
    [true],
  );
  t.notOk((await ports()).includes('p999'));
});

await t.test('after a lost reply all is read back, since the server may have lost more', async (t) => {
  const proxy = await CuttingProxy.start(sandbox, nb.remote);
  async function loseFirstPort() {
    const [port] = await nb.rows('Logical_Switch_Port', { name: 'p0' });
    const mutations = [['ports', 'delete', ['uuid', port!._uuid]]];
    await nb.transact({ op: 'mutate', table: 'Logical_Switch', where: [], mutations });
  }
  const { sync, plan, ports, opened } = await startRebuild(t, {
    remote: proxy.remote,
    batchSize: 50,
    beforeReopening: loseFirstPort,
  });
  let isCut = false;
  function onProgress(done: number, total: number) {
    if (isCut || total - done > 80) return;
    isCut = true;
    proxy.cutAfter(0, 'toClient');
  }
  const { units } = await sync.repair(plan, { mayCloseReplica: true, onProgress });
  t.same(
    units.filter(({ outcome }) => outcome !== 'applied'),
    [],
  );
  t.equal(opened.length, 2);
  t.ok((await ports()).includes('p0'));
});

await t.test('a value that cannot be encoded fails only its unit, in whichever batch', async (t) => {
  const { world, sync, ports } = await startRebuild(t);
  world.port.p999!.addresses = ['\0'];
  const { units } = await sync.apply(await sync.plan('all'));
  t.match(
    units.filter(({ outcome }) => outcome !== 'applied'),
    { length: 1, 0: { unit: 'port:p999', outcome: 'failed' } },
  );
  t.equal((await ports()).length, PORTS + 1);
});
